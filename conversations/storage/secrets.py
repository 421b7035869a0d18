"""Track the secrets that a conversation names. Each message is searched for them once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet

from conversations.models import Conversation, MessageRow, SecretScan
from conversations.redaction.messages import secrets_named
from conversations.redaction.secret_filter import SecretFilter
from conversations.runtime.transactions import writing_for
from conversations.signals import secrets_found
from conversations.storage.messages import load, prompt_rows

_BATCH = 200


@dataclass(slots=True)
class _Found:
    secrets: set[str] = field(default_factory=set)
    # The ids of the messages in which each was first found. Secrets themselves are not stored.
    naming: list[int] = field(default_factory=list)

    def search(self, rows: QuerySet[MessageRow]) -> None:
        waiting = list(rows.order_by("id"))
        for start in range(0, len(waiting), _BATCH):
            batch = waiting[start : start + _BATCH]
            for row, message in zip(batch, load(batch), strict=True):
                if new := secrets_named(message) - self.secrets:
                    self.secrets |= new
                    self.naming.append(row.pk)


def filter_of(conversation: Conversation) -> SecretFilter:
    """Return the filter for text that is shown or sent, but not stored. This writes nothing."""
    scan = _scan_of(conversation) or SecretScan()
    unread, _ = _search_unread(conversation, scan)
    return _filter(conversation, _recorded(conversation, scan) | unread.secrets)


@contextmanager
def deriving(conversation: Conversation) -> Iterator[SecretFilter]:
    """Yield the filter for text that the `with` block stores. Call this outside a transaction.

    From then on, a secret that the conversation names later is removed from that text too.
    """
    scan = scan_secrets(conversation)
    yield _filter(conversation, _recorded(conversation, scan))
    # Another process may have found one and cleaned up before this block stored its text.
    now = _scan_of(conversation)
    if now and now.naming != scan.naming:
        _announce(conversation, _recorded(conversation, now))


def scan_secrets(conversation: Conversation) -> SecretScan:
    """Search the new messages, and have new secrets taken out of all that was derived so far.

    The scan is saved last, so one that is interrupted is repeated.
    """
    stored = _scan_of(conversation)
    scan = stored or SecretScan(conversation=conversation)
    unread, ends = _search_unread(conversation, scan)
    if stored and ends == stored.ends:
        return stored
    known = _recorded(conversation, scan) if unread.secrets else set()
    is_news = not unread.secrets <= known
    # Without a scan, text may have been derived by a version that knew fewer kinds of secret.
    if is_news or not stored:
        _announce(conversation, known | unread.secrets)
    with writing_for(conversation.owner_id):
        scan = _scan_of(conversation) or scan
        scan.ends = ends
        if is_news:
            scan.naming = sorted({*scan.naming, *unread.naming})
        if Conversation.objects.filter(pk=conversation.pk).exists():
            scan.save()
    return scan


def follow_change(conversation: Conversation, is_new: bool = False, **_: Any) -> None:
    """Scan a changed conversation after the commit, if it has been scanned before.

    One from which no text was derived has no scan, so its imports skip this work.
    """
    if not is_new and SecretScan.objects.filter(conversation=conversation).exists():
        transaction.on_commit(lambda: scan_secrets(conversation), robust=True)


def _scan_of(conversation: Conversation) -> SecretScan | None:
    return SecretScan.objects.filter(conversation=conversation).first()


def _search_unread(conversation: Conversation, scan: SecretScan) -> tuple[_Found, dict[str, int]]:
    """Search what the scan has not read. Return the finds, and how far each source is now read.

    Progress is kept as offsets in the sources, because a message that grows keeps its id.
    """
    found = _Found()
    by_source = conversation.messages.order_by().values_list("source").annotate(Max("end"))
    ends = {str(source): end for source, end in by_source}
    for source, end in ends.items():
        read = scan.ends.get(source, -1)
        if end > read:
            found.search(conversation.messages.filter(source=int(source), end__gt=read))
    return found, ends


def _recorded(conversation: Conversation, scan: SecretScan) -> set[str]:
    """Return the secrets found earlier, by reading the messages that named them again."""
    found = _Found()
    found.search(conversation.messages.filter(pk__in=scan.naming))
    return found.secrets


def _announce(conversation: Conversation, known: set[str]) -> None:
    secrets = _filter(conversation, known)
    secrets_found.send(Conversation, conversation=conversation, secrets=secrets)


def _filter(conversation: Conversation, known: set[str]) -> SecretFilter:
    return SecretFilter(known, lambda: (each.typed for each in load(prompt_rows(conversation))))
