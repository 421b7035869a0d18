"""Share an engram in its redacted form, and take that back."""

from django.contrib.auth.models import User

from conversations.actions import members
from conversations.errors import Refusal
from pipeline.engrams import storing
from pipeline.engrams.content import Content
from pipeline.engrams.editing import check_owner
from pipeline.engrams.models import Engram, Visibility


def preview(engram: Engram) -> Content:
    return storing.redacted(engram.content)


def share(user: User, engram: Engram, audience: str, previewed: str) -> None:
    """`previewed` is the digest of the preview that the person saw."""
    if audience not in (Visibility.PROJECT, Visibility.EVERYONE):
        raise Refusal("An engram is shared with its project, or with everyone.")
    with storing.changing(engram):
        check_owner(user, engram, "share")
        if not engram.approved:
            raise Refusal("That engram came from outside. Approve it first.")
        if audience == Visibility.PROJECT and not members.may_edit(user, engram.project):
            raise Refusal(f"Only an owner or editor of {engram.project} can share with it.")
        if preview(engram).digest != previewed:
            raise Refusal("That engram has changed since its preview. Look at it again.")
        if engram.visibility != audience:
            engram.epoch += not engram.is_shared
            open_to(engram, audience)
            storing.revise(engram, user.get_username())


def retract(user: User, engram: Engram) -> None:
    """It is its owner's alone again, here and wherever the retraction travels."""
    with storing.changing(engram):
        check_owner(user, engram, "retract")
        if engram.is_shared:
            engram.epoch += 1
            open_to(engram, Visibility.PRIVATE)
            storing.save(engram)


def open_to(engram: Engram, audience: str) -> None:
    """The new audience sees none of the history so far, as that was not in any preview."""
    engram.visibility = audience
    engram.reached = max(engram.reached, audience, key=Visibility.values.index)
    if engram.pk:
        engram.revisions.update(shared=False)
