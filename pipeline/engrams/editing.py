"""Write, edit, mark, approve and delete engrams."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.actions import members
from conversations.errors import Refusal
from conversations.models import Project
from conversations.transactions import writing_for
from pipeline.engrams import storing
from pipeline.engrams.content import Content
from pipeline.engrams.models import Engram, Revision


def create(
    owner: User, project: Project, content: Content, origin: str = Engram.Origin.WRITTEN
) -> Engram:
    """It is private."""
    name = owner.get_username()
    engram = Engram(owner=owner, project=project, origin=origin, author=name)
    engram.basis = "" if origin == Engram.Origin.WRITTEN else content.digest
    with writing_for(owner.pk):
        storing.revise(engram, name, content)
    return engram


def may_edit(user: User, engram: Engram) -> bool:
    if engram.erased or engram.owner_id == user.pk:
        return not engram.erased
    return engram.is_shared and engram.approved and members.may_edit(user, engram.project)


def edit(user: User, engram: Engram, content: Content, after: str = "") -> None:
    """`after` is the version that the person was looking at. An edit settles a conflict."""
    # Its owner may start from a private version. Anyone else could test a guess this way.
    if engram.is_shared and engram.owner_id == user.pk:
        content = storing.redacted(content, storing.secrets_behind(engram))
    with storing.changing(engram):
        _check_editor(user, engram)
        if after and after != engram.version:
            raise Refusal(
                "Someone changed this engram while you were editing it. Look at that first."
            )
        if content.tidy() != engram.content or engram.has_conflict:
            storing.revise(engram, user.get_username(), content)


def mark_outdated(user: User, engram: Engram, outdated: bool = True) -> None:
    with storing.changing(engram):
        _check_editor(user, engram)
        if engram.outdated != outdated:
            storing.revise(engram, user.get_username(), outdated=outdated)


def approve(user: User, engram: Engram) -> None:
    """Let agents see one that came from outside."""
    with storing.changing(engram):
        check_owner(user, engram, "approve")
        if not engram.approved:
            engram.approved = True
            storing.save(engram)


def delete(user: User, engram: Engram) -> None:
    with storing.changing(engram):
        check_owner(user, engram, "delete")
        if engram.is_shared:
            raise Refusal("That engram is shared. Retract it first.")
        storing.erase(engram)


def history(user: User, engram: Engram) -> QuerySet[Revision]:
    revisions = engram.revisions.all()
    return revisions if engram.owner_id == user.pk else revisions.filter(shared=True)


def check_owner(user: User, engram: Engram, verb: str) -> None:
    if engram.erased:
        raise Refusal("That engram has been deleted.")
    if engram.owner_id != user.pk:
        raise Refusal(f"Only its owner can {verb} an engram.")


def _check_editor(user: User, engram: Engram) -> None:
    if not may_edit(user, engram):
        raise Refusal("Only its owner, or an editor of its project, can change an engram.")
