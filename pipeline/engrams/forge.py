"""Forge one engram from each tagged, accepted or clear Eureka, and withdraw it if the Eureka is.

The work that is due is computed from the rows alone, so a lost or repeated task does no harm.
"""

import logging
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef

from conversations.detect.eurekas.lesson import PROMPTS_BEFORE
from conversations.models import Conversation, Span
from conversations.models.spans import SpanQuerySet
from conversations.redaction.secret_filter import SecretFilter
from conversations.runtime.tasks import enqueue
from conversations.runtime.transactions import writing_for
from conversations.storage.covers import positions_of, spots_of
from conversations.storage.lessons import lesson_in
from conversations.storage.messages import live_rows, load_around, prompt_rows
from conversations.storage.secrets import deriving
from conversations.text import relative_path
from conversations.timeline import Timeline
from conversations.transcript import SpanKind
from pipeline.engrams import store
from pipeline.engrams.content import Content
from pipeline.engrams.edit import create
from pipeline.engrams.facts import EDITOR
from pipeline.engrams.lessons import content_of
from pipeline.engrams.models import Engram, Forging

logger = logging.getLogger(__name__)


def due(**which: Any) -> list[int]:
    """Return the ids of conversations with an engram to forge or withdraw, newest first.

    `which` holds filters for their spans.
    """
    unforged = _unforged().filter(**which).values_list("conversation", flat=True)
    standing = _eurekas().filter(pk=OuterRef("span"))
    to_withdraw = Forging.objects.filter(~Exists(standing), stands=True, **which)
    return sorted(unforged.union(to_withdraw.values_list("conversation", flat=True)), reverse=True)


def queue_forging(conversation: Conversation) -> None:
    """Have the worker forge the conversation's engrams, if any are due."""
    if due(conversation=conversation):
        enqueue(forge, conversation.pk)


def catch_up(owner: User | None = None, most: int | None = None) -> None:
    """Forge what is due in this process, since no worker may be running."""
    conversation_ids = due(conversation__owner=owner) if owner else due()
    for id in conversation_ids[:most]:
        try:
            forge(id)
        except Exception:
            logger.exception("The Eurekas of conversation %s could not be forged", id)


def forge(conversation_id: int) -> None:
    """Create, update or withdraw the engrams of one conversation.

    Messages are read outside the transaction. A span that changes meanwhile is due again.
    """
    for conversation in Conversation.objects.filter(pk=conversation_id):
        with deriving(conversation) as secrets:
            _forge(conversation_id, conversation.owner_id, secrets)


def clean_engram(engram: Engram, secrets: SecretFilter) -> None:
    """Take a conversation's secrets out of an engram that came from it, and out of its history."""
    with store.changing(engram):
        if engram.erased:
            return
        heads = list(engram.revisions.filter(is_latest=True))
        clean = secrets.excerpt
        if engram.is_shared:
            # Remove only the known secrets. A person reviewed the rest in the preview.
            shown = {value for head in heads for value in head.shown}
            clean = SecretFilter(set(secrets.known) - shown).remains
        content = engram.content.mapped(clean)
        if any(head.content.mapped(clean) != head.content for head in heads):
            # An engram counts as unedited while `basis` is its digest, so keep the two equal.
            if engram.basis == engram.content.digest:
                engram.basis = content.tidy().digest
            store.revise(engram, EDITOR, content)
        for revision in engram.revisions.filter(is_latest=False):
            earlier = revision.content.mapped(secrets.excerpt)
            if earlier != revision.content:
                revision.body = earlier.as_json()
                revision.save(update_fields=["body"])


def _forge(conversation_id: int, owner_id: int, secrets: SecretFilter) -> None:
    stored = Conversation.objects.filter(pk=conversation_id)
    unforged = _unforged().filter(conversation=conversation_id).on_the_page()
    spans = unforged.select_related("conversation")
    lessons = {span.pk: (span, _content_of(span, secrets)) for span in spans}
    with writing_for(owner_id):
        conversation = stored.first()
        if conversation is None:
            return
        forgings = Forging.objects.filter(conversation=conversation)
        for id in _unforged().filter(pk__in=lessons).order_by("id").values_list("id", flat=True):
            _save_engram(conversation, *lessons[id])
        forgings.exclude(span__in=_eurekas().filter(conversation=conversation)).update(stands=False)
        for engram in Engram.objects.filter(pk__in=forgings.values("engram"), erased=False):
            update_withdrawn(engram)


