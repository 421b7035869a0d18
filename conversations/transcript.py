"""The dataclasses for a conversation, which readers produce and all other code works with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from conversations.marks import without_citations, without_escapes

# A block's place in a list of messages: (position of the message, index of the block).
Spot = tuple[int, int]


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    SYSTEM = "system"


class BlockKind(StrEnum):
    TEXT = "text"
    THINKING = "thinking"
    CALL = "call"
    RESULT = "result"
    MEDIA = "media"


# These have only `extra_tokens`.
_UNCOUNTED = (BlockKind.THINKING, BlockKind.MEDIA)


class SpanKind(StrEnum):
    FLIPFLOP = "flipflop"
    EUREKA = "eureka"
    # Unsolved work on one problem. It is handed off, never cut.
    LOOP = "loop"
    STALE = "stale"
    FINISHED = "finished"
    MANUAL = "manual"


class Finder(StrEnum):
    """Who found a span."""

    CUES = "cues"
    JUDGE = "judge"
    PERSON = "person"


class Confidence(StrEnum):
    SURE = "sure"
    LIKELY = "likely"


def estimate_tokens(text: str) -> int:
    """Estimate tokens as UTF-8 bytes over four: close enough, and it needs no vocabulary."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size + 3) // 4


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to a file. `old` and `new` are None where the transcript does not say."""

    path: str
    old: str | None = None
    new: str | None = None


@dataclass(slots=True)
class Usage:
    """What one request to a model was billed for. The five counts of tokens do not overlap."""

    # Names the request in every file that repeats it. Empty if only the model is known.
    request: str = ""
    model: str = ""
    at: datetime | None = None
    input: int = 0
    cache_read: int = 0
    # Written to the cache for the vendor's usual time, and for an hour.
    cache_write: int = 0
    cache_write_hour: int = 0
    # Thinking is part of it.
    output: int = 0
    # The model's context window, if the client recorded it.
    window: int = 0
    # True in the vendor's fast mode, which has prices of its own.
    is_fast: bool = False
    # True if it is the last of several requests behind one message, and so was sent most of that.
    is_closing: bool = False
    # True for a subagent's request that its parent's log only mentions. Such mentions lack some
    # requests and most output, so they are summed apart until the subagent's own log is read.
    is_echo: bool = False

    @property
    def context(self) -> int:
        """Return all that the request was sent."""
        return self.input + self.cache_read + self.cache_write + self.cache_write_hour


@dataclass(slots=True)
class Block:
    """One piece of a message, such as text or a tool call. It is the least that a cut can hide."""

    kind: BlockKind
    # What the model reads.
    text: str = ""
    # The part of it that a person typed, without the client's wrappers.
    typed: str = ""
    # A call and its result share this.
    call_id: str = ""
    tool: str = ""
    arguments: dict[str, Any] | None = None
    command: str = ""
    edits: tuple[Edit, ...] = ()
    failed: bool = False
    # A checksum of an image. The text of all images is the same, so this tells them apart.
    digest: str = ""
    # True for a call that the model wrote as markup in its reply, instead of using the API's tool
    # calling.
    in_prose: bool = False
    # True for the result of a tool that the model's vendor ran. The vendor's API accepts it again
    # only unaltered.
    sealed: bool = False
    # An estimate of what can be billed besides `tokens`: the block's images, or its thinking.
    extra_tokens: int = 0
    # A result's whole output, where the client saved that in a file and sent only part of it.
    saved: str = ""
    # The kind of content that it stands for, if the reader does not know that kind.
    unread: str = ""

    @property
    def plain(self) -> str:
        """Return the text without colour codes and citation marks."""
        text = without_escapes(self.text)
        return without_citations(text) if self.kind is BlockKind.TEXT and not self.typed else text

    @property
    def words(self) -> str:
        """Return what a person reads and searches, which takes in any saved output."""
        return without_escapes(self.saved) or self.plain

    @property
    def tokens(self) -> int:
        return 0 if self.kind in _UNCOUNTED else estimate_tokens(self.text)


@dataclass(slots=True)
class Message:
    role: Role
    blocks: list[Block]
    # The client's own id, where it gives one.
    uid: str = ""
    # The time that the transcript records or, where it has none, an estimate. A reader may give a
    # local time with no zone, which the importer converts.
    at: datetime | None = None
    estimated_at: datetime | None = None
    # True for a compaction: the model's context starts again with this message.
    compacts: bool = False
    # `start` and `end` are the byte offsets of the message's record in the UTF-8 form of its
    # source. A record can hold several messages; `part` is this one's index among them.
    start: int = 0
    end: int = 0
    part: int = 0
    line: int | None = None
    # True if the client marked this message as one after which the agent keeps working.
    continues: bool = False
    # For a message that was rewound: the number of live messages before its branch forked off.
    rewound_at: int | None = None
    # For a reply: the request that produced it. A reply of several messages has it on each.
    usage: Usage | None = None
    # Set once the message is stored.
    id: int | None = None
    source_id: int | None = None

    @property
    def date(self) -> datetime | None:
        """Return when it was said, as far as is known. Every live, stored message has a date."""
        return self.at or self.estimated_at

    @property
    def is_prompt(self) -> bool:
        # A fast path: nearly every message has one block, and an import calls this often.
        if len(self.blocks) == 1:
            return bool(self.blocks[0].typed)
        return any(block.typed for block in self.blocks)

    @property
    def typed(self) -> str:
        return "\n\n".join(block.typed for block in self.blocks if block.typed)

    @property
    def tokens(self) -> int:
        if len(self.blocks) == 1:
            return self.blocks[0].tokens
        return sum(block.tokens for block in self.blocks)

    @property
    def extra_tokens(self) -> int:
        if len(self.blocks) == 1:
            return self.blocks[0].extra_tokens
        return sum(block.extra_tokens for block in self.blocks)


@dataclass(slots=True)
class Transcript:
    """The live branch of one conversation, history before a compaction included."""

    messages: list[Message]
    title: str = ""
    # The client's id for the chat; for a subagent, also the id of the chat that started it.
    session: str = ""
    parent_session: str = ""
    folder: str = ""
    remote: str = ""
    # The client's own name for the working folder. See `folder_keys`.
    folder_key: str = ""
    warnings: list[str] = field(default_factory=list)
    # True if a record refers to one that was not read. When only the end of a file was read, the
    # importer must then read the whole file.
    has_gaps: bool = False
    # False where the title was only made up from the first prompt or the file's name.
    is_titled: bool = False
    # Where the chat begins and ends in its file. A reader that can yield several must set it.
    extent: tuple[int, int] = (0, 0)
    # The messages that the file still holds, but that a rewind or an edit took back.
    rewound: list[Message] = field(default_factory=list)
    # True if the client deletes what a rewind takes back, and gives a fork a session of its own.
    # Of two states of the chat that disagree, the later is then the only one.
    forgets_rewinds: bool = False
    # The requests that the file records for none of these messages.
    other_requests: list[Usage] = field(default_factory=list)
    # When the chat last changed, a new title included, if the file says so.
    changed_at: datetime | None = None
    # A time by which all of it had been said, if the file states one, such as that of its export.
    ended_by: datetime | None = None
    # The importer adds the date in the file's name, and when the file was last written.
    named_at: datetime | None = None
    written_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Exchange:
    """A prompt and its answer: the messages from `start` up to, not including, `end`."""

    start: int
    end: int

    @property
    def answer(self) -> range:
        """Return the positions of the messages after the prompt."""
        return range(self.start + 1, self.end)


@dataclass(frozen=True, slots=True)
class Passage:
    """A message with cuts applied: the markers before it, and its hidden and masked blocks."""

    message: Message
    hidden: frozenset[int] = frozenset()
    markers: tuple[str, ...] = ()
    # The replacement for each masked result, by block index. A masked block is never hidden.
    masks: Mapping[int, Block] = field(default_factory=dict)

    @property
    def blocks(self) -> list[Block]:
        """Return the blocks that remain, with masks in place of masked results."""
        indexed = enumerate(self.message.blocks)
        return [self.masks.get(i, block) for i, block in indexed if i not in self.hidden]

    @property
    def is_untouched(self) -> bool:
        return not self.hidden and not self.masks

    def without_thinking(self) -> "Passage":
        found = enumerate(self.message.blocks)
        thoughts = {index for index, block in found if block.kind is BlockKind.THINKING}
        return replace(self, hidden=self.hidden | thoughts)


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Split the messages into one exchange for each prompt."""
    starts = [position for position, message in enumerate(messages) if message.is_prompt]
    return [Exchange(*pair) for pair in zip(starts, [*starts[1:], len(messages)], strict=False)]


def context_start(messages: Sequence[Message]) -> int:
    """Return the position of the first message that the model is still sent."""
    for position in reversed(range(len(messages))):
        if messages[position].compacts:
            return position
    return 0


def blocks_in(messages: Sequence[Message], positions: range) -> Iterator[tuple[Spot, Block]]:
    """Yield each block of the messages at these positions, with its spot."""
    for position in positions:
        for index, block in enumerate(messages[position].blocks):
            yield (position, index), block
