"""Write engrams to the database. No other code writes their text, and shared text is redacted."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from secrets import token_hex

from django.contrib.auth.models import User
from django.dispatch import Signal
from django.utils import timezone

from conversations.redaction import redact, secrets_in
from conversations.runtime.transactions import writing_for
from pipeline.engrams.content import Content
from pipeline.engrams.index_terms import clues_of, weights_of
from pipeline.engrams.models import Engram, Revision, Tag, Term
from pipeline.engrams.records import EngramRecord, Version, as_name

# Sent with `engram`, inside the transaction that changed it.
engram_changed = Signal()
_MOST_ROUNDS = 5


def redacted(content: Content, known: Collection[str] = (), shown: Collection[str] = ()) -> Content:
    """Return the form in which others see it. Redacting that again changes nothing."""
    for _ in range(_MOST_ROUNDS):
        before = content
        known = {*known, *secrets_in(content.pieces)}
        # Repeat: tidying can hide a secret by lowering its case, or form one by joining lines.
        content = content.mapped(partial(redact, known=known, shown=shown)).tidy()
        if content == before:
            break
    return content


@contextmanager
def changing(engram: Engram) -> Iterator[None]:
    """Open a transaction with the engram freshly loaded and locked against other writers."""
    with writing_for(engram.owner_id):
        engram.refresh_from_db()
        yield


def revise(
    engram: Engram,
    editor: str,
    content: Content | None = None,
    *,
    outdated: bool | None = None,
    withdrawn: bool | None = None,
    shown: Collection[str] | None = None,
) -> None:
    """Add a version that descends from all the others. Fields that are not given are kept.

    Only new content settles a conflict. A mark is put on each of the versions in conflict.
    """
    heads = _heads(engram) if engram.pk else []
    heads.sort(key=lambda head: head.version != engram.version)
    lines = [heads] if content else [[head] for head in heads]
    now = timezone.now()
    versions = [
        Version(
            id=token_hex(8),
            ancestors=tuple(
                sorted({id for head in line for id in (head.version, *head.ancestors)})
            ),
            # The newest is the current one, on every installation.
            at=now - timedelta(seconds=place),
            editor=line[0].editor if place else editor,
            content=content or line[0].content,
            outdated=engram.outdated if outdated is None else outdated,
            withdrawn=engram.withdrawn if withdrawn is None else withdrawn,
            shown=tuple(
                [value for head in line for value in head.shown] if shown is None else shown
            ),
        )
        for place, line in enumerate(lines)
    ]
    store(engram, versions)


def store(engram: Engram, versions: Sequence[Version]) -> None:
    """Save these as the engram's latest versions, with the first as the current one."""
    versions = [_as_stored(version, engram.is_shared) for version in versions]
    content = versions[0].content
    is_reworded = engram.body != content.as_json()
    engram.version = versions[0].id
    engram.body = content.as_json()
    engram.author = _name(engram.author)
    engram.kind = content.kind
    engram.title = content.title
    engram.text = content.text
    # An edit made elsewhere at the same time must not undo an outdated or withdrawn mark.
    engram.outdated = any(version.outdated for version in versions)
    engram.withdrawn = any(version.withdrawn for version in versions)
    engram.has_conflict = len(versions) > 1
    engram.erased = False
    if is_reworded:
        _save_and_index(engram, content)
    else:
        engram.save()
    _keep_revisions(engram, versions)
    engram_changed.send(Engram, engram=engram)


def save(engram: Engram) -> None:
    """Save a change that needs no new version, such as the engram's project or visibility."""
    engram.save()
    engram_changed.send(Engram, engram=engram)


def update_author_name(owner: User, origins: Collection[str]) -> None:
    """Set the author of the owner's engrams to their current username.

    An installation can forge engrams before its owner has chosen a name.
    """
    made = Engram.objects.filter(owner=owner, origin__in=origins)
    made.update(author=_name(owner.get_username()))


def erase(engram: Engram) -> None:
    """Delete the engram's text, index and history. The empty row keeps it from coming back."""
    engram.erased = True
    engram.has_conflict = False
    engram.body = {}
    engram.title = engram.text = engram.version = ""
    _save_and_index(engram, Content())
    engram.revisions.all().delete()
    engram.verdicts.all().delete()
    engram.hidden_values.all().delete()
    engram_changed.send(Engram, engram=engram)


def record_of(engram: Engram) -> EngramRecord:
    """Return the record to send to other installations. It has no content unless it is shared.

    For many engrams, prefetch `revisions`.
    """
    return _record(engram, [r for r in _heads(engram) if r.shared and engram.is_shared])


def whole_record_of(engram: Engram) -> EngramRecord:
    """Return the record with its content, shared or not. Only for those who may see the engram."""
    return _record(engram, _heads(engram))


def _record(engram: Engram, heads: list[Revision]) -> EngramRecord:
    heads.sort(key=lambda head: (head.at, head.version), reverse=True)
    versions = tuple(head.as_version() for head in heads)
    return EngramRecord(engram.uid, engram.author, engram.created_at, engram.epoch, versions)


def _heads(engram: Engram) -> list[Revision]:
    """Return the revisions that no other descends from."""
    return [revision for revision in engram.revisions.all() if revision.is_latest]


def _as_stored(version: Version, is_shared: bool) -> Version:
    content = version.content
    content = redacted(content, shown=version.shown) if is_shared else content.tidy()
    # `shown` is sent to others, so it must not keep a value that was edited out of the text.
    pieces = content.pieces
    shown = sorted({value for value in version.shown if any(value in text for text in pieces)})
    return replace(version, content=content, editor=_name(version.editor), shown=tuple(shown))


def _name(text: str) -> str:
    return as_name(redact(as_name(text)))


def _save_and_index(engram: Engram, content: Content) -> None:
    is_new = engram.pk is None
    weights = weights_of(content)
    engram.length = sum(weights.values())
    engram.clues = "\n".join(clues_of(content))
    engram.save()
    if not is_new:
        engram.terms.all().delete()
        engram.tags.all().delete()
    Term.objects.bulk_create(Term(engram=engram, text=t, weight=w) for t, w in weights.items())
    Tag.objects.bulk_create(Tag(engram=engram, name=name) for name in content.tags)


def _keep_revisions(engram: Engram, versions: Sequence[Version]) -> None:
    engram.revisions.update(is_latest=False)
    rows = [
        Revision(
            engram=engram,
            version=version.id,
            ancestors=list(version.ancestors),
            at=version.at,
            editor=version.editor,
            body=version.content.as_json(),
            outdated=version.outdated,
            withdrawn=version.withdrawn,
            shared=engram.is_shared,
            shown=list(version.shown),
        )
        for version in reversed(versions)
    ]
    Revision.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["engram", "version"],
        update_fields=["body", "shared", "shown", "is_latest"],
    )
    if engram.lender and engram.origin == Engram.Origin.RECEIVED:
        # Keep no history of a teammate's engram, so that what they edited out is gone here too.
        engram.revisions.filter(is_latest=False).delete()
