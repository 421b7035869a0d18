"""A chat saved as one JSON object: some facts about it, and a `messages` array."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from conversations.formats.document import Document
from conversations.formats.jsontext import Extent, Json, elements, loads, members, skip_separators

# One line may stand above the object: a title, or the progress note of an export command.
_PREAMBLE = re.compile(rb"\s*+(?:[^{\[`\n][^{\n]*+\s*+)?(?=\{)")


@dataclass(frozen=True, slots=True)
class SessionJson:
    data: bytes
    fields: dict[str, Extent]

    def get(self, key: str) -> Any:
        extent = self.fields.get(key)
        return loads(self.data[extent.start : extent.end]) if extent else None

    def entries(self) -> Iterator[tuple[Any, Extent]]:
        if array := self.fields.get("messages"):
            for extent in elements(self.data, array.start):
                yield loads(self.data[extent.start : extent.end]), extent

    def messages(
        self, is_message: Callable[[Any], bool], warnings: list[str]
    ) -> Iterator[tuple[Json, Extent]]:
        """The entries that are messages, each with its extent. The others go to `warnings`."""
        array = self.fields.get("messages", Extent(0, 0))
        skipped, end = 0, array.start + 1
        for value, extent in self.entries():
            end = extent.end
            if is_message(value):
                yield value, extent
            else:
                skipped += 1
        if skipped:
            warnings.append(f"Skipped entries that are not messages: {skipped}.")
        if not self.data.startswith(b"]", skip_separators(self.data, end)):
            warnings.append("The JSON breaks off; the messages before that were read.")


def opening_keys(document: Document) -> set[str]:
    """The first object's keys, as far as they show without reading the whole file."""
    preamble = _PREAMBLE.match(document.head)
    return set(members(document.head, preamble.end())) if preamble else set()


def sessions_in(document: Document) -> Iterator[SessionJson]:
    """Each top-level object: people join exports into one file."""
    data, offset = document.data, 0
    while (preamble := _PREAMBLE.match(data, offset)) and (fields := members(data, preamble.end())):
        yield SessionJson(data, fields)
        offset = skip_separators(data, max(extent.end for extent in fields.values())) + 1
