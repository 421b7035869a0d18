"""`aim engram`: the library, and cartridges."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.history import TakesAnyWords
from aim_site.cli.output import ProgressBar, complain, json_option, print_json, print_rows, say
from conversations.errors import Refusal
from conversations.formats.jsontext import Json

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from pipeline.engrams.models import Engram, EngramQuerySet

_project_option = click.option("--project", default="", help="Only in this project.")
_tag_option = click.option("--tag", default="", help="Only with this tag.")
_COLUMNS = ["id", "kind", "title", "author", "visibility", "marks"]


@click.group()
def engram() -> None:
    """What was solved and learned: list, search, import and export it."""


@engram.command("list")
@_project_option
@_tag_option
@json_option
def list_(project: str, tag: str, as_json: bool) -> None:
    """Your engrams and those shared with you, newest first."""
    owner, engrams = _library(project, tag)
    rows = _rows(owner, list(engrams.select_related("project")))
    print_rows(rows, _COLUMNS, as_json, "There are no engrams. Accept a Eureka to make one.")
    _tell_of_waiting(sum(not row["approved"] for row in rows))


@engram.command(cls=TakesAnyWords, context_settings={"help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@_project_option
@_tag_option
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True)
@click.option("--all", "everything", is_flag=True, help="Also those that agents do not get.")
@json_option
def search(
    query: tuple[str, ...], project: str, tag: str, limit: int, everything: bool, as_json: bool
) -> None:
    """Find engrams by keywords or an error. With -, the error is read from standard input."""
    text = sys.stdin.buffer.read().decode(errors="replace") if query == ("-",) else " ".join(query)
    owner, engrams = _library(project, tag)
    from pipeline.engrams import searching

    # Agents run commands too.
    usable = engrams if everything else engrams.for_agents(owner)
    rows = _rows(owner, searching.in_order(searching.search(usable, text)[:limit]))
    for row in rows:
        if as_json:
            print_json(row)
        else:
            marks = "".join(f" [{mark}]" for mark in row["marks"])
            say(f"{row['id']}  {row['title']}{marks}")
            say(f"    {searching.excerpt(row['solution'], text)}")
    if not everything and (held := searching.search(engrams.exclude(pk__in=usable), text)):
        complain(f"Left out: {len(held)} outdated, withdrawn or not approved. --all shows them.")
        _tell_of_waiting(engrams.filter(pk__in=held, approved=False).count())
    elif not rows and not as_json:
        complain("No engram matches.")


@engram.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--approve", is_flag=True, help="Let agents find them at once.")
@click.option("--project", default="", help="The project that they go into.")
@json_option
def import_(files: tuple[Path, ...], approve: bool, project: str, as_json: bool) -> None:
    """Import cartridges. Agents get none of their engrams until you approve them."""
    owner = lookup.owner()
    failed = False
    for path in files:
        try:
            _import(owner, path, project, approve, as_json)
        except Refusal as refusal:
            complain(str(refusal))
            failed = True
    sys.exit(failed)


@engram.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("ids", nargs=-1, type=click.IntRange(1, 2**62))
@_project_option
@_tag_option
@click.option("--shared", is_flag=True, help="Only shared ones, which have had secrets removed.")
@json_option
def export(
    file: Path, ids: tuple[int, ...], project: str, tag: str, shared: bool, as_json: bool
) -> None:
    """Write a cartridge of these engrams; by default, of all that are approved."""
    owner, engrams = _library(project, tag)
    from conversations.storage.workspaces import replace_file
    from pipeline.engrams.cartridges import export_cartridge

    engrams = engrams.shared() if shared else engrams
    engrams = engrams.filter(pk__in=ids) if ids else engrams.filter(approved=True)
    chosen = list(engrams.select_related("project"))
    if missing := set(ids) - {each.pk for each in chosen}:
        raise Refusal(f"There is no engram {min(missing)} here. `aim engram list` shows the ids.")
    replace_file(file, [export_cartridge(chosen)])
    if as_json:
        print_rows(_rows(owner, chosen), _COLUMNS, as_json, "")
    else:
        say(f"Wrote {len(chosen)} to {file}.")
    if private := sum(not each.is_shared for each in chosen):
        complain(f"Nothing was removed from the {private} private among them. See --shared.")


def _library(project: str, tag: str) -> tuple["User", "EngramQuerySet"]:
    owner = lookup.owner()
    from pipeline.engrams import forging
    from pipeline.engrams.content import as_tag
    from pipeline.engrams.models import Engram

    forging.catch_up(owner)
    engrams = Engram.objects.visible_to(owner)
    engrams = engrams.filter(project=lookup.project(project)) if project else engrams
    return owner, engrams.filter(tags__name=as_tag(tag)) if tag else engrams


def _rows(owner: "User", engrams: Sequence["Engram"]) -> list[Json]:
    from pipeline.engrams.library import cards

    return [card.as_json() | {"marks": card.engram.marks} for card in cards(owner, engrams)]


def _import(owner: "User", path: Path, project: str, approve: bool, as_json: bool) -> None:
    from pipeline.engrams.cartridges import import_cartridge

    bar = ProgressBar("Importing", 1)
    try:
        with bar.showing(path.name, 1), path.open("rb") as stream:
            arrivals = import_cartridge(owner, str(path), stream, project, approve, bar.reach)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror or error}.") from error
    engrams, statuses = [each.engram for each in arrivals], [each.status for each in arrivals]
    if as_json:
        for row, status in zip(_rows(owner, engrams), statuses, strict=True):
            print_json(row | {"status": status.value})
    else:
        counts = (f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        say(f"{path}: {', '.join(counts)}.")
    _tell_of_waiting(sum(not each.approved for each in engrams))


def _tell_of_waiting(count: int) -> None:
    if count:
        complain(
            f"Waiting for your approval, and kept from agents: {count}. Approve on the Engrams"
            " page, or run `aim engram import FILE --approve`."
        )
