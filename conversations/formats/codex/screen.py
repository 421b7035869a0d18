"""The events that the screen is drawn from. They repeat the conversation, so cuts apply to them."""

from collections.abc import Sequence

from conversations.formats.content import flatten
from conversations.formats.jsontext import Json, as_dict, as_list, as_str
from conversations.transcript import BlockKind, Passage

_TURN_STARTS = ("task_started", "turn_started")
_TURN_ENDS = ("task_complete", "turn_complete")
_WORDLESS = (*_TURN_STARTS, "turn_aborted", "thread_settings_applied", "context_compacted")
_MESSAGES = ("user_message", "agent_message", "UserMessage", "AgentMessage")


def kind_of(row: Json) -> str:
    return as_str((as_dict(row.get("payload")) if _is_event(row) else row).get("type"))


def _is_event(row: Json) -> bool:
    return row.get("type") == "event_msg"


def _subject(row: Json) -> Json:
    """Newer versions wrap what happened in an `item`."""
    event = as_dict(row.get("payload"))
    return as_dict(event.get("item")) or event


def is_reasoning(row: Json) -> bool:
    return _is_event(row) and "reasoning" in as_str(_subject(row).get("type")).lower()


def _event(payload: Json) -> Json:
    return {"type": "event_msg", "payload": payload}


def starts_turn(row: Json) -> bool:
    return kind_of(row) in _TURN_STARTS


def turn_end(turn: str) -> Json:
    return _event({"type": "task_complete", "turn_id": turn, "last_agent_message": None})


def user_message(header: Json, text: str, turn: str, id: str) -> Json:
    if "ordinal" not in header:
        return _event({"type": "user_message", "message": text, "images": []})
    content = [{"type": "text", "text": text, "text_elements": []}]
    item = {"type": "UserMessage", "id": id, "content": content}
    thread = as_dict(header.get("payload")).get("id")
    return _event({"type": "item_completed", "thread_id": thread, "turn_id": turn, "item": item})


class Screen:
    """Goes through a turn that a cut has changed, and keeps only what is known to have stayed."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        texts = [b for passage in passages for b in passage.blocks if b.kind is BlockKind.TEXT]
        self.words = {words.strip() for block in texts for words in (block.text, block.typed)}
        halves = [(p.message.blocks[0].call_id, p.is_untouched) for p in passages]
        self.whole_calls = {id for id, _ in halves if id} - {id for id, kept in halves if not kept}
        self.running: set[str] = set()

    def pass_by(self, passage: Passage) -> None:
        block = passage.message.blocks[0]
        if block.kind is BlockKind.CALL:
            self.running.add(block.call_id)
        elif block.kind is BlockKind.RESULT:
            self.running.discard(block.call_id)

    def kept(self, row: Json) -> Json | None:
        kind, subject = kind_of(row), _subject(row)
        if kind in _TURN_ENDS and as_str(subject.get("last_agent_message")) not in self.words:
            return row | {"payload": subject | {"last_agent_message": None}}
        if kind in (*_WORDLESS, *_TURN_ENDS):
            return row
        return row if _is_event(row) and not is_reasoning(row) and self._stays(subject) else None

    def _stays(self, subject: Json) -> bool:
        if subject.get("type") in _MESSAGES:
            entries = [
                entry for entry in as_list(subject.get("content")) if "text" in as_dict(entry)
            ]
            return (as_str(subject.get("message")) or flatten(entries)).strip() in self.words
        if as_str(subject.get("call_id") or subject.get("id")) in self.whole_calls:
            return True
        # A script's commands have ids of their own.
        return bool(self.running) and self.running <= self.whole_calls
