"""Find the live branch of a session log."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from conversations.formats.base import located
from conversations.formats.claude_code.rows import messages_of
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_str
from conversations.formats.outline import Record
from conversations.transcript import Message, Transcript

# Best first.
_TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}


@dataclass(slots=True)
class _Node:
    parent: str
    # The user or assistant row before it in the file, to bridge a missing parent.
    previous: str
    speaks: bool
    is_prompt: bool
    is_meta: bool


@dataclass(slots=True)
class _Thread:
    nodes: dict[str, _Node] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    leaf: str = ""
    compacted: bool = False

    def add(self, record: Record) -> None:
        row = record.value
        uid = as_str(row.get("uuid"))
        if uid in self.nodes:
            return
        found = list(located(messages_of(row), record.start, record.end, record.line))
        self.compacted |= row.get("subtype") == "compact_boundary"
        if found and self.compacted:
            found[0].compacts, self.compacted = True, False
        self.messages += found
        if uid:
            parent = as_str(row.get("parentUuid")) or as_str(row.get("logicalParentUuid"))
            speaks = row.get("type") in ("user", "assistant")
            typed = speaks and any(b.typed and not b.call_id for m in found for b in m.blocks)
            self.nodes[uid] = _Node(parent, self.leaf, speaks, typed, bool(row.get("isMeta")))
            self.leaf = uid if speaks else self.leaf

    def parent_of(self, uid: str) -> str:
        node = self.nodes[uid]
        return node.parent if node.parent in self.nodes else node.previous

    def missing_links(self) -> int:
        return sum(
            bool(node.previous) and node.speaks and node.parent not in self.nodes
            for node in self.nodes.values()
        )

    def abandoned(self) -> set[str]:
        """Rewound prompts and all that followed them.

        Parallel calls and progress rows fork the tree too, so being off the chain that ends in
        the last message is not enough.
        """
        chain, uid = set(), self.leaf
        while uid and uid not in chain:
            chain.add(uid)
            uid = self.parent_of(uid)
        gone: set[str] = set()
        forks: dict[str, str] = {}
        for uid, node in self.nodes.items():
            if uid in chain:
                continue
            parent = self.parent_of(uid)
            fork = forks[uid] = forks.get(parent, parent)
            # A shell escape can hang off an old meta row without abandoning anything.
            rewound = node.is_prompt and fork in chain and not self.nodes[fork].is_meta
            if rewound or parent in gone:
                gone.add(uid)
        return gone


@dataclass(slots=True)
class _Queue:
    """Prompts sent while the agent worked. Some versions record them nowhere else."""

    waiting: deque[list[Message]] = field(default_factory=deque)
    delivered: list[Message] = field(default_factory=list)
    attached: Counter[str] = field(default_factory=Counter)
    has_gaps: bool = False

    def add(self, record: Record) -> None:
        operation = record.value.get("operation")
        if operation == "enqueue":
            found = located(messages_of(record.value), record.start, record.end, record.line)
            self.waiting.append([message for message in found if message.is_prompt])
        elif operation == "popAll":
            self.waiting.clear()
        elif self.waiting:
            oldest = self.waiting.popleft()
            # A dequeued prompt gets a row of its own; a removed one went into the running turn.
            self.delivered += oldest if operation == "remove" else []
        elif operation == "remove":
            self.has_gaps = True

    def unrecorded(self) -> Iterator[Message]:
        for message in self.delivered:
            if self.attached[message.typed]:
                self.attached[message.typed] -= 1
            else:
                yield message


def recognise(document: Document) -> bool:
    return document.is_json_lines and any(map(_is_linked_row, document.sampled()))


def _is_linked_row(row: Json) -> bool:
    return "uuid" in row and "parentUuid" in row and ("sessionId" in row or "message" in row)


def read(document: Document) -> Iterator[Transcript]:
    main, side, queue = _Thread(), _Thread(), _Queue()
    about: dict[str, str] = {}
    for record in document.records():
        row = record.value
        _note(row, about)
        if row.get("type") == "queue-operation":
            queue.add(record)
            continue
        (side if row.get("isSidechain") else main).add(record)
        if row.get("type") == "attachment":
            queue.attached.update(message.typed for message in messages_of(row))
    is_subagent = not main.messages and bool(side.messages)
    thread = side if is_subagent else main
    gone = thread.abandoned()
    messages = [message for message in thread.messages if message.uid not in gone]
    messages = sorted([*messages, *queue.unrecorded()], key=lambda message: message.start)
    transcript = Transcript(
        messages,
        title=next((about[key] for key in _TITLE_KEYS if key in about), ""),
        session=about.get("sessionId", ""),
        folder=about.get("cwd", ""),
        has_gaps=queue.has_gaps,
    )
    if is_subagent:
        agent = about.get("agentId") or PurePath(document.name).stem
        transcript.parent_session = transcript.session
        transcript.session += f"/{agent}"
    if missing := thread.missing_links():
        transcript.has_gaps = True
        transcript.warnings.append(f"Missing links bridged by file order: {missing}.")
    yield transcript


def _note(row: Json, about: dict[str, str]) -> None:
    kind = as_str(row.get("type"))
    if title := as_str(row.get(_TITLE_KEYS.get(kind, ""))):
        about[kind] = title
    # A forked session opens with its parent's rows, so the last id is the file's own.
    if session := as_str(row.get("sessionId")):
        about["sessionId"] = session
    for key in ("cwd", "agentId"):
        if key not in about and (value := as_str(row.get(key))):
            about[key] = value
