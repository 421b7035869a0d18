"""The tool that reads back what a marker or a mask replaces."""

import re
from collections.abc import Iterator

from pydantic import Field

from aim_site.mcp_server.answers import (
    ROOM,
    answer,
    cite_conversation,
    cite_message,
    label_entry,
    page,
    speaker_line,
)
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.tool import Offset, Tool
from conversations.cuts.marker import READING_TOOL
from conversations.errors import Refusal
from conversations.graveyard.entries import contents, find_by_ref
from conversations.index.snippets import speaker_of
from conversations.models import Cut
from conversations.text import shortened
from conversations.transcript import BlockKind

_REF = re.compile(r"\b[0-9a-f]{8}\b")
# In characters. An entry can hold hundreds of blocks, so each is shown by its beginning.
_OF_EACH_BLOCK = 400


class ReadGraveyard(Tool):
    """Read what a SYSTEM NOTE or a "Stale output set aside" line replaces, by the ref in it.
    Nothing is restored. A file may have changed since, so read it afresh before you edit it."""

    name = READING_TOOL

    ref: str = Field(max_length=200, description="The eight characters after “ref”.")
    offset: Offset = 0

    def run(self, caller: Caller) -> str:
        ref = _REF.search(self.ref.lower())
        found = ref and find_by_ref(caller.user, ref[0], caller.this_chat())
        if not found:
            raise Refusal("There is no marker or mask with that ref. Try search_graveyard.")
        cut, output = found
        heading = f"{label_entry(cut)}, in {cite_conversation(cut.conversation)}."
        if cut.masks:
            return answer(f"entry {cut.pk}", heading, *self._part_of(output))
        shown = page(list(_lines(cut)), self.offset, "lines")
        return answer(f"entry {cut.pk}", heading, *shown, "read_message gives a message in full.")

    def _part_of(self, output: str) -> list[str]:
        end = self.offset + ROOM
        parts = [output[self.offset : end] or "[No text from here on.]"]
        if len(output) > end:
            parts.append(f"[{len(output) - end:,} more characters: call again with offset={end}.]")
        if "[image]" in output:
            parts.append("An image cannot be read back. Repeat the call that made it.")
        return parts


def _lines(cut: Cut) -> Iterator[str]:
    (passages,) = contents([(cut, cut.message_ids)])
    for passage in passages:
        for block in passage.blocks:
            if block.text and block.kind is not BlockKind.THINKING:
                text = shortened(block.typed or block.plain, _OF_EACH_BLOCK)
                line = speaker_line(speaker_of(passage.message, block), text)
                yield f"[{cite_message(passage.message)}] {line}"
