"""The pages of the engram library, and the actions behind their buttons."""

from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from conversations.display.markup import render_markdown
from conversations.display.typed import render_typed
from conversations.errors import Refusal
from conversations.formats.files import printable
from conversations.models import Conversation, Span
from conversations.projects import members
from conversations.projects.members import projects_of
from conversations.projects.projects import DEFAULT, project_named
from conversations.redaction import Choices
from conversations.views.access import Request, number
from conversations.views.conversation import attachment
from conversations.views.once import once
from conversations.views.spans import attempt, go_back
from pipeline.engrams import approvals, edit, forge, library, search, share
from pipeline.engrams.cartridges import ENDING, export_cartridge, file_name, import_cartridge
from pipeline.engrams.chats import chats_with_error
from pipeline.engrams.content import Content, EngramKind, storable, without_tag
from pipeline.engrams.forms import EngramForm, LibraryFilter
from pipeline.engrams.incoming import ArrivalStatus
from pipeline.engrams.models import Engram, EngramQuerySet, Visibility
from pipeline.engrams.previews import EngramDraft, Preview

PAGE_SIZE = 25
_REVIEW_SIZE = 200
# A page forges this many conversations itself, and leaves the rest to the worker.
_FORGED_AT_ONCE = 3
_MOST_REVISIONS = 30
_MOST_TICKED = 1000

page_with_form = require_http_methods(["GET", "HEAD", "POST"])


@require_safe
def library_page(request: Request) -> HttpResponse:
    forge.catch_up(request.user, _FORGED_AT_ONCE)
    form = LibraryFilter(request.user, request.GET)
    since = library.note_visit(request.user)
    is_new = Q(changed_at__gt=since) if since else Q(pk=None)
    found = form.engrams(is_new)
    ids = search.search(found, form.query) if form.query else library.listed(found)
    is_review = request.GET.get("show") == "waiting"
    page_size = _REVIEW_SIZE if is_review else PAGE_SIZE
    page = Paginator(ids, page_size).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "cards": library.cards(request.user, search.in_order(list(page)), form.query, since),
        "new": form.visible.filter(is_new).count(),
        "is_review": is_review,
        "waiting": form.waiting.count(),
        "projects": projects_of(request.user),
    }
    if form.shows_only_fixes:
        others = form.visible.filter(**form.lookups(project="project"))
        context["others"] = others.exclude(kind=EngramKind.FIX).count()
    elif form.query and not ids:
        own = Conversation.objects.filter(owner=request.user, **form.lookups(project="project"))
        context["mentions"] = chats_with_error(own, form.query)
    return render(request, "engrams/library.html", context)


@require_safe
def engram_page(request: Request, id: int) -> HttpResponse:
    user = request.user
    shown = _visible_engram(request, id)
    card, *alike = library.cards(user, [shown, *search.near_duplicates(user, shown)])
    history = edit.history(user, shown)
    context = {
        "card": card,
        "engram": shown,
        "problem": render_typed(card.content.problem),
        "solution": render_markdown(without_tag(card.content.solution)),
        "may_edit": edit.may_edit(user, shown),
        "may_remove": edit.may_remove(user, shown),
        "projects": projects_of(user),
        "readers": share.readers(user, shown.project, shown.visibility) if card.is_mine else "",
        "history": history[:_MOST_REVISIONS],
        "versions": history.count(),
        "rivals": history.filter(is_latest=True).exclude(version=shown.version),
        "alike": [
            (other, not other.marks and edit.merge_order(user, shown, other.engram))
            for other in alike
        ],
        "source": Span.objects.filter(forging__engram=shown, conversation__owner=user).first(),
    }
    return render(request, "engrams/engram.html", context)


@require_safe
def download_markdown(request: Request, id: int) -> HttpResponse:
    shown = _visible_engram(request, id)
    name = f"{file_name(shown).removesuffix(ENDING)}.md"
    return attachment(shown.content.as_markdown().encode(), name)


@page_with_form
@once
def write_engram(request: Request) -> HttpResponse:
    kind = EngramKind.FACT if request.GET.get("kind") == EngramKind.FACT else EngramKind.FIX
    form = EngramForm(request.POST or None, Content(kind))

    def save(content: Content) -> Engram:
        project = project_named(request.POST.get("project") or DEFAULT, request.user)
        return edit.create(request.user, project, content)

    context = {"form": form, "projects": projects_of(request.user)}
    return _saved(request, form, save) or render(request, "engrams/form.html", context)


