"""The Conversation page, and the pieces that it loads as you go."""

from typing import Any
from zlib import crc32

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe
from django_htmx.http import trigger_client_event

from conversations.display.context_map import context_map
from conversations.display.figures import figures_of
from conversations.display.prompts import Part, outline_lines, outline_parts
from conversations.display.rows import rows_of
from conversations.display.window import MOST_MESSAGES, Marks, marks_of, window_of
from conversations.export.export import Form, export
from conversations.export.originals import original_files
from conversations.models import Conversation
from conversations.projects.projects import projects_of
from conversations.sharing.share import shared_with
from conversations.storage.messages import live_rows, load
from conversations.storage.rewinds import rewound_before
from conversations.storage.secrets import filter_of
from conversations.transcript import Message, Passage
from conversations.views.access import Request, number, own_conversation, own_message
from conversations.watcher.open_pages import attend

END = 2**31 - 1
# A jump to a message also shows this many messages before it.
_LEAD = 4
_MOST_NOTICES = 3


@require_safe
def conversation(request: Request, id: int) -> HttpResponse:
    if shared_with(request.user).filter(pk=id).exists():  # a teammate opened the owner's link
        return redirect("shared_conversation", id)
    shown = own_conversation(request, id)
    marks, as_agent = marks_of(shown), request.GET.get("view") == "agent"
    target = live_rows(shown).filter(pk=number(request.GET.get("at"), 0)).first()
    start = number(request.GET.get("start"), 0)
    at = (target and target.position) or 0
    if at:
        start = at - _LEAD if at > MOST_MESSAGES // 4 else 0
    window = window_of(shown, marks, start, END, as_agent=as_agent, backwards=False, through=at)
    context = overview(shown, marks) | {
        "window": window,
        "as_agent": as_agent,
        "target": target and target.pk,
        "earlier": window.start > (shown.context_start if as_agent else 0),
        "is_last": True,
        "original_count": len(original_files(shown)),
        "projects": projects_of(request.user),
        "prompt_parts": outline_parts(shown, shown.context_start if as_agent else 0),
        "subagents": shown.subagents.order_by("active_at"),
    }
    return render(request, "conversations/conversation.html", context)


def overview(shown: Conversation, marks: Marks) -> dict[str, Any]:
    """Build the template context for the parts of the page around the transcript."""
    states = [(s.pk, s.status, s.withdrawn, s.marker, s.tokens, s.positions) for s in marks.spans]
    automatic = [cut for cut in marks.cuts if cut.automatic and cut.span.in_context]
    return {
        "conversation": shown,
        "figures": figures_of(marks),
        "automatic": automatic[::-1][:_MOST_NOTICES],
        "spans": [span for span in marks.spans if span.state != span.State.DISMISSED],
        "map": context_map(marks),
        "marks": crc32(repr((states, shown.context_start)).encode()),
        "tip": live_rows(shown).values_list("id", flat=True).last(),
    }


@require_safe
def window(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    if "rewound" in request.GET:
        return _rewound(request, shown)
    as_agent, high = request.GET.get("view") == "agent", number(request.GET.get("stop"), END)
    found = window_of(
        shown,
        marks_of(shown),
        number(request.GET.get("start"), 0),
        high,
        as_agent=as_agent,
        backwards="backwards" in request.GET,
    )
    context = {"conversation": shown, "window": found, "as_agent": as_agent, "is_last": high == END}
    return render(request, "conversations/_window.html", context)


def _rewound(request: Request, shown: Conversation) -> HttpResponse:
    """Show a page of the messages that left the live branch at one position."""
    messages = rewound_before(shown, number(request.GET["rewound"], 0))
    page = Paginator(messages, MOST_MESSAGES).get_page(request.GET.get("page"))
    context = {"page": page, "rows": rows_of(map(Passage, load(page)), shown.folder)}
    return render(request, "conversations/_rewound.html", context)


@require_safe
def prompts(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    part = Part(number(request.GET.get("start"), 0), number(request.GET.get("stop"), 0) or None)
    lines, rest = outline_lines(shown, part)
    context = {"conversation": shown, "part": part, "lines": lines, "rest": rest}
    return render(request, "conversations/_prompts.html", context)


@require_safe
def changes(request: Request, id: int) -> HttpResponse:
    """Answer an open page's poll with a new overview and the positions to fetch again.

    Answer 204 if nothing has changed.
    """
    shown = own_conversation(request, id)
    attend(shown.pk)
    if shown.revision == number(request.GET.get("revision"), 0):
        return HttpResponse(status=204)
    context = overview(shown, marks_of(shown))
    count, tip = number(request.GET.get("count"), 0), number(request.GET.get("tip"), 0)
    same_marks = context["marks"] == number(request.GET.get("marks"), 0)
    only_grew = same_marks and live_rows(shown).filter(pk=tip, position=count - 1).exists()
    response = render(request, "conversations/_changed.html", context)
    return announce(response, count if only_grew else 0, END)


def announce(response: HttpResponse, first: int, last: int) -> HttpResponse:
    """Tell the page to reload whatever it shows between these positions."""
    return trigger_client_event(response, "transcript-changed", {"first": first, "last": last})


@require_safe
def block(request: Request, id: int, index: int) -> HttpResponse:
    (message,) = load([own_message(request, id)])
    return block_response(request, message, index)


def block_response(request: Request, message: Message, index: int) -> HttpResponse:
    if index >= len(message.blocks):
        raise Http404
    text = message.blocks[index].words
    if request.htmx:
        return render(request, "conversations/_block.html", {"text": text})
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


@require_safe
def download(request: Request, id: int, form: str) -> HttpResponse:
    shown = own_conversation(request, id)
    if form not in list(Form):
        raise Http404
    exported = export(shown, Form(form))
    title = filter_of(shown).label(shown.title)
    name = f"{slugify(title)[:60] or 'conversation'}-{form}{exported.suffix}"
    return attachment(b"".join(exported.parts), name)


def attachment(content: bytes, name: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=name)
    headers = {"Content-Disposition": disposition}
    return HttpResponse(content, content_type="application/octet-stream", headers=headers)
