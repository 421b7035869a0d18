"""What cuts save, and what further ones would, from stored sizes alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import F

from conversations.cuts import mask_tokens, outermost
from conversations.models import Cover, Cut, Message, Span
from conversations.payback import Payback
from conversations.transcript import estimate_tokens


def saved_by(covers: Sequence[Cover]) -> Counter[int | None]:
    """The tokens that these save together, by message id. Markers and mask lines count against."""
    hiding = [cover for cover in covers if not cover.masks]
    by_block = {
        (id, index): tokens - mask_tokens(tokens)
        for cover in covers
        if cover.masks
        for id, index, tokens in cover.blocks
    }
    by_block |= {(id, index): tokens for cover in hiding for id, index, tokens in cover.blocks}
    saved: Counter[int | None] = Counter()
    for (id, _), tokens in by_block.items():
        saved[id] += tokens
    for shown in outermost([cover.covered for cover in hiding]):
        saved[hiding[shown].marker_before_id] -= estimate_tokens(hiding[shown].marker)
    return saved


class Costs:
    """The active contexts of some conversations, read in two queries however many they are."""

    def __init__(self, conversation_ids: Iterable[int]) -> None:
        ids = set(conversation_ids)
        held = Cut.objects.filter(conversation__in=ids, restored_at=None, span__in_context=True)
        cuts = list(held)
        self._cuts_at: defaultdict[int, list[Cut]] = defaultdict(list)
        for cut in cuts:
            for message_id in cut.message_ids:
                self._cuts_at[message_id].append(cut)
        rows = Message.objects.filter(
            conversation__in=ids, position__gte=F("conversation__context_start")
        ).order_by("-conversation_id", "-position")
        saved, totals = saved_by(cuts), Counter[int]()
        # For each message, the active tokens from there to the end.
        self._rest: dict[int | None, int] = {}
        for id, conversation_id, tokens in rows.values_list("id", "conversation_id", "tokens"):
            totals[conversation_id] += tokens - saved.get(id, 0)
            self._rest[id] = totals[conversation_id]

    def of(self, *spans: Span) -> Payback:
        """Cutting these spans of one conversation together, on top of its present cuts."""
        spans = tuple(span for span in spans if span.in_context)
        touched = (self._cuts_at.get(id, ()) for span in spans for id in span.message_ids)
        cuts = list({cut for found in touched for cut in found})
        change = saved_by([*cuts, *spans])
        change.subtract(saved_by(cuts))
        rest = max((self._rest.get(id, 0) for id, tokens in change.items() if tokens), default=0)
        return Payback(change.total(), max(0, rest - change.total()))
