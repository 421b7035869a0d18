"""`aim memory` and `aim remember`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aim_site.cli import lookup
from aim_site.cli.output import json_option, print_json, print_rows, say
from conversations.errors import Refusal

if TYPE_CHECKING:
    from pipeline.memory.edit import FactOutcome
    from pipeline.models import Citation, Fact
    from pipeline.models.memory import FactQuerySet

project_option = click.option("--project", default="", help="Only this project.")
ids_argument = click.argument("ids", nargs=-1, required=True, type=int)


@click.group(invoke_without_command=True)
@project_option
@json_option
@click.pass_context
def memory(context: click.Context, project: str, as_json: bool) -> None:
    """Show the current facts, with the messages that they came from."""
    if context.invoked_subcommand:
        if project or as_json:
            raise click.UsageError(f"Put the options after {context.invoked_subcommand}.")
        return
    facts = _own_facts(project, only_reads=True).current()
    empty = "Nothing is remembered yet. `aim waterfall run --all` distils what was imported."
    _print_facts(facts, as_json, empty)


@memory.command()
@project_option
@json_option
def candidates(project: str, as_json: bool) -> None:
    """Show the doubtful facts, which agents are not given until you keep them."""
    facts = _own_facts(project, only_reads=True).candidates()
    _print_facts(facts, as_json, "No candidate is waiting.")


@memory.command()
@ids_argument
@json_option
def keep(ids: tuple[int, ...], as_json: bool) -> None:
    """Make candidates facts, or confirm facts that your agent added."""
    facts = _facts_with(ids)
    from pipeline.memory import edit

    for fact in facts:
        _report(edit.keep(fact), f"Kept fact {fact.pk}.", as_json)


@memory.command()
@ids_argument
@json_option
def drop(ids: tuple[int, ...], as_json: bool) -> None:
    """Keep candidates or facts out of memory, however often they are said again."""
    facts = _facts_with(ids)
    from pipeline.memory import edit

    for fact in facts:
        _report(edit.drop(fact), f"Dropped fact {fact.pk}. `aim memory keep` undoes it.", as_json)


@click.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--project", default="", help="Its project. Default: that of this folder.")
@json_option
def remember(text: tuple[str, ...], project: str, as_json: bool) -> None:
    """Add a rule or decision to a project's memory, at once."""
    owner = lookup.owner()
    from conversations.projects import projects
    from pipeline.memory import edit
    from pipeline.memory.remember import remember as add_fact

    # Check the text first, so that a refusal leaves no empty project behind.
    words = edit.validated_text(" ".join(text))
    folder = str(Path.cwd())
    if project:
        chosen = projects.project_named(project, owner)
    else:
        chosen = projects.project_at(owner, folder) or projects.project_for(owner, folder, "")
    _report(add_fact(owner, chosen, words), f"Remembered in project {chosen}.", as_json)


def _own_facts(project: str = "", only_reads: bool = False) -> "FactQuerySet":
    owner = lookup.owner(only_reads)
    from pipeline.models import Fact

    facts = Fact.objects.with_sources().filter(waterfall__owner=owner)
    if project:
        facts = facts.filter(waterfall__project=lookup.project(project))
    by_project = facts.order_by("waterfall__project__name", "subject", "id")
    return by_project.select_related("waterfall__project")


def _facts_with(ids: tuple[int, ...]) -> list["Fact"]:
    facts = _own_facts().in_bulk(ids)
    if missing := [id for id in ids if id not in facts]:
        raise Refusal(f"There is no fact {missing[0]}. `aim memory candidates` shows the ids.")
    return [facts[id] for id in ids]


def _print_facts(facts: Iterable["Fact"], as_json: bool, empty: str) -> None:
    rows = [_row(fact) for fact in facts]
    if not as_json:
        for row in rows:
            row["sources"] = len(row["sources"])
            row["text"] += " [your agent's, not confirmed]" if row["unconfirmed"] else ""
    print_rows(rows, ["id", "project", "subject", "date", "sources", "text"], as_json, empty)


def _report(outcome: "FactOutcome", done: str, as_json: bool) -> None:
    if as_json:
        fact = _own_facts().get(pk=outcome.fact.pk)
        replaced = [each.pk for each in outcome.replaced]
        print_json(_row(fact) | {"state": fact.state, "replaced": replaced})
    else:
        say(outcome.sentence(done))


def _row(fact: "Fact") -> dict[str, Any]:
    return {
        "id": fact.pk,
        "text": fact.text,
        "sources": [_source(each) for each in fact.sources],
        "project": fact.waterfall.project.name,
        "kind": fact.kind,
        "subject": fact.subject,
        "date": fact.said_at.date().isoformat(),
        "pinned": fact.pinned,
        "unconfirmed": fact.unconfirmed,
    }


def _source(citation: "Citation") -> dict[str, Any]:
    message, quote = citation.message, citation.saying.quote
    source = {"conversation": message.conversation_id, "message": message.pk, "line": message.line}
    return source | {"quote": quote} if quote else source
