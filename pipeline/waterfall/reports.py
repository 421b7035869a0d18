"""Read the new part of a conversation into the lines of a report, for the Harvester.

It is read a few exchanges at a time, so a long conversation needs no more memory than a short one.
Forks and exports in other formats are recognised as versions of one chat, so that what they repeat
counts once.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from django.db.models import Max, Min

from conversations.detect import find_dead_ends
from conversations.detect.cues import gives_lasting_instruction
from conversations.detect.judge.answer import LastingFact
from conversations.models import Conversation, MessageRow, Project, Span
from conversations.redaction import SECRET
from conversations.redaction.secret_filter import SecretFilter
from conversations.storage.covers import positions_of, spots_of
from conversations.storage.judgements import judgements_of
from conversations.storage.messages import live_rows, load, prompt_rows
from conversations.timeline import Timeline
from conversations.transcript import Finder, SpanKind
from pipeline.distil.deltas import Line, Saying
from pipeline.distil.statements import distinct_facts, without_taken_over
from pipeline.harvest.notes import AT_ONCE, CONTEXT, IF_REPEATED, DeadEnd, Note, NoteKind
from pipeline.harvest.report import harvest
from pipeline.harvest.subjects import subject_of
from pipeline.memory.withdrawals import dead_end_spans, is_confirmed
from pipeline.models import Harvest

# A chat is recognised by its first two prompts, as many chats open with the same short one. A chat
# with one prompt is recognised only if that prompt has enough words.
_OPENING_PROMPTS = 2
_DISTINCTIVE_WORDS = 20
# How many exchanges are read at once.
_WINDOW = 40


class ConversationReader:
    """Reads what has not been harvested yet. It updates `progress`, which the caller must save."""

    def __init__(
        self, conversation: Conversation, progress: Harvest, secrets: SecretFilter
    ) -> None:
        self.conversation = conversation
        self.progress = progress
        self._secrets = secrets
        self._rows = live_rows(conversation).filter(position__lt=conversation.message_count)
        self._last = self._rows.last()
        self._newest_harvested = progress.newest_message
        prompts = prompt_rows(conversation).filter(position__lt=conversation.message_count)
        self._prompts = [position or 0 for position in prompts.values_list("position", flat=True)]
        self._spans = list(conversation.spans.filter(dead_end_spans()).on_the_page())
        new_rows = self._rows.filter(id__gt=self._newest_harvested)
        new = new_rows.aggregate(at=Min("position"), id=Max("id"))
        self.exchanges = sorted({*self._exchanges_from(new["at"]), *self._exchanges_to_reread()})
        self._judgements = judgements_of(conversation)
        progress.answers = len(self._judgements)
        progress.revision = conversation.revision
        progress.message_count = conversation.message_count
        progress.newest_message = new["id"] or self._newest_harvested
        progress.dead_ends = [_span_summary(span) for span in self._spans]
        _identify_chat(conversation, progress)
        self._can_repeat_a_chat = not _is_doubtful_fork(conversation, progress)

    @property
    def title(self) -> str:
        return _storable(self._secrets.label(self.conversation.title))

    def lines(self) -> list[Line]:
        read = [line for window in self._windows() for line in self._read(window)]
        return without_taken_over([*read, *filter(self._should_report, self._judged_lines())])

    def is_still_valid(self) -> bool:
        """Return False if messages were rewound or inserted meanwhile, which shifts positions."""
        return self._rows.last() == self._last

    def _exchange_at(self, position: int) -> int:
        return max(0, bisect_right(self._prompts, position) - 1)

    def _exchanges_from(self, position: int | None) -> range:
        if position is None:
            return range(0)
        return range(self._exchange_at(position), len(self._prompts))

    def _exchanges_to_reread(self) -> Iterator[int]:
        """Yield the exchanges of dead ends that went, and of Eurekas confirmed or corrected."""
        was = set(map(tuple, self.progress.dead_ends))
        now = {_span_summary(span) for span in self._spans}
        newly_confirmed = {summary for summary in now - was if summary[3]}
        changed = (was - now) | newly_confirmed
        ids = [id for _, first, last, *_ in changed for id in (first, last)]
        ends = MessageRow.objects.filter(pk__in=ids)
        at = dict(ends.values_list("id", "position"))
        for _, first, last, *_ in changed:
            start = at.get(first)
            if start is not None:
                end = self._exchange_at(at.get(last) or self.conversation.message_count)
                yield from range(self._exchange_at(start), min(end + 1, len(self._prompts)))

    def _windows(self) -> Iterator[range]:
        """Split the exchanges to read into consecutive runs of at most `_WINDOW`."""
        window = range(0)
        for exchange in self.exchanges:
            if exchange != window.stop or len(window) == _WINDOW:
                if window:
                    yield window
                window = range(exchange, exchange)
            window = range(window.start, exchange + 1)
        if window:
            yield window

    def _read(self, window: range) -> Iterator[Line]:
        bounds = [*self._prompts, self.conversation.message_count]
        since, end = bounds[window.start], bounds[window.stop]
        start = bounds[max(0, window.start - CONTEXT)]
        messages = load(self._rows.filter(position__range=(start, end - 1)))
        # Hide secrets before any text is shortened: half a secret can no longer be recognised.
        timeline = Timeline(self._secrets.messages(messages, output=False))
        dead_ends = self._dead_ends(timeline, start)
        for note in harvest(timeline, timeline.prompt_at(since - start), dead_ends):
            line = self._line(note, timeline, start)
            if line.text and self._should_report(line):
                yield line
            if line.kind is NoteKind.RULE and line.saying.needs == AT_ONCE:
                self.progress.last_rule = line.text

    def _judged_lines(self) -> Iterator[Line]:
        """Yield a line for each fact that the judge found. This reads no message."""
        facts = distinct_facts(self._judgements)
        for prompt in self._rows.filter(pk__in=facts):
            yield from (self._judged_line(fact, prompt) for fact in facts[prompt.pk])

    def _judged_line(self, fact: LastingFact, prompt: MessageRow) -> Line:
        text = self._secrets.excerpt(_storable(fact.fact))
        is_rule = gives_lasting_instruction(fact.quote) or gives_lasting_instruction(text)
        needs = AT_ONCE if fact.clear else IF_REPEATED
        saying = Saying(
            message=prompt.pk,
            conversation=self.conversation.pk,
            chat=self.progress.chat or self.conversation.pk,
            at=prompt.date or self.conversation.active_at,
            needs=0 if SECRET in text else needs,
            is_rule=is_rule,
            exchange=self._exchange_at(prompt.position or 0) if self._can_repeat_a_chat else None,
            quote=self._secrets.excerpt(_storable(fact.quote)),
            by_judge=True,
        )
        return Line(NoteKind.RULE if is_rule else NoteKind.DECISION, text, subject_of(text), saying)

    def _dead_ends(self, timeline: Timeline, start: int) -> list[DeadEnd]:
        """Return the dead ends that overlap the timeline, with positions counted from `start`."""
        positions = positions_of(timeline.messages)
        end = start + len(timeline.messages)
        stored = [
            DeadEnd(
                kind=SpanKind(span.kind),
                first=span.positions[0] - start,
                last=span.positions[1] - start,
                hidden=frozenset(spots_of(span.blocks, positions)),
                topic=self._topic(span),
                confirmed=is_confirmed(span),
            )
            for span in self._spans
            if span.positions[0] < end and span.positions[1] >= start
        ]
        is_off = self.conversation.project.mode == Project.Mode.OFF
        return [*stored, *_detect_dead_ends(timeline)] if is_off else stored

    def _line(self, note: Note, timeline: Timeline, start: int) -> Line:
        """Turn a note into a report line: message ids for positions, and secrets hidden."""
        said = timeline.messages[note.position]
        assert said.id is not None
        # A request to forget that has no text means the last rule stated.
        default_text = self.progress.last_rule if note.kind is NoteKind.FORGET else ""
        text = self._clean(note.text or default_text)
        saying = Saying(
            message=said.id,
            conversation=self.conversation.pk,
            chat=self.progress.chat or self.conversation.pk,
            at=said.date or self.conversation.active_at,
            needs=0 if SECRET in text else note.needs,  # a redacted fact would mislead
            is_rule=note.kind in (NoteKind.RULE, NoteKind.FORGET),
            exchange=self._exchange_at(start + note.position) if self._can_repeat_a_chat else None,
            passage=note.passage,
        )
        return Line(note.kind, text, self._clean(note.subject) or "General", saying)

    def _topic(self, span: Span) -> str:
        """Return a span's topic. A judge's own words reach no report until a person takes them."""
        is_unvetted = span.found_by == Finder.JUDGE and not is_confirmed(span)
        return "" if is_unvetted else self._secrets.label(span.topic)

    def _clean(self, text: str) -> str:
        return self._secrets.text(_storable(text))

    def _should_report(self, line: Line) -> bool:
        """Return whether no earlier report had this line. Record a lasting line as reported."""
        saying = line.saying
        # A Eureka may be confirmed long after its messages were read.
        if not (line.is_lasting or line.kind is NoteKind.SOLVED):
            return saying.message > self._newest_harvested
        if line.kind is NoteKind.FORGET and saying.message <= self._newest_harvested:
            return False  # on a second reading, "that rule" could mean a different one
        known_by = f"{line.kind} {saying.message} {saying.is_eureka} {line.text}"
        if saying.by_judge:  # It may word a fact just as the cues did.
            known_by += " judged"
        checksum = sha256(known_by.encode()).hexdigest()[:12]
        if checksum in self.progress.reported:
            return False
        self.progress.reported.append(checksum)
        return True


def _identify_chat(conversation: Conversation, progress: Harvest) -> None:
    """Record which chat the conversation is a version of.

    Once set, the chat id never changes, because the original conversation may be deleted.
    """
    progress.opening = _opening_checksum(conversation)
    progress.chat = (
        progress.chat
        or _chat_in_another_format(conversation, progress.opening)
        or _chat_forked_from(conversation)
    )


def _is_doubtful_fork(conversation: Conversation, progress: Harvest) -> bool:
    """Return whether this fork shares only its first exchange with its original.

    It may then be a separate chat, since a person can open many chats the same way.
    """
    original = conversation.forked_from
    return bool(
        original and not conversation.session and _opening_checksum(original) != progress.opening
    )


def _opening_checksum(conversation: Conversation) -> str:
    """Return a checksum of the first prompts' words, or "" if there are too few of them."""
    prompts = load(prompt_rows(conversation)[:_OPENING_PROMPTS])
    words = [word for prompt in prompts for word in re.findall(r"[^\W_]+", prompt.typed)]
    if not words or (len(prompts) < _OPENING_PROMPTS and len(words) < _DISTINCTIVE_WORDS):
        return ""
    return sha256(" ".join(words).encode()).hexdigest()[:32]


