"""What the readers of logs have in common, where each line holds a message or an event."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from conversations.formats import blocks
from conversations.formats.base import located
from conversations.formats.call_pairs import pair_calls
from conversations.formats.document import Document
from conversations.formats.json_records import Record
from conversations.formats.jsontext import Json, object_in
from conversations.formats.rewinds import placed_by_file_order
from conversations.transcript import Message, Role, Transcript

_START = -1


@dataclass(slots=True)
class Log:
    """Collects a log's rows. The live branch is the path from the last row back to the first."""

    # The caller fills in what the rows say of the chat as a whole.
    transcript: Transcript = field(default_factory=lambda: Transcript([]))
    # Each row's parent, as an index into this list, and its messages.
    _rows: list[tuple[int, list[Message]]] = field(default_factory=list)
    _indexes: dict[str, int] = field(default_factory=dict)
    _seen: set[Hashable] = field(default_factory=set)
    _leaf: int = _START
    _unknown: int = 0
    _missing: int = 0

    def add(self, record: Record, messages: list[Message], id: str = "") -> None:
        """Add a row after the latest, or where `go_back_to` led. A repeated message is left out."""
        found = []
        for message in located(messages, record.start, record.end, record.line):
            if not message.blocks:
                # A request that failed or was interrupted may still have been billed.
                self.transcript.other_requests += filter(None, [message.usage])
            elif self._is_new(message):
                found.append(message)
        self._rows.append((self._leaf, found))
        self._leaf = len(self._rows) - 1
        if id:
            self._indexes[id] = self._leaf

    def _is_new(self, message: Message) -> bool:
        if not message.uid:
            return True
        key = message.uid, *((block.call_id, block.text) for block in message.blocks)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def add_unknown(self) -> None:
        """Count a row that may hold a message, but is of no known kind."""
        self._unknown += 1

    def go_back_to(self, id: str) -> None:
        """Let the next row follow the row with this id or, without an id, begin the chat again."""
        if not id or id in self._indexes:
            self._leaf = self._indexes.get(id, _START)
        elif self._rows:  # the first row's parent is missing whenever only a file's end is read
            self._missing += 1

    def first_message_from(self, id: str) -> Message | None:
        """Return the first message on the live branch in or after the row with this id."""
        first = self._indexes.get(id, len(self._rows))
        rows = (self._rows[index] for index in sorted(self._path()) if index >= first)
        return next((messages[0] for _, messages in rows if messages), None)

    def _path(self) -> set[int]:
        path, index = set(), self._leaf
        while index != _START:
            path.add(index)
            index = self._rows[index][0]
        return path

    def finish(self) -> Transcript:
        """Return the transcript, with its live and rewound messages."""
        transcript, path = self.transcript, self._path()
        rewound: list[Message] = []
        for index, (_, messages) in enumerate(self._rows):
            (transcript.messages if index in path else rewound).extend(messages)
        pair_calls(transcript.messages)
        transcript.rewound = placed_by_file_order(rewound, transcript.messages)
        if self._unknown:
            transcript.warnings.append(f"Skipped records of an unknown kind: {self._unknown}.")
        if self._missing:
            transcript.has_gaps = True
            transcript.warnings.append(f"Missing links bridged by file order: {self._missing}.")
        return transcript


def read_in_order(document: Document, messages_of: Callable[[Json], list[Message]]) -> Transcript:
    """Read a log without branches, in which every row should hold a message."""
    log = Log()
    for record in document.records():
        found = messages_of(record.value)
        log.add(record, found)
        if not found:
            log.add_unknown()
    return log.finish()


def record_reader(messages_of: Callable[[Json], list[Message]]) -> Callable[[bytes], list[Message]]:
    """Return a format's `read_record`, given its function from a parsed row to messages."""
    return lambda raw: messages_of(object_in(raw))


def fresh_context(summary: str = "") -> Message:
    """Build the message with which the context starts again, after a compaction or a clearing."""
    block = blocks.text(summary) if summary else blocks.media("context cleared")
    return Message(Role.USER, [block], compacts=True)
