"""Search current facts for the Search page. There are few of them, so they need no index."""

from django.urls import reverse

from conversations.search.sections import Result, ResultGroup, Search
from pipeline.engrams.search import excerpt, matches_among
from pipeline.models import Fact


def search_section(search: Search) -> ResultGroup:
    given = {
        "waterfall__project": search.project,
        "said_at__date__gte": search.since,
        "said_at__date__lte": search.until,
    }
    mine = Fact.objects.current().filter(waterfall__owner=search.user)
    chosen = mine.filter(**{lookup: value for lookup, value in given.items() if value})
    facts = list(chosen.select_related("waterfall__project").order_by("-said_at", "-id"))
    texts = [f"{fact.text} {fact.subject}" for fact in facts]
    found = [facts[index] for index in matches_among(texts, search.text)]
    results = [
        Result(
            fact.subject,
            fact.get_absolute_url(),
            excerpt(fact.text, search.text),
            [_label(fact), fact.waterfall.project.name],
            fact.said_at,
        )
        for fact in found[: search.limit]
    ]
    rest = found[search.limit :]
    more = f"{reverse('memory')}?project={rest[0].waterfall.project_id}" if rest else ""
    return ResultGroup("Memory", results, more)


def _label(fact: Fact) -> str:
    return "Your agent's, not confirmed" if fact.unconfirmed else fact.get_kind_display()
