"""Tools that read a message with its neighbours, and the pulse."""

from collections.abc import Iterator

from pydantic import Field

from aim_site.mcp_server.answers import (
    ROOM,
    answer,
    cite_conversation,
    cite_message,
    format_time,
    label_entry,
    speaker_line,
)
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.shared import cite_shared
from aim_site.mcp_server.tool import Id, Offset, OptionalId, ProjectName, Tool
from conversations import transcript
from conversations.handoff.pulse import LIMIT
from conversations.index.snippets import speaker_of
from conversations.models import Cut, MessageRow, Pulse
from conversations.models.spans import OLD_WORK
from conversations.search.for_agents import is_echo
from conversations.sharing.share import as_shared
from conversations.storage.messages import live_rows, load
from conversations.storage.shares import load_redacted
from conversations.text import shortened
from conversations.transcript import BlockKind

_MAX_NEIGHBOURS = 10
# Characters reserved for each message's citation, and the note on how to read the rest.
_OVERHEAD = 130


class ReadMessage(Tool):
    """Read a message that a search found, in full, with the messages before and after it."""

    name = "read_message"

    message: Id
    before: int = Field(2, ge=0, le=_MAX_NEIGHBOURS, description="How many earlier messages.")
    after: int = Field(4, ge=0, le=_MAX_NEIGHBOURS, description="How many later messages.")
    offset: Offset = 0

    def run(self, caller: Caller) -> str:
        shared = caller.shared_message(self.message)
        target = shared or caller.message(self.message)
        conversation = target.conversation
        rows = self._window(target)
        cuts = list(conversation.cuts.filter(restored_at=None).select_related("span"))
        if shared:
            as_shared([conversation], cuts)
        # Show quarantined text only from the entry that holds the requested message.
        opened = next((cut for cut in cuts if target.pk in cut.message_ids), None)
        cut_of_block = {block: cut for cut in cuts for block in cut.covered}
        if opened:
            cut_of_block.update(dict.fromkeys(opened.covered, opened))
        messages = load_redacted(rows) if shared else load(rows)
        texts = {m.id: "\n".join(_lines(m, cut_of_block, opened)) for m in messages}
        target_text = texts.pop(target.pk)[self.offset :] or "[No text from here on.]"
        room = ROOM - _OVERHEAD * len(rows)
        # The neighbours share half of the room, or more if the requested message is short.
        neighbours = sum(1 for text in texts.values() if text)
        share = max(room // 2, room - len(target_text)) // max(1, neighbours)
        room -= sum(min(share, len(text)) for text in texts.values())
        items = [
            _item(m, target_text, room, self.offset)
            if m.id == target.pk
            else _item(m, texts[m.id], share)
            for m in messages
            if m.id == target.pk or texts[m.id]
        ]
        heading = f"In {cite_shared(conversation) if shared else cite_conversation(conversation)}."
        if opened:
            heading += f" Lines marked {_mark(opened)} are from: {label_entry(opened)}."
        if target.position is None:
            heading += " The chat was rewound or retold since, and no longer has this message."
        return answer(f"conversation {conversation.pk}", heading, *items, _adjacent_note(rows))

    def _window(self, target: MessageRow) -> list[MessageRow]:
        """Return the message and the neighbours to show with it."""
        # With an offset, the agent is reading on in a long message and has seen its neighbours.
        if target.position is None or self.offset:
            return [target]
        ends = target.position - self.before, target.position + self.after
        return list(live_rows(target.conversation).filter(position__range=ends))


def _lines(
    message: transcript.Message, cut_of_block: dict[tuple[int, int], Cut], opened: Cut | None
) -> Iterator[str]:
    """Yield a message's lines. Quarantined blocks become a note, except in the `opened` entry."""
    noted = set()
    for index, block in enumerate(message.blocks):
        cut = cut_of_block.get((message.id or 0, index))
        if not block.text or block.kind is BlockKind.THINKING or cut in noted:
            continue
        if cut and cut != opened:
            noted.add(cut)
            yield f"[Quarantined as entry {cut.pk}.]"
        elif is_echo(block):
            yield "[An exchange with A.I.M.]"
        else:
            line = speaker_line(speaker_of(message, block), block.typed or block.plain)
            yield f"{_mark(cut)} {line}" if cut else line


def _mark(cut: Cut) -> str:
    return "(set aside)" if cut.span.kind in OLD_WORK else "(dead end)"


def _item(message: transcript.Message, text: str, room: int, offset: int = 0) -> str:
    """Return a message's text cut to `room`, with its citation and how to read the rest."""
    item = f"[{cite_message(message)}] {text[:room]}"
    if len(text) > room:
        item += (
            f"\n[{len(text) - room:,} more characters:"
            f" read_message with message={message.id}, offset={offset + room}.]"
        )
    return item


def _adjacent_note(rows: list[MessageRow]) -> str:
    """Return a note that names the messages just before and after these."""
    first, last = rows[0].position, rows[-1].position
    if first is None or last is None:
        return ""
    beside = live_rows(rows[0].conversation).filter(position__in=[first - 1, last + 1])
    return " ".join(
        f"{'Before' if row.position == first - 1 else 'After'} these comes message {row.pk}."
        for row in beside
    )


class ReadPulse(Tool):
    """Read the pulse: the short hand-off from an earlier chat, with its goal, the problems that
    it solved or left open, and its last turns. By default, the project's latest."""

    name = "read_pulse"

    project: ProjectName = ""
    conversation: OptionalId = Field(None, description="The pulse of this conversation.")

    def run(self, caller: Caller) -> str:
        scope = caller.scope(self.project, self.conversation)
        pulses = Pulse.objects.filter(conversation__in=scope.conversations)
        pulse = pulses.order_by("-written_at").first()
        if pulse is None:
            absent = f"There is no pulse in {scope.name}. `aim reincarnate` writes one."
            return answer(f"pulse of {scope.name}", f"{absent} {scope.wider}")
        conversation = pulse.conversation
        heading = (
            f"Written on {format_time(pulse.written_at)} from {cite_conversation(conversation)}."
        )
        since = conversation.cuts.filter(restored_at=None, quarantined_at__gt=pulse.written_at)
        if since.exclude(span__kind__in=OLD_WORK).exists():
            heading += " Turns were quarantined after that, so it may tell of a DEAD END."
        return answer(
            f"pulse of conversation {conversation.pk}", heading, shortened(pulse.text, LIMIT)
        )
