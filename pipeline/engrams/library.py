"""Present engrams to one person: cards, list order, visits and search results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from conversations.index.snippets import Snippet
from conversations.projects.members import projects_of
from conversations.search.sections import Result, ResultGroup, Search
from pipeline.engrams import search as searching
from pipeline.engrams.content import Content, without_tag
from pipeline.engrams.models import Engram, EngramQuerySet, Visibility, Visit

# Pages opened with shorter pauses than this are one visit.
_VISIT_GAP = timedelta(minutes=30)
# A visit is saved at most this often, so that typing a search does not wait for the write lock.
_SAVE_INTERVAL = timedelta(seconds=30)
_WIDTH = 340
_LINE_MARKUP = re.compile(r"^(?:#{1,6} +|> ?|-{3,}$)", re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(https?://[^\s()]{1,500}\)")
_PRIVATE_FACT = Q(origin=Engram.Origin.ARCHIVED, visibility=Visibility.PRIVATE)


@dataclass(frozen=True, slots=True)
class Card:
    """An engram with what this person may know about it, ready for a page or for JSON."""

    engram: Engram
    content: Content
    is_mine: bool
    # Empty for someone outside the project, who must not learn its name.
    project: str
    is_approved: bool
    is_rejected: bool
    query: str = ""
    is_new: bool = False

    @property
    def marks(self) -> list[str]:
        """The reasons, if any, why the person's agents do not get this engram."""
        marks = {
            "Not approved": not (self.is_approved or self.is_rejected),
            "Rejected": self.is_rejected,
            "Outdated": self.engram.outdated,
            "Withdrawn": self.engram.withdrawn,
        }
        return [mark for mark, applies in marks.items() if applies]

    @property
    def problem(self) -> Snippet:
        return searching.excerpt(
            as_prose(self.content.problem or self.content.error), self.query, _WIDTH
        )

    @property
    def solution(self) -> Snippet:
        text = as_prose(self.content.solution, self.content.title)
        return searching.excerpt(text, self.query, _WIDTH)

    def as_json(self) -> dict[str, Any]:
        engram = self.engram
        return {
            "id": engram.pk,
            "title": engram.title,
            "text": engram.text,
            **self.content.as_json(),
            "uid": str(engram.uid),
            "project": self.project,
            "author": engram.author,
            "byline": engram.byline,
            "visibility": engram.visibility,
            "approved": self.is_approved,
            "outdated": engram.outdated,
            "withdrawn": engram.withdrawn,
            "marks": self.marks,
        }


def cards(
    user: User, engrams: Sequence[Engram], query: str = "", since: datetime | None = None
) -> list[Card]:
    if not engrams:
        return []
    names = dict(projects_of(user).values_list("id", "name"))
    rows = Engram.objects.filter(pk__in=[engram.pk for engram in engrams])
    approved = set(rows.approved_for(user).values_list("id", flat=True))
    rejected = set(rows.rejected_for(user).values_list("id", flat=True))

    def project_name(engram: Engram) -> str:
        if engram.owner_id == user.pk:
            return engram.project.name
        return names.get(engram.project_id, "")

    return [
        Card(
            engram=engram,
            content=engram.content,
            is_mine=engram.is_by(user),
            project=project_name(engram),
            is_approved=engram.pk in approved,
            is_rejected=engram.pk in rejected,
            query=query,
            is_new=since is not None and engram.changed_at > since,
        )
        for engram in engrams
    ]


def listed(engrams: EngramQuerySet) -> "QuerySet[Engram, int]":
    """Return ids, newest first. Private facts come last, or their number would bury the rest."""
    ordered = engrams.alias(is_private_fact=_PRIVATE_FACT).order_by(
        "is_private_fact", "-changed_at", "-id"
    )
    return ordered.values_list("id", flat=True)


def note_visit(user: User) -> datetime | None:
    """Record that the person opened the library, and return when their previous visit ended."""
    now = timezone.now()
    visit, _ = Visit.objects.get_or_create(user=user, defaults={"at": now})
    if now - visit.at > _VISIT_GAP:
        visit.before = visit.at
    if now - visit.at > _SAVE_INTERVAL:
        visit.at = now
        visit.save()
    return visit.before


def search_section(search: Search) -> ResultGroup:
    """Return the Engrams section of the Search page."""
    given = {
        "project": search.project,
        "created_at__date__gte": search.since,
        "created_at__date__lte": search.until,
    }
    filters = {lookup: value for lookup, value in given.items() if value}
    engrams = Engram.objects.visible_to(search.user).filter(**filters)
    # Memory has a section of its own.
    in_memory = Q(origin=Engram.Origin.ARCHIVED, owner=search.user, withdrawn=False)
    ids = searching.search(engrams.exclude(_PRIVATE_FACT | in_memory), search.text)
    results = [
        Result(
            card.engram.title,
            card.engram.get_absolute_url(),
            searching.excerpt(as_prose(card.engram.text, card.engram.title), search.text),
            list(filter(None, [card.engram.byline, card.project, *card.marks])),
            card.engram.created_at,
        )
        for card in cards(search.user, searching.in_order(ids[: search.limit]))
    ]
    asked = {"q": search.text}
    if search.project:
        asked["project"] = str(search.project.pk)
    more = f"{reverse('engrams')}?{urlencode(asked)}" if len(ids) > search.limit else ""
    return ResultGroup("Engrams", results, more)


def as_prose(text: str, title: str = "") -> str:
    """Strip Markdown and a repeated title, for an excerpt that is shown on one line."""
    first, _, rest = text.lstrip().partition("\n")
    if first.startswith("#") and first.strip("# \r") == title:
        text = rest
    return _LINK.sub(r"\1", _LINE_MARKUP.sub("", without_tag(text))).strip()
