"""Cuts that nobody chose one by one. They give way to whatever a person has decided."""

from collections.abc import Iterable, Iterator

from django.db.models import Q

from conversations.actions.graveyard import lift_cut, make_cut, prunable
from conversations.models import Conversation, Project, Span


def apply_mode(conversation: Conversation) -> bool:
    """Within an import's transaction, once its spans are stored. True if a cut changed."""
    held = conversation.cuts.filter(restored_at=None, automatic=True)
    # A span changes under its automatic cut where the answer that closed it went on.
    lifted = [
        cut
        for cut in held.select_related("span")
        if cut.span.withdrawn or (cut.covered, cut.marker) != (cut.span.covered, cut.span.marker)
    ]
    for cut in lifted:
        lift_cut(cut, Span.Restorer.DAEMON)
    spans = []
    if conversation.project.mode == Project.Mode.AUTO:
        again = {cut.span_id for cut in lifted}
        due = (span for span in prunable(conversation) if span.pk in again or not span.is_decided)
        spans = list(unopposed(conversation, due))
    for span in spans:
        make_cut(span, automatic=True)
    return bool(lifted or spans)


def unopposed(conversation: Conversation, spans: Iterable[Span]) -> Iterator[Span]:
    """Those that would take nothing that a person has restored or dismissed.

    Blocks are compared, not spans, since a better detector may close the same work elsewhere.
    """
    if not (spans := list(spans)):
        return
    restored = Q(state=Span.State.RESTORED, restored_by=Span.Restorer.PERSON)
    wanted: dict[bool, set[tuple[int, int]]] = {False: set(), True: set()}
    for span in conversation.spans.filter(restored | Q(state=Span.State.DISMISSED)):
        wanted[span.masks] |= span.covered
    yield from (span for span in spans if wanted[span.masks].isdisjoint(span.covered))
