"""Handle many files, carrying on after one that is refused."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from aim_site.cli.output import complain
from conversations.errors import NotATranscript, Refusal
from conversations.formats.files import File
from conversations.formats.jsontext import Json

# A path that cannot be read is reported like any other bad file, and the rest go on.
paths_argument = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)


@dataclass(frozen=True, slots=True)
class Attempt:
    name: str
    # One for each conversation in the file.
    results: list[Json]
    error: str = ""
    # It is no transcript, and was only found in a folder or zip.
    passed_over: bool = False


def attempts(files: Iterable[File], handle: Callable[[File], list[Json]]) -> Iterator[Attempt]:
    for file in files:
        try:
            yield Attempt(file.name, handle(file))
        except Refusal as refusal:
            yield refused(file, refusal)


def refused(file: File, refusal: Refusal) -> Attempt:
    expected = file.incidental and isinstance(refusal, NotATranscript)
    return Attempt(file.name, [], str(refusal), expected)


def report(
    path: Path,
    made: Iterable[Attempt],
    show: Callable[[Json], None],
    refuse: Callable[[str, str], None],
) -> bool:
    """Show each attempt's results. Return False if a file was refused, or none was found."""
    answered, failed = False, False
    for attempt in made:
        if attempt.passed_over:
            complain(f"Passed over {attempt.name}: {attempt.error}")
            continue
        answered = True
        if attempt.error:
            failed = True
            refuse(attempt.name, attempt.error)
        for result in attempt.results:
            show(result)
    if not answered:
        refuse(str(path), "It holds no chat transcript.")
    return answered and not failed
