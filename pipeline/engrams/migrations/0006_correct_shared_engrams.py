"""Correct what 0.1.0 stored: unasked approvals, secrets that it missed, and former members."""

from hashlib import sha256
from typing import Any
from uuid import uuid4

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations

from conversations.errors import Refusal
from conversations.redaction import secrets_in
from conversations.text import shortened
from pipeline.engrams.content import LONGEST_TEXT, Content
from pipeline.engrams.index_terms import clues_of, weights_of
from pipeline.engrams.records import as_name
from pipeline.engrams.store import redacted


def correct(apps: Apps, schema_editor: object) -> None:
    engrams = apps.get_model("engrams", "Engram").objects.filter(erased=False)
    engrams.filter(origin="imported", epoch=0).update(via="cartridge")
    for engram in list(engrams.filter(epoch__gt=0)):
        _find_writer(apps, engram)
        if engram.visibility != "private":
            _hand_over(apps, engram)
            _redact_again(apps, engram)
        engram.save()


def _find_writer(apps: Apps, engram: Any) -> None:
    """Leave the current wording approved only by the account that is known to have written it."""
    history = list(engram.revisions.order_by("id"))
    wording = next((each for each in history if each.body == engram.body), history[-1])
    is_first = wording.editor == history[0].editor
    is_private = engram.visibility == "private"
    if engram.origin == "imported" and not engram.lender:
        engram.author = as_name(engram.owner.username)
    accounts = apps.get_model(settings.AUTH_USER_MODEL).objects.all()
    writers = [user for user in accounts if as_name(user.username) == wording.editor]
    if is_first and engram.origin in ("forged", "written", "archived"):
        writers = [engram.owner]  # perhaps under an earlier name
    elif wording.editor != engram.author:
        engram.editor = wording.editor

    # A remote could change it under any name, but only after it was first shared.
    first_shared = next((revision for revision in history if revision.shared), wording)
    is_as_shared = engram.epoch <= 2 and first_shared.body == engram.body
    remotes = apps.get_model("exchange", "Remote").objects.all()
    in_projects_remote = remotes.filter(project=engram.project_id).exists()
    in_other_remote = engram.reached == "everyone" and remotes.filter(project=None).exists()
    in_remote = in_projects_remote or in_other_remote

    engram.vouched = False
    if engram.lender == "git" or wording.editor == "git" or (in_remote and not is_as_shared):
        engram.via = "project git" if in_projects_remote else "git"
    elif engram.lender or len(writers) != 1:
        engram.via = "server"
        engram.vouched = engram.kind != "fact" and engram.visibility == "project"
    else:
        owners = engram.project.memberships.filter(role="owner", user=writers[0])
        for_project = owners.exists() and not is_private
        engram.verdicts.create(user=writers[0], approved=True, for_project=for_project)


def _hand_over(apps: Apps, engram: Any) -> None:
    """Give it to an owner of its project if its owner has left. See `former_members.py`."""
    members = engram.project.memberships.order_by("-user__is_active", "id")
    heir = members.filter(role="owner").first()
    if heir is None or members.filter(user=engram.owner_id).exists():
        return
    private = type(engram).objects.get(pk=engram.pk)
    same = type(engram).objects.filter(owner=heir.user_id, uid=engram.uid)
    same.update(uid=uuid4(), former_uid=engram.uid)
    engram.owner_id, engram.basis = heir.user_id, ""
    if engram.lender:
        return
    engram.origin = "kept"
    engram.save()

    # The copy gets its author's last wording, as later edits were not for them to read.
    history = list(engram.revisions.order_by("id"))
    names = (history[0].editor, engram.author)
    own = [revision for revision in history if revision.editor in names][-1]
    private.pk, private.epoch, private.version = None, 0, own.version
    private.visibility = private.reached = "private"
    private.via, private.editor, private.vouched = "", "", True
    private.outdated, private.withdrawn, private.has_conflict = own.outdated, own.withdrawn, False
    private.save()
    _set_content(apps, private, Content.from_json(own.body))
    private.save()
    engram.revisions.filter(pk__lt=own.pk, is_latest=False).update(engram=private, shared=False)
    own.pk, own.engram, own.shared, own.is_latest = None, private, False, True
    own.save()
    engram.revisions.filter(is_latest=False).delete()
    engram.forgings.update(engram=private)
    apps.get_model("pipeline", "Fact").objects.filter(engram=engram).update(engram=private)


def _redact_again(apps: Apps, engram: Any) -> None:
    """Replace each latest version that holds a secret by a later one, which travels as any edit.

    Its id comes from its text, so installations that upgrade one after another agree on it.
    """
    history = list(engram.revisions.all())
    known = secrets_in(piece for each in history for piece in Content.from_json(each.body).pieces)
    for revision in history:
        if not revision.is_latest:
            continue
        content = Content.from_json(revision.body)
        try:
            content = redacted(content, known)
        except Refusal:  # the marks are longer than what they hide, and it is over the limit
            content = redacted(
                content.mapped(lambda text: shortened(text, LONGEST_TEXT // 2)), known
            )
        if content.as_json() == revision.body:
            continue
        engram.revisions.filter(pk=revision.pk).update(is_latest=False, shared=False)
        old = revision.version
        revision.version = sha256(f"{old} {content.digest}".encode()).hexdigest()[:16]
        revision.pk, revision.body = None, content.as_json()
        revision.ancestors = sorted([*revision.ancestors, old])
        revision.save()
        if engram.version == old:
            engram.version = revision.version
            _set_content(apps, engram, content)
    if engram.origin == "kept" or (engram.lender and engram.origin == "received"):
        engram.revisions.filter(is_latest=False).delete()


def _set_content(apps: Apps, engram: Any, content: Content) -> None:
    term, tag = apps.get_model("engrams", "Term"), apps.get_model("engrams", "Tag")
    weights = weights_of(content)
    engram.body, engram.kind = content.as_json(), content.kind
    engram.title, engram.text = content.title, content.text
    engram.length, engram.clues = sum(weights.values()), "\n".join(clues_of(content))
    for model in (term, tag):
        model.objects.filter(engram=engram).delete()
    term.objects.bulk_create(term(engram=engram, text=t, weight=w) for t, w in weights.items())
    tag.objects.bulk_create(tag(engram=engram, name=name) for name in content.tags)


class Migration(migrations.Migration):
    dependencies = [
        ("engrams", "0005_verdicts_and_choices"),
        ("conversations", "0001_squashed_0013"),
        ("exchange", "0001_initial"),
        ("pipeline", "0001_squashed_0002"),
    ]

    operations = [migrations.RunPython(correct, migrations.RunPython.noop)]
