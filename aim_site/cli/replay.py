"""`aim replay`: show what lean mode would have cut from recorded chats, and what it would save."""

import sys
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aim_site.cli.attempts import attempts, paths_argument, report
from aim_site.cli.output import complain, json_option, print_json, say, status_line
from conversations.formats import read_document
from conversations.formats.document import open_document
from conversations.formats.files import File, files_at
from conversations.formats.jsontext import Json
from conversations.transcript import Message, Spot

if TYPE_CHECKING:
    from conversations.detect.replay import Replay


@click.command()
@paths_argument
@json_option
def replay(paths: Sequence[Path], as_json: bool) -> None:
    """Run lean mode over recorded chats, storing nothing, and say what it would have saved.

    With --json, print each moment at which it would have cut.
    """
    from conversations.detect import replay as replays

    # By the request's id, since forks and resumed copies repeat requests.
    bills: dict[object, replays.Savings] = {}
    chats = 0

    def read(file: File) -> list[Json]:
        nonlocal chats
        with status_line(f"Replaying {file.name}"):
            with file.open() as stream, open_document(stream, file.path) as document:
                transcripts = read_document(document).transcripts
            found = [(each.messages, replays.replay(each.messages)) for each in transcripts]
        chats += len(found)
        if as_json:
            return [row for pair in found for row in _rows(file.name, *pair)]
        for messages, each in found:
            for position, bill in each.by_request.items():
                usage = messages[position].usage
                bills.setdefault((usage and usage.request) or object(), bill)
            count = len(each.moments)
            outcome = f"{count} cut{'s' * (count != 1)}, {each.savings}" if count else "no cuts"
            say(f"{file.name}: {outcome}.")
        return []

    def refuse(name: str, error: str) -> None:
        complain(f"{name}: {error}")

    went_well = [report(path, attempts(files_at(path), read), print_json, refuse) for path in paths]
    if chats > 1 and not as_json:
        say(f"Over {chats:,} chats: {replays.Savings.of(bills.values())}.")
    if not all(went_well):
        sys.exit(1)


def _rows(file: str, messages: Sequence[Message], found: "Replay") -> Iterator[Json]:
    """Yield what `--json` prints. A line is `hidden` once every block of its record is."""
    on_line: dict[int | None, set[Spot]] = {}
    for position, message in enumerate(messages):
        spots = ((position, index) for index in range(len(message.blocks)))
        on_line.setdefault(message.line, set()).update(spots)

    def lines(spots: Set[Spot]) -> list[int]:
        return sorted(filter(None, {messages[position].line for position, _ in spots}))

    hidden: set[Spot] = set()
    for moment in found.moments:
        hidden |= moment.hidden
        hidden -= moment.restored
        yield {
            "file": file,
            "line": messages[moment.position].line,
            "hidden": [line for line in lines(moment.hidden) if on_line[line] <= hidden],
            "masked": lines(moment.masked),
            "restored": lines(moment.restored),
            "reason": moment.reason,
            "saved_per_request": moment.saves,
        }
