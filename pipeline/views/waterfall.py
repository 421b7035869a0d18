"""The Waterfall page, each stage's output, and single items."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from conversations.views.access import Request, number
from pipeline.distil.deltas import Line
from pipeline.harvest.notes import NoteKind
from pipeline.models import Commit, Item, Stage, Waterfall
from pipeline.views.access import chosen_waterfall, own_item, own_waterfall, page_of
from pipeline.waterfall.config import config_of
from pipeline.waterfall.flow import Learned, archived_commits, changes_in, flow_of, last_learned
from pipeline.waterfall.provenance import for_lists, provenance_of
from pipeline.waterfall.run import StageStatus, status_of
from pipeline.waterfall.schedules import request_run

_IN_A_COLUMN = 3
_PAGE_SIZE = 50
_COMMITS_ON_A_PAGE = 10
_STAGES = {stage.slug: stage for stage in Stage}
_JOBS = {
    Stage.HARVESTER: "Notes the rules, decisions and fixes in each chat.",
    Stage.PROPOSER: "Compares those notes with memory.",
    Stage.REFINER: "Merges repeats, and lets the later word win.",
    Stage.CONSOLIDATOR: "Groups what has lasted by subject.",
    Stage.ARCHIVIST: "Writes it to the memory that agents are given.",
}
_HEADINGS = {
    NoteKind.DECISION: "Decisions",
    NoteKind.RULE: "Rules",
    NoteKind.FORGET: "To be forgotten",
    NoteKind.SOLVED: "Problems solved",
    NoteKind.DROPPED: "Approaches dropped",
    NoteKind.COMMAND: "Commands that worked",
    NoteKind.FILE: "Files changed",
    NoteKind.REQUEST: "Requests",
}


@require_safe
def waterfall(request: Request) -> HttpResponse:
    found, context = chosen_waterfall(request)
    if found:
        config = config_of(found)
        statuses = status_of(found, config)
        learned = last_learned(found)
        context |= {
            "config": config,
            "now": timezone.now(),
            "flow": flow_of(found),
            "columns": [_column(found, each, learned.get(each.stage)) for each in statuses],
            "is_running": any(each.clock.requested for each in statuses),
        }
    return render(request, "waterfall/waterfall.html", context)


@require_POST
def run(request: Request, id: int) -> HttpResponse:
    found = own_waterfall(request, id)
    name = request.POST.get("stage", "")
    if name == "all" or name in _STAGES:
        stages = Stage if name == "all" else [_STAGES[name]]
        request_run(found, stages, without_judge="without_judge" in request.POST)
    else:
        messages.error(request, "There is no such stage.")
    return redirect(page_of("waterfall", found))


@require_safe
def output(request: Request, id: int, stage: str) -> HttpResponse:
    found = own_waterfall(request, id)
    if stage not in _STAGES:
        raise Http404
    if _STAGES[stage] is Stage.ARCHIVIST:
        return _commits(request, found)
    page = Paginator(_output(found, _STAGES[stage]), _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"waterfall": found, "stage": _STAGES[stage], "page": page}
    return render(request, "waterfall/output.html", context)


@require_safe
def item(request: Request, id: int) -> HttpResponse:
    found = own_item(request, id)
    lines: dict[NoteKind, list[Line]] = defaultdict(list)
    for line in found.report:
        lines[line.kind].append(line)
    context = {
        "item": found,
        "next_stage": Stage(found.stage + 1),
        "sections": [(heading, lines[kind]) for kind, heading in _HEADINGS.items() if lines[kind]],
        "batch": found.batch,
        "provenance": provenance_of(found),
    }
    return render(request, "waterfall/item.html", context)


def _commits(request: Request, waterfall: Waterfall) -> HttpResponse:
    """Show the Archivist's commits, or the one that the address names, with their milestones."""
    milestones = Prefetch("milestones", for_lists(Item.objects.all()))
    commits = archived_commits(waterfall).prefetch_related(milestones)
    if id := number(request.GET.get("commit"), 0):
        commits = commits.filter(pk=id)
    page = Paginator(commits, _COMMITS_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"waterfall": waterfall, "page": page, "commits": _described(page)}
    return render(request, "waterfall/commits.html", context)


def _column(waterfall: Waterfall, status: StageStatus, learned: Learned | None) -> dict[str, Any]:
    stage = status.stage
    column = {"status": status, "job": _JOBS[stage], "learned": learned}
    if stage is Stage.ARCHIVIST:
        return column | {"commits": _described(archived_commits(waterfall)[:_IN_A_COLUMN])}
    return column | {"made": _output(waterfall, stage)[:_IN_A_COLUMN]}


def _described(commits: Iterable[Commit]) -> list[tuple[Commit, str]]:
    return [(commit, changes_in(commit)) for commit in commits]


def _output(waterfall: Waterfall, stage: Stage) -> QuerySet[Item]:
    return for_lists(waterfall.items.filter(stage=stage))
