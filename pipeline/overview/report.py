"""Everything that the Overview shows for one scope. Most parts are read only when asked for."""

from datetime import date
from functools import cached_property

from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Coalesce

from conversations.ledger.requests import WASTE, Measure
from conversations.models import Project, Span, Tally
from conversations.usage.spending import Spending
from pipeline.engrams.content import EngramKind
from pipeline.engrams.models import Engram
from pipeline.models import Fact
from pipeline.overview import amounts
from pipeline.overview.amounts import Amount, Use, added_up, largest_first, tallied
from pipeline.overview.scope import Scope

# Lean mode is offered only where it is not on.
_OFFERED = ~Q(measure=Measure.LEAN, conversation__project__mode=Project.Mode.LEAN)


class Report:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        # The recorded requests.
        self.spending = Spending()
        self.uses = amounts.uses_by_day(scope, self.spending)
        self.total = sum((use.amount for use in self.uses), Amount())

    @cached_property
    def days(self) -> dict[date, Amount]:
        return dict(sorted(added_up(self.uses, lambda use: use.day).items()))

    @cached_property
    def models(self) -> dict[str, Amount]:
        return added_up(self.uses, lambda use: use.model)

    @cached_property
    def clients(self) -> dict[str, Amount]:
        return added_up(self.uses, lambda use: use.client)

    @cached_property
    def echoed(self) -> Amount:
        return amounts.echoed(self.scope)

    @cached_property
    def waste(self) -> dict[Measure, Amount]:
        return {measure: self._measured(measure) for measure in WASTE}

    @property
    def wasted(self) -> Amount:
        return sum(self.waste.values(), Amount())

    @property
    def saved(self) -> Amount:
        return self._measured(Measure.SAVED)

    @property
    def lean(self) -> Amount:
        return sum(self.lean_offers.values(), Amount())

    @cached_property
    def lean_offers(self) -> dict[Project, Amount]:
        """What lean mode would have saved in each project that is not in it, the most first."""
        found = {id: each for (name, id), each in self._tallies.items() if name == Measure.LEAN}
        projects = Project.objects.filter(pk__in=found).exclude(mode=Project.Mode.LEAN)
        return largest_first({project: found[project.pk] for project in projects})

    @cached_property
    def _tallies(self) -> dict[tuple[str, int], Amount]:
        return tallied(self.scope.rows(Tally), "measure", "conversation__project")

    def _measured(self, measure: Measure) -> Amount:
        return sum((each for (name, _), each in self._tallies.items() if name == measure), Amount())

    def dead_ends(self, most: int) -> dict[Span, Amount]:
        """Return the costliest flip-flops, Eurekas and loops."""
        tallies = self.scope.rows(Tally).exclude(span=None)
        costliest = tallies.values("span").annotate(
            all_cost=Coalesce(Sum("cost"), 0.0), all_tokens=Sum("tokens")
        )
        ids = list(
            costliest.order_by("-all_cost", "-all_tokens").values_list("span", flat=True)[:most]
        )
        spans = Span.objects.filter(pk__in=ids, conversation__owner=self.scope.owner)
        spans = spans.exclude(state=Span.State.DISMISSED).select_related("conversation")
        chats = [span.conversation_id for span in spans]
        found = tallied(tallies.filter(conversation__in=chats), "span")
        return largest_first({span: found[span.pk,] for span in spans})


def new_facts(scope: Scope) -> QuerySet[Fact]:
    """Return the current facts that were last said in the period, the latest first."""
    own = Fact.objects.current().filter(waterfall__owner=scope.owner)
    found = own.filter(scope.of_project("waterfall__project"), scope.within("said_at"))
    return found.select_related("waterfall__project").order_by("-said_at", "-id")


def new_fixes(scope: Scope) -> QuerySet[Engram]:
    """Return the fixes that the person may read and that were made in the period."""
    visible = Engram.objects.visible_to(scope.owner).standing().filter(kind=EngramKind.FIX)
    found = visible.filter(scope.of_project(), scope.within("created_at"))
    return found.select_related("project").order_by("-created_at", "-id")


def spent_by_conversation(
    scope: Scope, model: str | None = None, client: str | None = None
) -> dict[int, Amount]:
    """Return what each chat used, by its id, the most first."""

    def counts(use: Use) -> bool:
        return model in (None, use.model) and client in (None, use.client)

    return added_up(filter(counts, amounts.uses_by_conversation(scope)), lambda use: use.group)


def tallied_by_conversation(scope: Scope, *measures: Measure) -> dict[int, Amount]:
    """Return each chat's part of these measures together, by its id, the most first."""
    found = tallied(scope.rows(Tally).filter(_OFFERED, measure__in=measures), "conversation")
    return largest_first({id: amount for (id,), amount in found.items()})
