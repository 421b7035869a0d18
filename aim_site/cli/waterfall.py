"""`aim waterfall`: run the five stages, and show their status."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.output import (
    complain,
    json_option,
    print_rows,
    status_line,
)
from conversations.errors import Refusal

if TYPE_CHECKING:
    from pipeline.models import Stage, Waterfall
    from pipeline.waterfall.run import Wait

STAGES = ["harvester", "proposer", "refiner", "consolidator", "archivist"]
_HOW_TO_GO_ON = (
    "`aim judge run` sends the requests, `aim judge pending` lists them, and"
    " `aim waterfall run --all --without-judge` goes on without the answers."
)

project_option = click.option("--project", default="", help="Only this project.")


@click.group()
def waterfall() -> None:
    """The five stages that turn conversations into memory."""


@waterfall.command()
@click.argument("stage", required=False)
@click.option("--all", "everything", is_flag=True, help="Run all five now, in order.")
@click.option("--without-judge", is_flag=True, help="Go on without the judge's missing answers.")
@project_option
@json_option
def run(
    stage: str | None, everything: bool, without_judge: bool, project: str, as_json: bool
) -> None:
    """Run one stage now, by name or number, or all. With neither, run those that are due."""
    if stage and everything:
        raise click.UsageError("Give a stage or --all, not both.")
    if without_judge and not (stage or everything):
        raise click.UsageError("--without-judge needs a stage or --all.")
    if stage and not tier_of(stage):
        raise click.UsageError(
            f"There is no stage called {stage}. Choose from {', '.join(STAGES)}."
        )
    chosen = _waterfalls(project)
    from pipeline.models import Stage
    from pipeline.waterfall.run import error_of, run_due, run_now, stop_waiting, wait_of

    stages = [Stage(tier_of(stage) or 0)] if stage else list(Stage)
    consumed: Counter[Stage] = Counter()
    produced: Counter[Stage] = Counter()
    errors = []
    for number, each in enumerate(chosen, 1):
        with status_line(f"Distilling {each.project} ({number} of {len(chosen)})"):
            if without_judge:
                stop_waiting(each, stages)
            results = run_now(each, stages) if stage or everything else run_due(each)
            for ran, tally in results:
                consumed[ran] += tally.consumed
                produced[ran] += tally.produced
                if tally.failures:
                    errors.append(f"The {ran.label} failed in {each.project}. {error_of(tally)}")
    waits = [(each, s, wait) for each in chosen for s in stages if (wait := wait_of(each, s))]
    held: Counter[Stage] = Counter()
    for _, waiting, wait in waits:
        held[waiting] += wait.count
    rows = [
        {"stage": s.slug, "consumed": consumed[s], "produced": produced[s], **_for_judge(held[s])}
        for s in stages
    ]
    print_rows(rows, ["stage", "consumed", "produced"], as_json, "")
    _report_waits(waits)
    _report_problems(chosen)
    if errors:
        raise Refusal("\n".join(errors))
    if Stage.ARCHIVIST in stages and any(each.files_problem for each in chosen):
        raise Refusal("Memory is stored, but not all its files could be written.")


@waterfall.command()
@project_option
@json_option
def status(project: str, as_json: bool) -> None:
    """Show what waits for each stage, what it has consumed and produced so far, and its times."""
    chosen = _waterfalls(project)
    from pipeline.waterfall.config import config_of
    from pipeline.waterfall.run import status_of

    statuses = [status_of(each, config_of(each)) for each in chosen]
    rows = []
    for index, name in enumerate(STAGES):
        each = [row[index] for row in statuses]
        last = max((s.clock.ran_at for s in each if s.clock.ran_at), default=None)
        due = min((s.next_run for s in each), default=None)
        errors = (f"{s.clock.waterfall.project}: {s.clock.error}" for s in each if s.clock.error)
        rows.append(
            {
                "stage": name,
                "waiting": sum(s.waiting for s in each),
                "consumed": sum(s.clock.consumed for s in each),
                "produced": sum(s.clock.produced for s in each),
                "last_run": last and last.isoformat(timespec="seconds"),
                "next_run": due and due.isoformat(timespec="seconds"),
                "error": " ".join(errors) or None,
                **_for_judge(sum(s.wait.count for s in each if s.wait)),
            }
        )
    print_rows(rows, [name for name in rows[0] if name != "for_judge"], as_json, "")
    _report_waits([(s.clock.waterfall, s.stage, s.wait) for row in statuses for s in row if s.wait])
    _report_problems(chosen)


def tier_of(name: str) -> int | None:
    """Return a stage's number, given its name, its number, or its key in the settings."""
    for tier, stage in enumerate(STAGES, 1):
        if name.lower() in (stage, str(tier), f"tier{tier}"):
            return tier
    return None


def _waterfalls(project: str) -> list["Waterfall"]:
    owner = lookup.owner()
    from pipeline.waterfall.items import waterfalls

    mine = waterfalls(owner.pk)
    return list(mine.filter(project=lookup.project(project)) if project else mine)


def _for_judge(count: int) -> dict[str, int]:
    return {"for_judge": count} if count else {}


def _report_waits(waits: list[tuple["Waterfall", "Stage", "Wait"]]) -> None:
    for each, stage, wait in waits:
        complain(f"{stage.label} in {each.project}: {wait.sentence}")
    if waits:
        complain(_HOW_TO_GO_ON)


def _report_problems(waterfalls: list["Waterfall"]) -> None:
    """Print each problem with the settings or the memory files once."""
    from pipeline.waterfall import config

    common = config.current()
    problems = [*common.problems]
    for each in waterfalls:
        each.refresh_from_db()
        problems += [*config.config_of(each, common).problems, each.files_problem]
    for problem in filter(None, dict.fromkeys(problems)):
        complain(problem)
