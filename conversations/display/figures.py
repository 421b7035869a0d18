"""The figures at the top of a conversation's page."""

from dataclasses import dataclass

from conversations.cuts.payback import Payback
from conversations.display.window import Marks
from conversations.models import UsageSum
from conversations.storage.spending import spending_by_conversation
from conversations.usage.gauge import Gauge
from conversations.usage.spending import Spending


@dataclass(frozen=True, slots=True)
class Figures:
    gauge: Gauge
    # The context as it is, and without any cut.
    now: int
    uncut: int
    # Of all suggested cuts together.
    payback: Payback
    spending: Spending
    # Of the subagents that its log mentions, and whose own logs are not stored.
    echoes: Spending

    @property
    def lean(self) -> int:
        return self.now - max(0, self.payback.saves)


def figures_of(marks: Marks) -> Figures:
    shown, costs = marks.conversation, marks.costs
    suggested = set(shown.spans.open().values_list("id", flat=True))
    open_spans = [span for span in marks.spans if span.pk in suggested]
    sums = UsageSum.objects.filter(conversation=shown)
    return Figures(
        shown.gauge,
        costs.context(shown),
        costs.uncut(shown),
        costs.of_all(open_spans, shown.tokens_to_win),
        spending_by_conversation(sums)[shown.pk],
        spending_by_conversation(sums, echoes=True)[shown.pk],
    )
