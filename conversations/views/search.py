from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from conversations.errors import Refusal
from conversations.forms import SearchFilter
from conversations.index.query import parse
from conversations.index.verbatim import Closeness
from conversations.search import messages
from conversations.search.matches import verbatim_of
from conversations.search.sections import ResultGroup, Search, sections_for
from conversations.views.access import Request, number
from conversations.views.shared import shared_sections

STEP, MOST = 20, 300
IN_A_SECTION = 4


@require_safe
def search(request: Request) -> HttpResponse:
    form = SearchFilter(request.user, request.GET)
    limit = max(1, min(number(request.GET.get("limit"), STEP), MOST))
    filters = form.lookups(
        project="project",
        conversation="conversation",
        client="formats",
        since="since",
        until="until",
    )
    within = filters.get("conversation")
    hits, groups, problem = [], [], ""
    try:
        if form.lookups(group="group") and not within:
            groups = messages.search_by_conversation(request.user, form.query, limit + 1, **filters)
        else:
            hits = messages.search(request.user, form.query, limit + 1, **filters)
    except Refusal as refusal:
        problem = str(refusal)
    best = next(iter(groups[0].hits if groups else hits), None)
    above, below = _placed([] if within else _sections(request, form), best, form.query)
    context = {
        "form": form,
        "hits": hits[:limit],
        "groups": groups[:limit],
        "more": limit + STEP if len(hits or groups) > limit and limit < MOST else None,
        "problem": problem,
        "within": within,
        "sections": above,
        "later_sections": below,
        "unindexed": form.unindexed(),
    }
    return render(request, "search/search.html", context)


def _placed(
    sections: list[ResultGroup], best: messages.Hit | None, text: str
) -> tuple[list[ResultGroup], list[ResultGroup]]:
    """Return the sections to show above the messages, and those to show below.

    A section that only shares words with a phrase must not push a verbatim match out of sight.
    """
    if best is None or best.closeness <= Closeness.IN_ORDER or len(text.split()) < 2:
        return sections, []
    verbatim = verbatim_of(parse(text))
    above = [
        section
        for section in sections
        if any(verbatim.find(f"{each.title} {each.snippet}")[1] for each in section.results)
    ]
    return above, [section for section in sections if section not in above]


def _sections(request: Request, form: SearchFilter) -> list[ResultGroup]:
    if not form.query:
        return []
    all_shared = f"{reverse('shared_search')}?{request.GET.urlencode()}"
    shared = shared_sections(form, IN_A_SECTION, all_shared)
    # Only messages have a client, so a filter by client leaves no other results.
    if form.lookups(client="client"):
        return shared
    filters = form.lookups(project="project", since="since", until="until")
    return [*sections_for(Search(form.user, form.query, IN_A_SECTION, **filters)), *shared]