def _chat_in_another_format(conversation: Conversation, opening: str) -> int | None:
    """Return the chat id of an export in another format that has the same opening.

    Files in the same format need no check here: the importer has already matched them.
    """
    if not opening or conversation.forked_from_id:
        return None
    alike = Harvest.objects.filter(opening=opening, conversation__owner=conversation.owner_id)
    alike = alike.filter(conversation__project=conversation.project_id)
    others = alike.exclude(conversation__format=conversation.format)
    return others.order_by("id").values_list("chat", flat=True).first()


def _chat_forked_from(conversation: Conversation) -> int:
    """Return the chat id of the conversation's ancestors, or its own id if it is no fork."""
    while original := conversation.forked_from:
        marks = Harvest.objects.filter(conversation=original)
        if chat := marks.values_list("chat", flat=True).first():
            return chat
        conversation = original
    return conversation.pk


def _span_summary(span: Span) -> tuple[Any, ...]:
    """Return a span for `Harvest.dead_ends`: kind, ends, confirmation, and any corrections."""
    is_eureka = span.kind == SpanKind.EUREKA
    summary = span.kind, span.first_id, span.last_id, is_eureka and is_confirmed(span)
    return (*summary, span.corrections) if span.corrections else summary


def _detect_dead_ends(timeline: Timeline) -> Iterator[DeadEnd]:
    """Detect dead ends in a project that has suggestions off: they must still yield no facts."""
    for found in find_dead_ends(timeline):
        first, last = (timeline.exchanges[p] for p in (found.first_prompt, found.last_prompt))
        yield DeadEnd(found.kind, first.start, last.end - 1, found.plan.spots, found.topic, False)


def _storable(text: str) -> str:
    """Remove NUL characters and lone surrogates, which a database cannot store."""
    return text.replace("\0", "").encode(errors="replace").decode()
