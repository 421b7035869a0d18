"""`aim judge`: let a model point at the dead ends that the cues miss."""

import sys
import time
from contextlib import ExitStack
from io import BytesIO
from typing import TYPE_CHECKING

import click

from aim_site.cli import judge_setup, lookup
from aim_site.cli.output import ProgressBar, complain, json_option, print_json, print_rows, say
from conversations.errors import Refusal
from conversations.formats.encoding import detect_encoding

if TYPE_CHECKING:
    from django.contrib.auth.models import User
    from django.db.models import QuerySet

    from conversations.models import Conversation, JudgeRun

_RUNS_SHOWN = 5
# In seconds. `aim judge run` sits out a pause up to this long, and ends at a longer one.
_LONGEST_WAIT = 60

project_option = click.option("--project", default="", help="Only this project's conversations.")


@click.group()
def judge() -> None:
    """Let a model of your choice find more dead ends."""


judge.add_command(judge_setup.on)
judge.add_command(judge_setup.off)
judge.add_command(judge_setup.budget)
judge.add_command(judge_setup.endpoint)


def _conversations(owner: "User", project: str) -> "QuerySet[Conversation]":
    from conversations.models import Conversation

    mine = Conversation.objects.filter(owner=owner)
    return mine.filter(project=lookup.project(project)) if project else mine


@judge.command()
@click.argument("id", type=int, required=False)
@project_option
@click.option("--retry", is_flag=True, help="Also send the requests that were given up.")
@json_option
def run(id: int | None, project: str, retry: bool, as_json: bool) -> None:
    """Judge one conversation, or all that wait, newest first, within the daily budget."""
    if id is not None and project:
        raise click.UsageError("Give either a conversation's id or --project.")
    owner = lookup.owner()
    from conversations.judge import budget, runs
    from conversations.judge.consent import consented, stop_runs
    from conversations.judge.status import with_figures
    from conversations.models import JudgeRun

    consented(owner)
    conversation = None if id is None else lookup.conversation(owner, id)
    if retry and not conversation:
        budget.retry(_conversations(owner, project))
    started = runs.start_run(owner, conversation, lookup.project(project) if project else None)
    stored = JudgeRun.objects.filter(pk=started.pk)
    try:
        _follow(stored)
    except KeyboardInterrupt:
        stop_runs(stored)
        raise
    ended = with_figures(stored).first()
    if ended is None:
        raise Refusal("What was being judged has been deleted.")
    row = _row(ended)
    if as_json:
        print_json(row)
    else:
        say(
            f"Conversations done: {ended.chats_done:,} of {ended.chats:,}."
            f" Answers: {row['answered']:,}. Tokens spent: {row['tokens']:,}."
        )
    given_up = list(budget.given_up(runs.scope_of(ended)))
    for request in given_up:
        complain(f"Gave up on conversation {request.conversation_id}: {request.failure}")
    if ended.state != JudgeRun.State.DONE:
        raise Refusal(ended.note or "The run was stopped.")
    if given_up:
        raise Refusal("Some requests were given up. `aim judge run --retry` sends them again.")


def _follow(stored: "QuerySet[JudgeRun]") -> None:
    """Work on the run until it ends. While the worker has it, only show its progress."""
    from django.utils import timezone

    from conversations.judge.consent import stop_runs
    from conversations.judge.steps import advance, holding
    from conversations.runtime.transactions import paced

    bar = ProgressBar("Judging")
    with bar.showing(""), ExitStack() as held:
        is_mine = False
        for run in paced(iter(stored.filter(state="running").first, None)):
            bar.report_phase(run.note or "conversations", run.chats_done, run.chats)
            wait = (run.due_at - timezone.now()).total_seconds()
            if wait > _LONGEST_WAIT:
                stop_runs(stored, run.note)
            elif not is_mine:
                held.close()
                is_mine = held.enter_context(holding(run.pk))
                time.sleep(0 if is_mine else 0.25)
            elif wait > 0:
                time.sleep(min(wait, 0.25))
            else:
                advance(run)


def _row(run: "JudgeRun") -> dict[str, object]:
    """Describe a run that has its figures."""
    figures = {name: getattr(run, name) for name in ("answered", "failed", "tokens")}
    return {
        "run": run.pk,
        "kind": run.kind,
        "state": run.state,
        "conversations": run.chats,
        "done": run.chats_done,
        **figures,
        "note": run.note,
    }


