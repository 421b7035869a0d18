"""Store the strangers among many chats, several in each transaction.

Chats are stored in their order, so the result is that of importing them one by one.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from django.db import OperationalError

from conversations.importer.chat_source import new_source
from conversations.importer.finish import HeadStart, start_on_new
from conversations.importer.job import Job
from conversations.importer.read import Chat
from conversations.importer.save import ImportedChat, ProjectChooser, save_stranger
from conversations.importer.strangers import Clues, are_strangers, clues_of
from conversations.runtime.transactions import writing_for
from conversations.storage import sources

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

# A batch is held in memory, and other writers wait while it is stored.
MOST_BYTES, MOST_CHATS = 3 * 1024**2, 50
# In seconds. A transaction that has lasted this long takes in no further chat.
_LONGEST_TRANSACTION = 0.25


@dataclass(frozen=True, slots=True)
class _Stranger:
    """A new chat, with all the work that can be done before the write lock."""

    clues: Clues
    blocks: list[sources.PackedBlock]
    head_start: HeadStart


def batches(sized: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    """Group items by their sizes in bytes. No item is read ahead of its batch."""
    batch: list[Item] = []
    total = 0
    for item, size in sized:
        batch.append(item)
        total += size
        if total >= MOST_BYTES or len(batch) == MOST_CHATS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def store_strangers(job: Job, chats: Sequence[Chat | None]) -> Iterator[ImportedChat | None]:
    """Yield each chat's result once it is committed, or None if the caller must store it alone.

    The caller does that before it asks for the next. A None among the chats keeps a place for
    other work.
    """
    waiting = _prepare(job, chats)
    while waiting:
        strangers = list(filter(None, takewhile(bool, waiting)))
        try:
            stored = _store_together(job, strangers) if strangers else []
        except OperationalError:  # the disk's fault or the lock's, and no chat's
            raise
        except Exception:
            # Alone, the chat at fault raises this again, after those before it are stored.
            logger.debug("A batch could not be stored", exc_info=True)
            for number, each in enumerate(strangers):
                waiting[number] = None
                for message in each.head_start.messages:
                    message.id = message.estimated_at = None
            continue
        del waiting[: len(stored) or 1]
        yield from stored
        if not stored:
            yield None


def _prepare(job: Job, chats: Sequence[Chat | None]) -> list[_Stranger | None]:
    prepared: list[_Stranger | None] = [None] * len(chats)
    try:
        # The bytes of a long chat would hold the lock too long, so they go in ahead of it.
        short = {n: clues_of(c) for n, c in enumerate(chats) if c and c.digest.size <= MOST_BYTES}
        answers = are_strangers(job.owner.pk, list(short.values())) if short else []
        for (number, clues), is_stranger in zip(short.items(), answers, strict=True):
            if is_stranger:
                chat = clues.chat
                blocks = sources.pack(chat.stream, chat.digest.size)
                prepared[number] = _Stranger(clues, blocks, start_on_new(chat.transcript))
    except Exception:
        # The rest are stored alone, so that only the chat at fault fails.
        logger.debug("A batch could not be prepared", exc_info=True)
    return prepared


def _store_together(job: Job, strangers: Sequence[_Stranger]) -> list[ImportedChat]:
    """Store as many of the first strangers as one short transaction takes, perhaps none."""
    job.wait_for_turn()
    stored: list[ImportedChat] = []
    with job.pace.step(), writing_for(job.owner.pk):
        deadline = time.monotonic() + _LONGEST_TRANSACTION
        projects = ProjectChooser(job.owner, job.project)
        # Another import, or a deletion, may have come between.
        answers = are_strangers(job.owner.pk, [each.clues for each in strangers])
        for each, is_stranger in zip(strangers, answers, strict=True):
            if not is_stranger or (stored and time.monotonic() > deadline):
                break
            chat = each.clues.chat
            source = new_source(job.owner, chat)
            chunks = sources.store_packed(job.owner.pk, each.blocks)
            sources.save_source(source, chat.digest, chunks)
            stored.append(save_stranger(source, chat.transcript, projects, each.head_start))
    return stored
