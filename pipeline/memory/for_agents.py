"""Choose the facts that an agent is given for a project: the owner's, and the team's."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from conversations.models import Project
from pipeline.distil.match_facts import Statement, Worded, find_duplicate, rivals
from pipeline.distil.render import Remembered
from pipeline.distil.replace_facts import State
from pipeline.engrams import content
from pipeline.engrams.models import Engram
from pipeline.harvest.notes import NoteKind
from pipeline.harvest.terms import is_only_secret
from pipeline.models import Fact

_KINDS_BY_PRIORITY = [NoteKind.RULE, NoteKind.COMMAND, NoteKind.DECISION, NoteKind.SOLVED]
TEAM = "Shared by the team"


def current_facts(owner: User) -> QuerySet[Fact]:
    facts = Fact.objects.current().with_sources().filter(waterfall__owner=owner)
    return facts.select_related("waterfall__project")


def team_facts(owner: User, project: Project) -> QuerySet[Engram]:
    """Return the facts that others shared, or that came from another installation."""
    facts = Engram.objects.for_agents(owner).filter(project=project, kind=content.EngramKind.FACT)
    return facts.exclude(owner=owner, origin=Engram.Origin.ARCHIVED)


def remembered(owner: User, project: Project) -> list[Remembered]:
    """Return the facts to give to the owner's agents, most important first.

    A teammate's fact is left out if it repeats or contradicts one of the owner's, or if a later
    one of the team contradicts it.
    """
    mine = Q(waterfall__owner=owner, waterfall__project=project)
    facts = sorted(current_facts(owner).filter(mine).exclude(engram__outdated=True), key=_priority)
    judged = list(Fact.objects.filter(mine).exclude(state__in=[State.WAITING, State.WITHDRAWN]))
    shared: list[Remembered] = []
    given: list[Worded] = [*facts]
    for engram in team_facts(owner, project).order_by("-created_at", "-id"):
        said = Statement(engram.text)
        if not find_duplicate(said, judged) and not rivals(said, given):
            day = engram.created_at.date()
            shared.append(Remembered(engram.text, TEAM, day, f"engram {engram.pk}"))
            given.append(said)
    own = [Remembered(f.text, f.subject, f.said_at.date(), _origin(f)) for f in facts]
    return [each for each in own + shared if not is_only_secret(each.text)]


def _priority(fact: Fact) -> tuple[bool, bool, int, int, float]:
    """Return a sort key: pinned first and unconfirmed last, then by kind, chats and date."""
    chats = len({source.saying.chat for source in fact.sources})
    return (
        not fact.pinned,
        fact.unconfirmed,
        _KINDS_BY_PRIORITY.index(NoteKind(fact.kind)),
        -chats,
        -fact.said_at.timestamp(),
    )


def _origin(fact: Fact) -> str:
    if fact.unconfirmed:
        return "added by an agent, not confirmed by the person"
    if not fact.sources:
        return "from the person"
    others = len(fact.sources) - 1
    more = f" and {others} more" if others else ""
    return f"message {fact.sources[-1].message_id}{more}"