@judge.command()
@click.argument("id", metavar="[RUN]", type=int, required=False)
def stop(id: int | None) -> None:
    """Stop one run, or all of yours, also in the middle of a call. The judge stays on."""
    owner = lookup.owner()
    from conversations.judge.consent import stop_runs
    from conversations.models import JudgeRun

    runs = JudgeRun.objects.filter(owner=owner)
    if id is not None and not (runs := runs.filter(pk=id)).exists():
        raise Refusal(f"There is no run {id}. `aim judge status` lists the latest.")
    say(f"Runs stopped: {stop_runs(runs)}.")


@judge.command()
@project_option
@json_option
def status(project: str, as_json: bool) -> None:
    """Show whether the judge is on, what waits, and what was spent."""
    owner = lookup.owner()
    from conversations.judge import budget
    from conversations.judge.status import backlog_of, spent_in_all, standing_of, with_figures
    from conversations.models import JudgeRun

    mine, standing = _conversations(owner, project), standing_of(owner)
    consent, recipient = standing.consent, standing.recipient
    backlog = backlog_of(mine, standing.overhead)
    today, in_all = budget.spent_today(owner), spent_in_all(owner)
    runs = [_row(each) for each in with_figures(JudgeRun.objects.filter(owner=owner))[:_RUNS_SHOWN]]
    given_up = [
        {"request": each.pk, "conversation": each.conversation_id, "failure": each.failure}
        for each in budget.given_up(mine)
    ]
    if as_json:
        summary = {
            "on": recipient is not None,
            "route": consent and consent.route,
            "recipient": recipient and recipient.description,
            "new_chats": bool(recipient and consent and consent.new_since),
            "problem": standing.problem,
            "daily_budget": consent and consent.daily_budget,
            "spent_today": today,
            "spent_in_all": in_all,
            "waiting_conversations": backlog.conversations,
            "waiting_requests": backlog.requests,
            "waiting_tokens": backlog.tokens,
        }
        print_json({**summary, "given_up": given_up, "runs": runs})
        return
    say(f"On. Outlines go to {recipient.description}." if recipient else "The judge is off.")
    if standing.problem:
        say(standing.problem)
    limit = f" of {consent.daily_budget:,}" if consent else ""
    say(f"Tokens spent today: {today:,}{limit}. In all: {in_all:,}.")
    say(f"Conversations waiting: {backlog.conversations:,}, for about {backlog.tokens:,} tokens.")
    for each in given_up:
        say(f"Gave up on conversation {each['conversation']}: {each['failure']}")
    if runs:
        print_rows(runs, list(runs[0]), False, "")


@judge.command()
@project_option
@json_option
def pending(project: str, as_json: bool) -> None:
    """List the requests that wait for an answer. With --json, each has its whole text.

    This sends nothing anywhere.
    """
    owner = lookup.owner()
    from conversations.judge import requests

    mine = _conversations(owner, project)
    waiting = list(requests.pending(mine).select_related("conversation"))
    if as_json:
        for request, text in requests.texts_of(waiting):
            ids = {"request": request.pk, "conversation": request.conversation_id}
            print_json({**ids, "tokens": request.tokens, "prompt": text})
        return
    rows = [
        {
            "request": request.pk,
            "conversation": request.conversation_id,
            "tokens": request.tokens,
            "title": request.title,
        }
        for request in waiting
    ]
    columns = ["request", "conversation", "tokens", "title"]
    print_rows(rows, columns, as_json, "No request waits for an answer.")


@judge.command()
@click.argument("id", metavar="REQUEST", type=int)
@json_option
def answer(id: int, as_json: bool) -> None:
    """Check and store the answer to a request, which is read from standard input."""
    owner = lookup.owner()
    from conversations.judge.requests import take_answer
    from conversations.models import JudgeRequest

    request = JudgeRequest.objects.filter(conversation__owner=owner, pk=id).first()
    if request is None:
        raise Refusal(f"There is no request {id}. `aim judge pending` lists those that wait.")
    data = sys.stdin.buffer.read()
    take_answer(
        request, data.decode(detect_encoding(BytesIO(data)), errors="replace"), by_hand=True
    )

    if as_json:
        ids = {"request": request.pk, "conversation": request.conversation_id}
        print_json({**ids, **request.counts, "dropped": request.dropped})
    else:
        say(request.receipt)
    for note in request.dropped:
        complain(f"Dropped: {note}")
