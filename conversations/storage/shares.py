"""Keep the redacted titles, topics and words of shared conversations."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet

from conversations import transcript
from conversations.models import Conversation, Message, Share, SharedBlock
from conversations.redaction.messages import Labels, redacted, secrets_named, words_of
from conversations.search.texts import searchable
from conversations.storage.messages import live_rows, load, prompt_rows

_BATCH = 200
# Each is looked for in every block.
_MOST_SECRETS = 500


def end_sharing(conversations: QuerySet[Conversation]) -> None:
    Share.objects.filter(conversation__in=conversations).delete()
    conversations.update(shared_at=None)


def load_redacted(rows: Iterable[Message]) -> list[transcript.Message]:
    rows = list(rows)
    known = secrets_of({row.conversation_id for row in rows})
    return [
        redacted(m, known[row.conversation_id]) for row, m in zip(rows, load(rows), strict=True)
    ]


def secrets_of(ids: Collection[int]) -> dict[int, set[str]]:
    """What each conversation names as a secret anywhere. One that is not shared is read whole."""
    conversations = Conversation.objects.filter(pk__in=ids)
    refresh_shares(conversations)
    known = _named_in(Share.objects.filter(pk__in=ids))
    for conversation in conversations.filter(share=None):
        known[conversation.pk] |= _scanned(
            conversation.pk, (conversation.created_at, conversation.revision)
        )
    return known


@lru_cache(maxsize=4)
def _scanned(conversation_id: int, version: Hashable) -> frozenset[str]:
    """The last few are kept, as each page of a preview asks again."""
    known: set[str] = set()
    _learn(known, list(live_rows(Conversation(pk=conversation_id))))
    return frozenset(known)


def _named_in(shares: Iterable[Share]) -> dict[int, set[str]]:
    rows = list(Message.objects.filter(pk__in=[id for share in shares for id in share.naming]))
    known: dict[int, set[str]] = defaultdict(set)
    for row, message in zip(rows, load(rows), strict=True):
        known[row.conversation_id] |= secrets_named(message)
    return known


def _learn(known: set[str], rows: Sequence[Message]) -> list[int]:
    """Add the secrets that the rows name. Gives the ids of those that named a new one."""
    naming = []
    for batch in _batches(rows):
        for row, message in zip(batch, load(batch), strict=True):
            if len(known) < _MOST_SECRETS and (new := secrets_named(message) - known):
                known |= new
                naming.append(row.pk)
    return naming


def _batches(rows: Sequence[Message]) -> Iterator[Sequence[Message]]:
    return (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))


def labelled(conversation: Conversation, known: Collection[str]) -> Share:
    """Its title and its entries' topics, redacted. Nothing is stored."""
    labels = Labels((message.typed for message in load(prompt_rows(conversation))), known)
    cuts = conversation.cuts.filter(restored_at=None).values_list("id", "span__topic")
    topics = {str(id): labels.redact(topic) for id, topic in cuts}
    return Share(conversation.pk, title=labels.redact(conversation.title), topics=topics)


def refresh_shares(conversations: QuerySet[Conversation]) -> None:
    """Catch up with those that changed. Readers call this, so that importing pays nothing."""
    behind = conversations.exclude(shared_at=None).exclude(share__revision=F("revision"))
    for conversation in behind:
        with suppress(IntegrityError):  # it was unshared or deleted meanwhile
            _refresh(conversation)


def _refresh(conversation: Conversation) -> None:
    share = Share.objects.filter(pk=conversation.pk).first() or Share(conversation.pk)
    live, known = list(live_rows(conversation)), _named_in([share])[share.pk]
    read = set(share.blocks.values_list("message", "place"))
    unread = [row for row in live if (row.pk, _place(row)) not in read]
    naming = _learn(known, unread)
    fresh = labelled(conversation, known)
    with transaction.atomic():
        # Another reader may be at it too, and have found more.
        share, _ = Share.objects.select_for_update().get_or_create(pk=conversation.pk)
        share.title, share.topics = fresh.title, fresh.topics
        share.naming = sorted({*share.naming, *naming})
        share.save()
        if naming:  # earlier messages may hold what only now is known to be a secret
            share.blocks.all().delete()
    for rows in _batches(live if naming else unread):
        pairs = zip(rows, (redacted(message, known) for message in load(rows)), strict=True)
        blocks = [block for row, message in pairs for block in _blocks(share, row, message)]
        with transaction.atomic():
            share.blocks.filter(message__in=rows).delete()
            SharedBlock.objects.bulk_create(blocks, ignore_conflicts=True)
    Share.objects.filter(pk=share.pk).update(revision=conversation.revision)


def _place(row: Message) -> str:
    return f"{row.source_id}:{row.start}:{row.end}:{row.part}"


def _blocks(share: Share, row: Message, message: transcript.Message) -> Iterator[SharedBlock]:
    # A message with nothing to search gets a row too, which says that it was read.
    for index, text, is_prose in list(searchable(message)) or [(0, "", False)]:
        words = f" {' '.join(words_of(text))} "
        yield SharedBlock(
            share=share, message=row, index=index, place=_place(row), is_prose=is_prose, words=words
        )
