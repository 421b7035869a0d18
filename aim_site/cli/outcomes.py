"""Report on an exchange as it goes."""

import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Self

from aim_site.cli.output import complain, is_watched, plain, print_json, say
from pipeline.exchange.outcomes import Outcome, Status, summary

if TYPE_CHECKING:
    from rich.status import Status as Spinner


class Report:
    """It ends with a summary, and with status 1 if anything was refused."""

    def __init__(self, as_json: bool) -> None:
        self.as_json, self.has_failed = as_json, False
        self.outcomes: list[Outcome] = []
        self.spinner: Spinner | None = None

    def __enter__(self) -> Self:
        if is_watched():
            from rich.console import Console

            self.spinner = Console(stderr=True).status("")
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._hide_progress()
        if kind:
            return
        if not self.as_json and (self.outcomes or not self.has_failed):
            say(summary(self.outcomes))
        if self.has_failed:
            sys.exit(1)

    def progress(self, what: str, done: int, total: int) -> None:
        if self.spinner:
            self.spinner.update(plain(f"{what}: {done:,} of {total:,}" if total else what))
            self.spinner.start()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._hide_progress()
            self.outcomes.append(outcome)
            self.has_failed |= outcome.status is Status.REFUSED
            line = f"{outcome.status:<9}  {outcome.title}"
            line += f"\n{'':<9}  {outcome.note}" if outcome.note else ""
            if self.as_json:
                print_json(asdict(outcome))
            if outcome.status in (Status.SKIPPED, Status.REFUSED):
                complain(line)
            elif not self.as_json:
                say(line)

    def fail(self, sentence: str) -> None:
        self._hide_progress()
        self.has_failed = True
        complain(sentence)

    def _hide_progress(self) -> None:
        if self.spinner:
            self.spinner.stop()
