"""Make the bytes of a pruned copy, and check them.

A log can have hundreds of megabytes. So the bytes go to a temporary file, and the conversation's
messages are let go of before those of the copy are read back.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO
from uuid import uuid4

from conversations.copies.check import Expected, read_back
from conversations.copies.clients import CLIENTS
from conversations.copies.lineage import manifest_of, positions_in_copy
from conversations.export.export import draft_of, passages_to_write
from conversations.formats import FORMATS
from conversations.formats.limits import MIB
from conversations.models import Conversation, Copy
from conversations.transcript import Passage
from conversations.workspaces.files import WriteFailure


@contextmanager
def new_copy(
    conversation: Conversation, now: datetime, session: str = ""
) -> Iterator[tuple[Copy, IO[bytes]]]:
    """Give an unsaved copy and its bytes, after checking that they read back correctly."""
    copy = Copy(conversation=conversation, session=session or str(uuid4()), created_at=now)
    with SpooledTemporaryFile(4 * MIB) as content:
        expected, positions = _write(copy, content)
        format = FORMATS[conversation.format]
        written = read_back(format, content, expected, copy.session)
        copy.manifest = manifest_of(written.messages, positions)
        del written
        yield copy, content


def lines_of(copy: Copy, passages: Sequence[Passage]) -> Iterator[bytes]:
    """Yield a copy's bytes, in whole lines."""
    format, draft = FORMATS[copy.conversation.format], draft_of(passages)
    assert format.write is not None
    for lines in format.write_lines(draft) if format.write_lines else [format.write(draft)]:
        yield CLIENTS[format.name].with_session(lines, copy.session, copy.created_at)


def _write(copy: Copy, out: IO[bytes]) -> tuple[Expected, list[int]]:
    """Write the active context. Return what it must read back as, and where that stands."""
    passages = passages_to_write(copy.conversation)
    digest = sha256()
    try:
        for lines in lines_of(copy, passages):
            out.write(lines)
            digest.update(lines)
        out.flush()
    except OSError as error:
        raise WriteFailure(Path(gettempdir()), error) from error
    messages = [passage.message for passage in passages]
    copy.size, copy.digest = out.tell(), digest.hexdigest()
    copy.message_ids = [message.id for message in messages]
    held = CLIENTS[copy.conversation.format].held(passages)
    return Expected.of(held), positions_in_copy(held, messages)
