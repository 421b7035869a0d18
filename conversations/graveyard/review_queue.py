"""Order the spans that wait for a decision, so that those worth one come first."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Case, IntegerChoices, Q, QuerySet, When
from django.utils import timezone

from conversations.formats import FORMATS
from conversations.models import Span
from conversations.transcript import SpanKind

# A chat that has been quiet for longer has probably ended, and a cut in it saves nothing.
STILL_GOING = timedelta(days=1)


class Worth(IntegerChoices):
    GOING = 0, "In chats that are still going"
    LESSON = 1, "Eurekas to keep"
    WITHDRAWN = 2, "Withdrawn work in chats that have ended"
    OUTPUT = 3, "Only worth cutting if you go on with the chat"


def review_queue(owner: User) -> QuerySet[Span]:
    """Return a person's undecided spans by their `worth`, and then the latest chat first."""
    return with_worth(Span.objects.to_review().filter(conversation__owner=owner))


def with_worth(spans: QuerySet[Span]) -> QuerySet[Span]:
    going = Q(conversation__active_at__gte=timezone.now() - STILL_GOING, in_context=True)
    # Old output costs nothing to keep in a chat that cannot be given back to its client.
    writable = [name for name, format in FORMATS.items() if format.write]
    going &= Q(kind__in=[SpanKind.EUREKA, SpanKind.FLIPFLOP]) | Q(conversation__format__in=writable)
    worth = Case(
        When(going, then=Worth.GOING.value),
        When(kind=SpanKind.EUREKA, then=Worth.LESSON.value),
        When(kind=SpanKind.FLIPFLOP, then=Worth.WITHDRAWN.value),
        default=Worth.OUTPUT.value,
    )
    ordered = spans.annotate(worth=worth).order_by("worth", "-conversation__active_at", "id")
    return ordered.select_related("conversation__project")


def worth_of(span: Span) -> Worth:
    """Return the worth of a span that `with_worth` loaded."""
    return Worth(span.__dict__["worth"])


def following(queue: QuerySet[Span], span: Span) -> QuerySet[Span]:
    """Return the part of a queue after a span, which may have been decided since.

    Pages cannot be counted from the start, because deciding one takes its spans out of the queue.
    """
    worth, active_at = worth_of(span).value, span.conversation.active_at
    return queue.filter(
        Q(worth__gt=worth)
        | Q(worth=worth, conversation__active_at__lt=active_at)
        | Q(worth=worth, conversation__active_at=active_at, pk__gt=span.pk)
    )