@page_with_form
def edit_engram(request: Request, id: int) -> HttpResponse:
    """Show and save the edit form.

    `?merge=ID` merges another engram into this one. `?version=ID` starts from an earlier version.
    """
    engram = _editable_engram(request, id)
    merging = number(request.GET.get("merge"), 0)
    other = _visible_engram(request, merging) if merging else None
    version = request.GET.get("version")
    earlier = (r for r in edit.history(request.user, engram) if r.version == version)
    draft = next(earlier, engram).content if version else engram.content
    if other:
        draft = edit.combined(draft, other.content)
    form = EngramForm(request.POST or None, draft, engram.version)
    context: dict[str, object] = {"form": form, "engram": engram, "other": other}

    def save(content: Content) -> Engram | None:
        new: Content | Preview = content
        if engram.is_shared:
            sources = [engram, other] if other else [engram]
            context["preview"] = new = _preview(
                request, EngramDraft(request.user, content, sources)
            )
            if not _was_seen(request, new):
                return None
        try:
            if other:
                edit.merge(request.user, engram, other, new, form.cleaned_data["after"])
            else:
                edit.edit(request.user, engram, new, form.cleaned_data["after"])
        except Refusal:
            # The person now knows of the other change, so let their next Save overwrite it.
            form.data = {**request.POST.dict(), "after": engram.version}
            raise
        return engram

    return _saved(request, form, save) or render(request, "engrams/form.html", context)


def _preview(request: Request, draft: EngramDraft) -> Preview:
    """Redact the draft with the choices in the form, if it had those fields."""
    if "hide" not in request.POST:
        return draft.preview()
    typed = storable(request.POST.get("hide", ""))
    return draft.preview(Choices.from_form(draft.values, request.POST.getlist("show"), typed))


def _was_seen(request: Request, preview: Preview) -> bool:
    """Return whether the person pressed Save on exactly this text, as typed or as previewed."""
    is_as_typed = preview.content == preview.draft
    is_previewed = preview.digest == request.POST.get("previewed")
    return "preview" not in request.POST and (is_as_typed or is_previewed)


def _saved(
    request: Request, form: EngramForm, save: Callable[[Content], Engram | None]
) -> HttpResponse | None:
    """Save a valid form and redirect. Return None if the form must be shown again."""
    if not form.is_valid():
        return None
    try:
        engram = save(form.content())
    except Refusal as refusal:
        form.add_error(None, str(refusal))
        return None
    if engram is None:
        return None
    messages.success(request, "Saved.")
    return redirect(engram)


@page_with_form
def share_engram(request: Request, id: int) -> HttpResponse:
    engram = _own_engram(request, id)
    preview = _preview(request, EngramDraft(request.user, engram.content, [engram]))
    if audience := request.POST.get("audience"):
        previewed = request.POST.get("previewed", "")
        try:
            share.share(request.user, engram, audience, previewed, preview.choices)
        except Refusal as refusal:
            messages.error(request, str(refusal))
        else:
            readers = share.readers(request.user, engram.project, audience)
            messages.success(request, f"Shared. {readers}")
            return redirect(engram)
    context = {
        "engram": engram,
        "preview": preview,
        "projects": projects_of(request.user),
        "project_readers": share.readers(request.user, engram.project, Visibility.PROJECT),
        "all_readers": share.readers(request.user, engram.project, Visibility.EVERYONE),
        "may_share": members.may_edit(request.user, engram.project),
    }
    return render(request, "engrams/share.html", context)


@require_POST
def move_engram(request: Request, id: int) -> HttpResponse:
    engram = _own_engram(request, id)
    chosen = number(request.POST.get("project"), 0)
    project = get_object_or_404(projects_of(request.user), pk=chosen)
    done = f"Moved to {project}."
    if engram.is_shared and project != engram.project:
        done += " It is private until you share it there."
    attempt(request, lambda: share.move(request.user, engram, project), done)
    return go_back(request, engram.get_absolute_url())


