"""Create, edit and merge engrams, and mark them as outdated."""

from dataclasses import replace

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.errors import Refusal
from conversations.models import Project
from conversations.projects import members
from conversations.runtime.transactions import writing_for
from conversations.text import one_line
from pipeline.engrams import approvals, store
from pipeline.engrams.content import Content
from pipeline.engrams.models import GIT, Engram, Revision, Visibility
from pipeline.engrams.previews import EngramDraft, Preview, publish


def create(
    owner: User, project: Project, content: Content, origin: str = Engram.Origin.WRITTEN
) -> Engram:
    """Create a private engram."""
    name = owner.get_username()
    engram = Engram(owner=owner, project=project, origin=origin, author=name, vouched=True)
    engram.basis = "" if origin == Engram.Origin.WRITTEN else content.digest
    with writing_for(owner.pk):
        store.revise(engram, name, content)
    return engram


def may_edit(user: User, engram: Engram) -> bool:
    """Return whether the person may change the engram.

    An edit of a shared engram is published under its project's name, so even its author must be an
    owner or editor there.
    """
    if engram.is_shared:
        return members.may_edit(user, engram.project)
    return engram.owner_id == user.pk and not engram.erased


def may_remove(user: User, engram: Engram) -> bool:
    """Return whether the person may retract or delete it, as its author or a project owner."""
    if engram.is_by(user):
        return True
    # For an engram pulled from a server, only that server knows who owns the project.
    is_managed_here = engram.is_shared and engram.lender in ("", GIT)
    return is_managed_here and members.role_of(user, engram.project) == members.Role.OWNER


def edit(user: User, engram: Engram, new: Content | Preview, after: str = "") -> None:
    """Save a new text, which also settles a conflict.

    For a shared engram, give the preview that the person saw. `after` is the version that they
    started from.
    """
    if engram.is_shared and isinstance(new, Content):
        new = EngramDraft(user, new, [engram]).preview()
    with store.changing(engram):
        _check_editor(user, engram)
        if after and after != engram.version:
            raise Refusal(
                "Someone changed this engram while you were editing it. Look at that first."
            )
        content = new.tidy() if isinstance(new, Content) else new.content
        if content == engram.content and not engram.has_conflict:
            return
        if isinstance(new, Preview):
            publish(user, engram, new)
        else:
            store.revise(engram, user.get_username(), content)
        approvals.record_wording(engram, writer=user)


def mark_outdated(user: User, engram: Engram, outdated: bool = True) -> None:
    with store.changing(engram):
        _check_editor(user, engram)
        if engram.outdated != outdated:
            store.revise(engram, user.get_username(), outdated=outdated)


def history(user: User, engram: Engram) -> QuerySet[Revision]:
    """Return the versions that the person may see.

    The author sees all of them. Others see the current one, and any in conflict with it.
    """
    revisions = engram.revisions.all()
    return revisions if engram.is_by(user) else revisions.filter(is_latest=True)


def check_owner(user: User, engram: Engram, verb: str) -> None:
    if engram.erased:
        raise Refusal("That engram has been deleted.")
    if engram.owner_id != user.pk:
        raise Refusal(f"Only its owner can {verb} an engram.")


def _check_editor(user: User, engram: Engram) -> None:
    if not may_edit(user, engram):
        raise Refusal("Only an owner or editor of its project can change a shared engram.")


def merge(user: User, kept: Engram, other: Engram, new: Content | Preview, after: str = "") -> None:
    """Save `new` as the text of `kept`, and mark `other` as outdated.

    Nothing is deleted, so a merge can be undone.
    """
    if not _may_merge(user, kept, other):
        raise Refusal(
            "Merging takes two approved engrams that you can edit, and keeps the shared one."
        )
    if kept.is_shared and isinstance(new, Content):
        new = EngramDraft(user, new, [kept, other]).preview()
    with writing_for(kept.owner_id, other.owner_id):
        edit(user, kept, new, after)
        mark_outdated(user, other)


def merge_order(user: User, one: Engram, other: Engram) -> tuple[Engram, Engram] | None:
    """Return the two engrams with the one to keep first, or None if they cannot be merged."""
    orders = ((one, other), (other, one))
    return next((order for order in orders if _may_merge(user, *order)), None)


def _may_merge(user: User, kept: Engram, other: Engram) -> bool:
    """Return whether the person may edit both, and all who see `other` can also see `kept`."""
    has_same_readers = (kept.visibility, kept.project_id) == (other.visibility, other.project_id)
    reaches = has_same_readers or not other.is_shared or kept.visibility == Visibility.EVERYONE
    can_edit_both = all(
        each.is_approved_for(user) and may_edit(user, each) for each in (kept, other)
    )
    return reaches and can_edit_both and kept != other


def combined(kept: Content, other: Content) -> Content:
    """Return a draft of the merged content for a person to edit: `kept`, plus what is new."""
    return replace(
        kept,
        problem=_both(kept.problem, other.problem),
        solution=_both(kept.solution, other.solution),
        error=_both(kept.error, other.error),
        check=kept.check or other.check,
        files=tuple(dict.fromkeys(kept.files + other.files)),
        tags=tuple(dict.fromkeys(kept.tags + other.tags)),
        dead_ends=tuple(dict.fromkeys(kept.dead_ends + other.dead_ends)),
    )


def _both(one: str, other: str) -> str:
    """Join two texts, or return the longer if it contains the other."""
    if one_line(other) in one_line(one):
        return one
    return other if one_line(one) in one_line(other) else f"{one}\n\n{other}"
