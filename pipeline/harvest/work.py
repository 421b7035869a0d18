"""Note the work in an exchange: the request, the files changed, and the commands that worked."""

import re
from collections.abc import Iterator, Set

from conversations.cuts.plan import edits_in
from conversations.detect.checks import runs_in
from conversations.detect.cues import is_nudge, is_task
from conversations.detect.prose import keywords
from conversations.detect.trouble import success_in
from conversations.text import shortened
from conversations.timeline import Timeline
from conversations.transcript import Spot
from pipeline.harvest.cues import after
from pipeline.harvest.notes import Note, NoteKind
from pipeline.harvest.own_words import ASIDE, INSULT, own_sentences
from pipeline.harvest.subjects import subject_of
from pipeline.harvest.wording import LONGEST, as_sentence, plain

_LONGEST_REQUEST = 140
_ABSOLUTE = re.compile(r"(?:^|[\s=\"'])(?:[/~$]|[A-Za-z]:[\\/])")


def request_in(timeline: Timeline, prompt: int) -> Iterator[Note]:
    """Yield at most one note: the sentence that best says what the prompt asks for."""
    said = own_sentences(timeline.typed(prompt))
    for sentence in sorted(said, key=lambda each: (not is_task(each.text), not each.is_question)):
        text = as_sentence(after(ASIDE, sentence.text))
        if len(keywords(text)) > 1 and not (
            is_nudge(text) or success_in(text) or INSULT.search(text)
        ):
            position = timeline.exchanges[prompt].start
            yield Note(NoteKind.REQUEST, shortened(text, _LONGEST_REQUEST), position)
            return


def files_in(timeline: Timeline, prompt: int, withdrawn: Set[Spot]) -> Iterator[Note]:
    for spot in sorted(timeline.answer(prompt) - withdrawn):
        for path in edits_in(timeline, [spot]):
            yield Note(NoteKind.FILE, _short_path(path), spot[0], subject=subject_of("", [path]))


def commands_in(timeline: Timeline, prompt: int, left_out: Set[Spot]) -> Iterator[Note]:
    for run in runs_in(timeline, prompt):
        if run.passed and run.call not in left_out:
            command = plain(timeline.block(run.call).command)
            yield Note(NoteKind.COMMAND, shortened(command, _LONGEST_REQUEST), run.call[0])


def _short_path(path: str) -> str:
    """Shorten an absolute path to its last three parts, as the project's root is not known."""
    parts = path.replace("\\", "/").split("/")
    if _ABSOLUTE.match(path):
        is_home = parts[1:2] in (["home"], ["Users"])
        parts = (parts[3:] if is_home else parts[1:])[-3:]
    return shortened(plain("/".join(parts)), LONGEST) or "a file"