def update_withdrawn(engram: Engram) -> None:
    """Withdraw the engram if none of its Eurekas still holds, and bring it back if one does."""
    with store.changing(engram):
        is_withdrawn = not engram.forgings.filter(stands=True).exists()
        if engram.withdrawn != is_withdrawn and not engram.erased:
            store.revise(engram, EDITOR, withdrawn=is_withdrawn)


def _eurekas() -> SpanQuerySet:
    """Return the Eurekas that are sure, accepted or clear, and on the live branch."""
    return Span.objects.trusted().filter(kind=SpanKind.EUREKA, last__position__isnull=False)


def _unforged() -> SpanQuerySet:
    """Return the Eurekas that have not been forged since they last grew or were corrected."""
    read = Forging.objects.filter(span=OuterRef("pk"), stands=True)
    read = read.filter(first_id=F("span__first"), last_id=F("span__last"))
    read = read.filter(corrections=F("span__corrections"))
    # One that gave no engram unasked gives one once it is accepted.
    read = read.exclude(engram=None, span__accepted_at__isnull=False)
    return _eurekas().filter(~Exists(read)).exclude(solution=[])


def _content_of(span: Span, secrets: SecretFilter) -> Content | None:
    """Return the content for a Eureka's engram, or None if the chat does not say what fixed it."""
    first, last = span.positions
    earlier = prompt_rows(span.conversation).filter(position__lt=first).reverse()[:PROMPTS_BEFORE]
    start = min((row.position or 0 for row in earlier), default=first)
    around, _ = load_around(span.conversation, start, last)
    timeline = Timeline(secrets.messages(around.messages, output=False))
    lesson = lesson_in(timeline, span, secrets.excerpt)
    if lesson is None:
        return None
    positions = positions_of(timeline.messages)
    stated = sorted(spots_of(span.solution, positions))
    if not lesson.solution:
        if not Span.objects.standing().filter(pk=span.pk).exists():
            return None
        # An engram was asked for, so it gets the closing words, for the person to improve on.
        lesson = replace(lesson, solution=timeline.block(stated[-1]).text.strip())
    # Attempts before the problem was stated were about something else.
    opening = max(0, timeline.prompt_at(positions[span.first_id]), lesson.asked or 0)
    fix, folder = span.fix or {}, secrets.text(span.conversation.folder)
    files = [relative_path(folder, secrets.text(path)) for path in fix.get("files", ())]
    attempts = range(opening, timeline.prompt_at(stated[0][0]))
    return content_of(timeline, lesson, attempts, secrets.excerpt(fix.get("check", "")), files)


def _save_engram(conversation: Conversation, span: Span, content: Content | None) -> None:
    """Create or update the Eureka's engram, and record that it was read."""
    owner, project = conversation.owner, conversation.project
    forging = Forging.objects.filter(span=span).first() or _left_behind(span)
    forging = forging or Forging(conversation=conversation)
    if content and forging.engram:
        _update_from_eureka(forging.engram, content)
    elif content:
        # A fork gives content that already has an engram.
        alike = Engram.objects.filter(owner=owner, project=project, basis=content.digest)
        forging.engram = alike.first() or create(owner, project, content, Engram.Origin.FORGED)
    forging.span, forging.stands, forging.corrections = span, True, span.corrections
    forging.first_id, forging.last_id = span.first_id, span.last_id
    forging.save()


def _left_behind(span: Span) -> Forging | None:
    """Return the forging of a Eureka that this one replaced, as when a judge moves its end.

    Taking it over keeps the engram from being doubled or, if it was deleted, from coming back.
    """
    first, last = span.positions
    rows = live_rows(span.conversation)
    return Forging.objects.filter(
        conversation=span.conversation,
        span=None,
        first_id__in=rows.filter(position__lte=last).values("id"),
        last_id__in=rows.filter(position__gte=first).values("id"),
    ).first()


def _update_from_eureka(engram: Engram, content: Content) -> None:
    """Update an engram whose Eureka grew or was adjusted, unless a person edited or shared it."""
    with store.changing(engram):
        is_untouched = not engram.is_shared and engram.content.digest == engram.basis
        if is_untouched and engram.basis != content.digest:
            engram.basis = content.digest
            store.revise(engram, EDITOR, content)