@require_POST
def retract_engram(request: Request, id: int) -> HttpResponse:
    engram = _removable_engram(request, id)
    is_kept = engram.owner_id == request.user.pk and not engram.lender
    done = "Retracted. Only you see it." if is_kept else "Retracted. It is no longer shared."
    attempt(request, lambda: share.retract(request.user, engram), done)
    return redirect(engram if is_kept else "engrams")


@require_POST
def mark_engram(request: Request, id: int) -> HttpResponse:
    engram = _editable_engram(request, id)
    outdated = request.POST.get("outdated") != "no"
    done = "Marked outdated. Agents no longer get it." if outdated else "No longer outdated."
    attempt(request, lambda: edit.mark_outdated(request.user, engram, outdated), done)
    return redirect(engram)


@page_with_form
def delete_engram(request: Request, id: int) -> HttpResponse:
    engram = _removable_engram(request, id)
    if request.method != "POST":
        return render(request, "engrams/delete.html", {"engram": engram})
    attempt(request, lambda: share.delete(request.user, engram), "Deleted.")
    return redirect("engrams" if engram.erased else engram)


@require_POST
def approve_or_reject(request: Request, approved: bool) -> HttpResponse:
    """Approve or reject the ticked engrams. Each `seen` value is an id and the version shown."""
    ticked = list(_ticked_engrams(request))
    pairs = (text.partition(" ") for text in request.POST.getlist("seen"))
    seen = {number(id, 0): version for id, _, version in pairs}
    judged = approvals.judge(request.user, ticked, approved, seen)
    if judged and approved:
        messages.success(request, f"Approved {len(judged)}. Your agents can now have them.")
    elif judged:
        messages.success(request, f"Rejected {len(judged)}. Your agents do not get them.")
    if changed := len(ticked) - len(judged):
        messages.error(request, f"{changed} changed after you opened the page. Read them again.")
    elif not ticked:
        messages.error(request, f"Tick the engrams to {'approve' if approved else 'reject'}.")
    return go_back(request, reverse("engrams"))


@require_safe
def download_engram(request: Request, id: int) -> HttpResponse:
    engram = _visible_engram(request, id)
    return attachment(export_cartridge([engram]), file_name(engram))


@require_POST
def download_ticked(request: Request) -> HttpResponse:
    try:
        engrams = list(_ticked_engrams(request))
        if not engrams:
            raise Refusal("Tick the engrams to download.")
        return attachment(export_cartridge(engrams), f"engrams{ENDING}")
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("engrams")


@require_POST
def upload_cartridge(request: Request) -> HttpResponse:
    files = request.FILES.getlist("files")
    project = request.POST.get("project", "")
    asked = {} if files else {"into": project}
    if not files:
        messages.error(request, f"Choose a {ENDING} file.")
    for file in files:
        name = file.name or ""
        try:
            arrivals = import_cartridge(request.user, name, file, project)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            asked["into"] = project
            continue
        new = sum(arrival.status is not ArrivalStatus.UNCHANGED for arrival in arrivals)
        messages.success(request, f"{printable(name)}: {new} new, {len(arrivals) - new} known.")
        if new:
            asked["show"] = "waiting"
    return redirect(reverse("engrams", query=asked))


def _visible_engram(request: Request, id: int) -> Engram:
    """Load an engram. One that the person may not see gives 404, as if it did not exist."""
    visible = Engram.objects.visible_to(request.user).select_related("project")
    return get_object_or_404(visible, pk=id)


def _editable_engram(request: Request, id: int) -> Engram:
    engram = _visible_engram(request, id)
    if not edit.may_edit(request.user, engram):
        raise PermissionDenied
    return engram


def _removable_engram(request: Request, id: int) -> Engram:
    engram = _visible_engram(request, id)
    if not edit.may_remove(request.user, engram):
        raise PermissionDenied
    return engram


def _own_engram(request: Request, id: int) -> Engram:
    engram = _visible_engram(request, id)
    if not engram.is_by(request.user):
        raise PermissionDenied
    return engram


def _ticked_engrams(request: Request) -> EngramQuerySet:
    ids = [number(text, 0) for text in request.POST.getlist("engram")[:_MOST_TICKED]]
    return Engram.objects.visible_to(request.user).filter(pk__in=ids)
