"""Turn passages into a transcript's rows: prose is rendered, and a call folds with its result."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from django.utils.safestring import SafeString

from conversations.display.markup import LONGEST, Allowance, as_plain
from conversations.display.typed import render_typed
from conversations.text import one_line, with_relative_paths
from conversations.transcript import Block, BlockKind, Message, Passage, Role, SpanKind

# Longer output is fetched when its line is unfolded.
_FOLDED_INLINE = 1500
_SUMMARY_LENGTH = 160
_SUBJECT_KEYS = ("file_path", "path", "pattern", "query", "url", "description")


@dataclass(slots=True)
class ShownBlock:
    """One block, as a page shows it."""

    message_id: int | None
    index: int
    block: Block
    # A suggested cut would hide it.
    leaving: bool = False
    is_prose: bool = False
    # A suggested cut would mask it.
    stale: bool = False
    # It is masked already, so `block` is the line that replaces the output.
    masked: bool = False
    # The conversation's folder, to which the paths in its summary are relative.
    folder: str = ""
    allowance: Allowance = field(default_factory=Allowance)
    results: list["ShownBlock"] = field(default_factory=list)

    @property
    def is_long(self) -> bool:
        return len(self.block.words) > (LONGEST if self.is_prose else _FOLDED_INLINE)

    @property
    def html(self) -> SafeString:
        if self.block.typed:
            return render_typed(self.block.typed, f"b{self.message_id}-{self.index}")
        text = self.block.words
        return as_plain(text[:4000] + "…") if len(text) > LONGEST else self.allowance.render(text)

    @property
    def label(self) -> str:
        names = {BlockKind.TEXT: "Context", BlockKind.MEDIA: "Attachment"}
        return self.block.tool or names.get(self.block.kind) or self.block.kind.capitalize()

    @property
    def summary(self) -> str:
        arguments = self.block.arguments or {}
        values = (arguments.get(key) for key in _SUBJECT_KEYS)
        subjects = (value for value in values if isinstance(value, str))
        edited = ", ".join(dict.fromkeys(edit.path for edit in self.block.edits))
        text = self.block.command or edited or next(subjects, self.block.plain)
        if self.block.kind is BlockKind.CALL:
            text = with_relative_paths(self.folder, text[: 10 * _SUMMARY_LENGTH])
        return one_line(text[:_SUMMARY_LENGTH])

    @property
    def with_results(self) -> list["ShownBlock"]:
        return [self, *self.results]

    @property
    def tokens(self) -> int:
        return sum(part.block.tokens for part in self.with_results)

    @property
    def failed(self) -> bool:
        return any(part.block.failed for part in self.with_results)

    @property
    def staleness(self) -> str:
        """Return the label that the folded line gives its output, if any."""
        if any(part.masked for part in self.with_results):
            return "set aside"
        return "stale" if any(part.stale for part in self.with_results) else ""


@dataclass(slots=True)
class Row:
    """One message, as a page shows it."""

    message: Message
    parts: list[ShownBlock]
    # The kind of the suggested span that it lies in.
    tint: str = ""

    @property
    def speaker(self) -> str:
        if any(part.is_prose and part.block.typed for part in self.parts):
            return "person"
        return "agent" if any(part.is_prose for part in self.parts) else "tool"

    @property
    def stays(self) -> bool:
        may_leave = self.tint not in ("", SpanKind.LOOP)
        return may_leave and not any(part.leaving for part in self.parts)


def rows_of(
    passages: Iterable[Passage],
    folder: str,
    leaving: Set[tuple[int | None, int]] = frozenset(),
    stale: Set[tuple[int | None, int]] = frozenset(),
) -> list[Row]:
    """Build a row for each passage. A result moves to its call's row, so a row can be empty."""
    rows: list[Row] = []
    calls: dict[str, ShownBlock] = {}
    allowance = Allowance()
    for passage in passages:
        message = passage.message
        rows.append(Row(message, []))
        for index, block in enumerate(message.blocks):
            if index in passage.hidden or not (block.text.strip() or block.tool or block.call_id):
                continue
            spoken = block.kind is BlockKind.TEXT and message.role is Role.ASSISTANT
            is_prose = spoken or bool(block.typed)
            key = message.id, index
            mask = passage.masks.get(index)
            part = ShownBlock(
                message.id,
                index,
                mask or block,
                leaving=key in leaving,
                is_prose=is_prose,
                stale=key in stale,
                masked=bool(mask),
                folder=folder,
                allowance=allowance,
            )
            if block.kind is BlockKind.RESULT and block.call_id in calls and not is_prose:
                calls[block.call_id].results.append(part)
                continue
            rows[-1].parts.append(part)
            if block.kind is BlockKind.CALL and block.call_id:
                calls[block.call_id] = part
    return rows
