"""`aim engram`: the library, cartridges, approvals and sharing. `sync` is in exchange.py."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.output import (
    ProgressBar,
    complain,
    json_option,
    print_json,
    print_rows,
    say,
)
from aim_site.cli.search import SearchCommand, finish_index
from conversations.errors import Refusal
from conversations.formats.jsontext import Json

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from pipeline.engrams.chats import Mention
    from pipeline.engrams.models import Engram, EngramQuerySet

project_option = click.option("--project", default="", help="Only in this project.")

tag_option = click.option("--tag", default="", help="Only with this tag.")

author_option = click.option("--author", default="", help="Only under this name.")

_id_argument = click.argument("id", type=click.IntRange(1, 2**62))

_COLUMNS = ["id", "kind", "title", "byline", "visibility", "marks"]


@click.group()
def engram() -> None:
    """What was solved and learned: list, search, share, import and export it."""


@engram.command("list")
@project_option
@tag_option
@author_option
@click.option("--waiting", is_flag=True, help="Only those that wait for your approval, in full.")
@json_option
def list_(project: str, tag: str, author: str, waiting: bool, as_json: bool) -> None:
    """Your engrams and those shared with you, newest first."""
    owner, engrams = _visible_engrams(project, tag, author)
    shown = list(engrams.waiting_for(owner) if waiting else engrams)
    if not waiting:
        _print_engrams(owner, shown, as_json, "There are no engrams. Accept a Eureka to make one.")
    elif as_json or not shown:
        _print_engrams(owner, shown, as_json, "No engram waits for your approval.")
    else:
        for each in shown:
            say(f"{each.pk}  {each.get_kind_display()} {each.byline}")
            for line in each.content.in_full().split("\n"):
                say(f"    {line}")
    report_waiting(owner, engrams)


@engram.command(cls=SearchCommand, context_settings={"help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@project_option
@tag_option
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True)
@click.option("--all", "everything", is_flag=True, help="Also those that agents do not get.")
@click.option("--chats", is_flag=True, help="Your chats that had the error, in place of engrams.")
@json_option
def search(
    query: tuple[str, ...],
    project: str,
    tag: str,
    limit: int,
    everything: bool,
    chats: bool,
    as_json: bool,
) -> None:
    """Find engrams by keywords or an error. With -, the error is read from standard input."""
    text = sys.stdin.buffer.read().decode(errors="replace") if query == ("-",) else " ".join(query)
    owner, engrams = _visible_engrams(project, tag)
    from pipeline.engrams import search as engram_search

    if chats:
        for mention in _chats(owner, project, text)[:limit]:
            if as_json:
                print_json(mention.as_json())
            else:
                _tell_of(mention, say)
        return
    # Agents run this command too, so by default show only what they may have.
    usable = engrams if everything else engrams.for_agents(owner)
    ids = engram_search.search(usable, text)[:limit]
    rows = _rows(owner, engram_search.in_order(ids))
    for row in rows:
        if as_json:
            print_json(row)
        else:
            marks = "".join(f" [{mark}]" for mark in row["marks"])
            say(f"{row['id']}  {row['title']} ({row['byline']}){marks}")
            say(f"    {engram_search.excerpt(row['solution'], text)}")
    left_out = [] if everything else engram_search.search(engrams.exclude(pk__in=usable), text)
    if left_out:
        complain(
            f"Left out: {len(left_out)} outdated, withdrawn or not approved. --all shows them."
        )
        report_waiting(owner, engrams.filter(pk__in=left_out))
    elif not rows and not as_json:
        complain("No engram matches.")
    if not rows:
        # With --json, each line of standard output is an engram.
        for mention in _chats(owner, project, text):
            _tell_of(mention, complain if as_json else say)


def _chats(owner: "User", project: str, text: str) -> list["Mention"]:
    from conversations.models import Conversation
    from pipeline.engrams.chats import chats_with_error

    finish_index(owner)
    own = Conversation.objects.filter(owner=owner)
    return chats_with_error(own.filter(project=lookup.project(project)) if project else own, text)


def _tell_of(mention: "Mention", tell: Callable[[str], None]) -> None:
    tell(f"Your conversation {mention.conversation.pk} had this error: {mention.title}")
    if mention.reply:
        tell(f"    The agent answered: {mention.reply}")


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


def _import(owner: "User", path: Path, project: str, approve: bool, as_json: bool) -> None:
    from pipeline.engrams.cartridges import import_cartridge

    bar = ProgressBar("Importing", 1)
    try:
        with bar.showing(path.name, 1), path.open("rb") as stream:
            arrivals = import_cartridge(owner, str(path), stream, project, approve, bar.reach)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror or error}.") from error
    engrams = [each.engram for each in arrivals]
    statuses = [each.status for each in arrivals]
    if as_json:
        for row, status in zip(_rows(owner, engrams), statuses, strict=True):
            print_json(row | {"status": status.value})
    else:
        counts = (f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        say(f"{path}: {', '.join(counts)}.")
    report_waiting(owner)


@engram.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("ids", nargs=-1, type=click.IntRange(1, 2**62))
@project_option
@tag_option
@click.option("--shared", is_flag=True, help="Only shared ones, which have had secrets removed.")
@json_option
def export(
    file: Path, ids: tuple[int, ...], project: str, tag: str, shared: bool, as_json: bool
) -> None:
    """Write a cartridge of these engrams; by default, of all that are approved."""
    owner, engrams = _visible_engrams(project, tag, only_reads=True)
    from aim_site.backup.destination import writing_to
    from pipeline.engrams.cartridges import export_cartridge

    engrams = engrams.shared() if shared else engrams
    wanted = _with_ids(engrams, ids) if ids else list(engrams.approved_for(owner))
    with writing_to(file) as stream:
        stream.write(export_cartridge(wanted))
    if as_json:
        _print_engrams(owner, wanted, as_json)
    else:
        say(f"Wrote {len(wanted)} to {file}.")
    if private := sum(not each.is_shared for each in wanted):
        complain(f"Nothing was removed from the {private} private among them. See --shared.")


def _verdict_command(name: str, approved: bool, summary: str) -> click.Command:
    """Build `aim engram approve` or `reject`, which differ only in the verdict."""

    @click.command(name, help=f"{summary}\n\n`aim engram list --waiting` shows what waits.")
    @click.argument("ids", nargs=-1, type=click.IntRange(1, 2**62))
    @click.option("--all", "everything", is_flag=True, help="All that wait for your approval.")
    @project_option
    @tag_option
    @author_option
    @json_option
    def command(
        ids: tuple[int, ...], everything: bool, project: str, tag: str, author: str, as_json: bool
    ) -> None:
        if bool(ids) == everything:
            raise click.UsageError("Give either ids or --all.")
        owner, engrams = _visible_engrams(project, tag, author)
        from pipeline.engrams import approvals

        wanted = _with_ids(engrams, ids) if ids else list(engrams.waiting_for(owner))
        judged = approvals.judge(owner, wanted, approved)
        _print_engrams(owner, judged, as_json, "No engram waits for your approval.")
        if len(judged) < len(wanted):
            complain(f"Left out, as they have just changed: {len(wanted) - len(judged)}.")

    return command


engram.add_command(
    _verdict_command("approve", True, "Let agents have the current version of these engrams.")
)
engram.add_command(
    _verdict_command("reject", False, "Keep the current version of these engrams from agents.")
)


@engram.command()
@_id_argument
@click.option("--everyone", is_flag=True, help="With every account, not only with its project.")
@click.option("--show", multiple=True, metavar="VALUE", help="Put back a wrongly hidden value.")
@click.option("--hide", multiple=True, metavar="VALUE", help="Hide this value too.")
@click.option("--yes", is_flag=True, help="Share it without asking.")
@json_option
def share(
    id: int, everyone: bool, show: tuple[str, ...], hide: tuple[str, ...], yes: bool, as_json: bool
) -> None:
    """Show exactly what others would get of an engram, and share that once you confirm."""
    owner, engrams = _visible_engrams()
    from conversations.redaction import Choices
    from pipeline.engrams import previews
    from pipeline.engrams import share as sharing

    (engram,) = _with_ids(engrams, [id])
    sharing.check_sharer(owner, engram)
    audience = "everyone" if everyone else "project"
    saved = previews.saved_choices(owner, [engram])
    choices = Choices(
        saved.shown.union(show).difference(hide),
        saved.hidden.difference(show).union(filter(None, hide)),
    )
    preview = sharing.preview(engram, choices)
    if unknown := set(show).difference(preview.values, saved.hidden):
        raise Refusal(f"{min(unknown)} is not among the hidden values, so it cannot be put back.")

    tell = complain if as_json else say
    for line, _ in preview.lines:
        tell(line)
    if hidden := [value for value in preview.values if value not in choices.shown]:
        tell("")
        tell(f"Hidden, unless put back with --show: {', '.join(hidden)}")
    tell("")
    tell(sharing.readers(owner, engram.project, audience))
    question = f"Share with {'everyone' if everyone else engram.project}?"
    if not (yes or click.confirm(question, err=True)):
        raise Refusal("Nothing was shared.")
    sharing.share(owner, engram, audience, preview.digest, choices)
    if as_json:
        _print_engrams(owner, [engram], as_json)
    else:
        say("Shared. `aim push` and `aim engram sync` carry it to other installations.")


@engram.command()
@_id_argument
@click.argument("project")
@json_option
def move(id: int, project: str, as_json: bool) -> None:
    """Move one of your engrams to another project. A shared one becomes private again."""
    owner, engrams = _visible_engrams()
    from pipeline.engrams import share as sharing

    (engram,) = _with_ids(engrams, [id])
    sharing.move(owner, engram, lookup.project(project))
    _print_engrams(owner, [engram], as_json)


@engram.command()
@_id_argument
@json_option
def retract(id: int, as_json: bool) -> None:
    """Stop sharing an engram of yours, or of a project that you own."""
    owner, engrams = _visible_engrams()
    from pipeline.engrams import share as sharing

    sharing.retract(owner, *_with_ids(engrams, [id]))
    _report(id, "Retracted", as_json)


@engram.command()
@_id_argument
@json_option
def delete(id: int, as_json: bool) -> None:
    """Delete for good an engram of yours, or one shared with a project that you own."""
    owner, engrams = _visible_engrams()
    from pipeline.engrams import share as sharing

    sharing.delete(owner, *_with_ids(engrams, [id]))
    _report(id, "Deleted", as_json)


def _report(id: int, done: str, as_json: bool) -> None:
    if as_json:
        print_json({"id": id})
    else:
        say(f"{done} engram {id}.")


def _visible_engrams(
    project: str = "", tag: str = "", author: str = "", only_reads: bool = False
) -> tuple["User", "EngramQuerySet"]:
    """Return the owner, and the engrams that they can see which match the filters."""
    owner = lookup.owner(only_reads)
    from pipeline.engrams import forge
    from pipeline.engrams.content import as_tag
    from pipeline.engrams.models import Engram

    forge.catch_up(owner)
    engrams = Engram.objects.visible_to(owner).select_related("project")
    if author:
        engrams = engrams.filter(author=author)
    if project:
        engrams = engrams.filter(project=lookup.project(project))
    if tag:
        engrams = engrams.filter(tags__name=as_tag(tag))
    return owner, engrams


def _with_ids(engrams: "EngramQuerySet", ids: Sequence[int]) -> list["Engram"]:
    """Return the engrams with these ids, or refuse if one is missing."""
    found = list(engrams.filter(pk__in=ids))
    if missing := set(ids) - {each.pk for each in found}:
        raise Refusal(f"There is no engram {min(missing)} here. `aim engram list` shows the ids.")
    return found


def _print_engrams(
    owner: "User", engrams: Sequence["Engram"], as_json: bool, empty: str = ""
) -> None:
    print_rows(_rows(owner, engrams), _COLUMNS, as_json, empty)


def _rows(owner: "User", engrams: Sequence["Engram"]) -> list[Json]:
    from pipeline.engrams.library import cards

    return [card.as_json() for card in cards(owner, engrams)]


def report_waiting(owner: "User", engrams: "EngramQuerySet | None" = None) -> None:
    """Say how many of these engrams, or of all, wait for approval."""
    from pipeline.engrams.models import Engram

    engrams = Engram.objects.visible_to(owner) if engrams is None else engrams
    if count := engrams.waiting_for(owner).count():
        complain(
            f"Waiting for your approval, and kept from agents: {count}. Read them on the Engrams"
            " page or with `aim engram list --waiting`, then `aim engram approve` or `reject`."
        )
