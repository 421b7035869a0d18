"""`aim usage`: the Overview's figures."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.output import json_option, print_json, print_rows, say, status_line
from conversations.formats.jsontext import Json
from conversations.usage.prices import dollars

if TYPE_CHECKING:
    from pipeline.overview.amounts import Amount
    from pipeline.overview.report import Report

_MOST_LISTED = 10


@click.command()
@click.option("--project", default="", help="Only in this project.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), help="Only from this day on (UTC).")
@json_option
def usage(project: str, since: datetime | None, as_json: bool) -> None:
    """Show what your chats cost at API prices, what of it was wasted, and what cuts saved."""
    owner = lookup.owner()
    from conversations.upkeep.tallies import catch_up
    from pipeline.overview.report import Report
    from pipeline.overview.scope import Scope

    scope = Scope(owner, lookup.project(project) if project else None, since and since.date())
    with status_line("Counting"):
        catch_up(scope.conversations())
    report = Report(scope)
    if as_json:
        print_json(_as_json(report))
    else:
        _print(report)


def _as_json(report: "Report") -> Json:
    from pipeline.overview.active import active_chats
    from pipeline.overview.report import new_facts, new_fixes

    scope, spending = report.scope, report.spending
    offers = report.lean_offers.items()
    return {
        "project": scope.project and scope.project.name,
        "since": scope.since and scope.since.isoformat(),
        "requests": spending.requests,
        "input": spending.input,
        "cache_read": spending.cache_read,
        "cache_write": spending.cache_write,
        "output": spending.output,
        **_keys(report.total),
        "unpriced_requests": spending.unpriced_requests,
        "unimported_subagents": _keys(report.echoed),
        "days": [{"day": day.isoformat(), **_keys(each)} for day, each in report.days.items()],
        "models": [{"model": name or None, **_keys(each)} for name, each in report.models.items()],
        "clients": [{"client": name, **_keys(each)} for name, each in report.clients.items()],
        "waste": {kind.value: _keys(each) for kind, each in report.waste.items()},
        "saved": _keys(report.saved),
        "lean": _keys(report.lean)
        | {"projects": [{"project": each.name, **_keys(amount)} for each, amount in offers]},
        "active": [
            {
                "conversation": chat.conversation.pk,
                "title": chat.conversation.title,
                "context": chat.context,
                "window": chat.window,
                "step": chat.advice.step.value,
                "why": chat.advice.why,
            }
            for chat in active_chats(scope)
        ],
        "dead_ends": [
            {"span": span.pk, "conversation": span.conversation_id, "kind": span.kind}
            | {"topic": span.topic, **_keys(amount)}
            for span, amount in report.dead_ends(_MOST_LISTED).items()
        ],
        "facts": new_facts(scope).count(),
        "fixes": new_fixes(scope).count(),
    }


def _keys(amount: "Amount") -> Json:
    cost = None if amount.cost is None else round(amount.cost, 6)
    return {"tokens": amount.tokens, "cost": cost, "estimated_tokens": amount.estimated}


def _print(report: "Report") -> None:
    from pipeline.overview.labels import LABELS, UNKNOWN_MODEL

    amounts = [
        ("All requests", report.total),
        *((f"  in {name}", each) for name, each in report.clients.items()),
        *((f"  to {name or UNKNOWN_MODEL.lower()}", each) for name, each in report.models.items()),
        ("Waste", report.wasted),
        *((f"  {LABELS[kind]}", each) for kind, each in report.waste.items()),
        ("Saved by cuts, net", report.saved),
        *((f"Lean mode would have saved in {p}", each) for p, each in report.lean_offers.items()),
    ]
    rows = [
        {
            "what": name,
            "tokens": each.tokens,
            "at_API_prices": None if each.cost is None else dollars(each.cost),
            "estimated_tokens": each.estimated,
        }
        for name, each in amounts
        if report.total
    ]
    columns = ["what", "tokens", "at_API_prices"] + ["estimated_tokens"] * bool(
        report.total.estimated
    )
    print_rows(rows, columns, False, "No chat was active then. `aim import` adds some.")
    if unpriced := report.spending.unpriced_requests:
        say(f"The money leaves out {unpriced:,} requests whose model has no price.")
    if report.total.estimated:
        say("Estimated tokens are those of chats that record no usage, counted from their text.")
    if report.scope.left_out:
        say(f"The demo is left out. `--project {report.scope.left_out}` shows it.")
