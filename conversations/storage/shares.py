"""Keep the redacted titles, topics and words of shared conversations."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet

from conversations import transcript
from conversations.models import Conversation, Message, Share, SharedBlock
from conversations.redaction.messages import Labels, redacted, words_of
from conversations.search.texts import searchable
from conversations.storage.messages import live_rows, load, prompt_rows

_BATCH = 200


def end_sharing(conversations: QuerySet[Conversation]) -> None:
    Share.objects.filter(conversation__in=conversations).delete()
    conversations.update(shared_at=None)


def load_redacted(rows: Iterable[Message]) -> list[transcript.Message]:
    return [redacted(message) for message in load(rows)]


def labelled(conversation: Conversation) -> Share:
    """Its title and its entries' topics, redacted. Nothing is stored."""
    labels = Labels(message.typed for message in load(prompt_rows(conversation)))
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
    fresh = labelled(conversation)
    share, _ = Share.objects.update_or_create(
        pk=conversation.pk, defaults={"title": fresh.title, "topics": fresh.topics}
    )
    read = set(share.blocks.values_list("message", "place"))
    unread = [row for row in live_rows(conversation) if (row.pk, _place(row)) not in read]
    for start in range(0, len(unread), _BATCH):
        rows = unread[start : start + _BATCH]
        pairs = zip(rows, load_redacted(rows), strict=True)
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
