"""Commands that bring conversations in, list them and hand them out."""

import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click
from platformdirs import user_downloads_path

from aim_site.cli import lookup
from aim_site.cli.output import (
    complain,
    home_option,
    json_option,
    print_bytes,
    print_json,
    print_rows,
    say,
    status_line,
)
from aim_site.home import aim_home
from conversations.errors import NotATranscript, Refusal
from conversations.files import File, files_at, printable
from conversations.formats import read_document
from conversations.formats.document import open_document
from conversations.formats.jsontext import Json
from conversations.inspection import inspection

if TYPE_CHECKING:
    from conversations.models import Conversation

# A path that cannot be read is reported like any other bad file, and the rest go on.
paths_argument = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)


def _each_file(
    paths: Sequence[Path], handle: Callable[[File], None], report: Callable[[str, str], None]
) -> None:
    """Exits with status 1 if a file was refused, or a folder or zip held no transcript."""
    failed = False
    for path in paths:
        answered = False
        for file in files_at(path):
            try:
                handle(file)
            except Refusal as refusal:
                if file.incidental and isinstance(refusal, NotATranscript):
                    complain(f"Passed over {file.name}: {refusal}")
                    continue
                report(file.name, str(refusal))
                failed = True
            answered = True
        if not answered:
            report(printable(str(path)), "It holds no chat transcript.")
            failed = True
    if failed:
        sys.exit(1)


@click.command()
@paths_argument
@json_option
def inspect(paths: Sequence[Path], as_json: bool) -> None:
    """Read files, folders and zips and report on them, storing nothing."""

    def handle(file: File) -> None:
        with status_line(file.name), file.open() as stream, open_document(stream, file.path) as doc:
            reading = read_document(doc)
        for transcript in reading.transcripts:
            report = inspection(file.name, reading, transcript)
            (print_json if as_json else _print_inspection)(report)

    _each_file(paths, handle, lambda name, error: complain(f"{name}: {error}"))


def _print_inspection(report: Json) -> None:
    say(f"{report['file']}: {report['title']}")
    say(
        f"  {report['format']}, {len(report['prompts'])} prompts, "
        f"{report['tool_calls']} tool calls, about {report['tokens']:,} tokens"
    )
    for span in report["spans"]:
        say(
            f"  {span['confidence']} {span['kind']}, prompts {span['first_prompt']} to"
            f" {span['last_prompt']}, about {span['tokens']:,} tokens: {span['reason']}"
        )
    for warning in report["warnings"]:
        say(f"  Warning: {warning}")


@click.command("import")
@paths_argument
@click.option("--project", default="", help="The project to put them in.")
@json_option
def import_(paths: Sequence[Path], project: str, as_json: bool) -> None:
    """Import files, folders and zips. The files are only read."""
    owner = lookup.owner()
    from conversations.actions.importing import import_file

    def handle(file: File) -> None:
        started = datetime.now(UTC)
        with status_line(file.name):
            arrivals = import_file(owner, file, project)
        for arrival in arrivals:
            id, status, warnings = arrival.conversation.pk, arrival.status, arrival.warnings
            if as_json:
                print_json(_outcome(file.name, status, id) | {"warnings": warnings})
            else:
                say(f"{status:<9} {id:>4}  {file.name}: {arrival.conversation.title}")
                _print_automatic(arrival.conversation, started)
            for warning in warnings:
                complain(f"{file.name}: {warning}")

    def report(name: str, error: str) -> None:
        complain(f"{name}: {error}")
        if as_json:
            print_json(_outcome(name, "failed", None) | {"error": error})

    _each_file(paths, handle, report)


def _print_automatic(conversation: "Conversation", since: datetime) -> None:
    cuts = conversation.cuts.filter(automatic=True).select_related("span").order_by("id")
    for cut in cuts.filter(restored_at__gte=since):
        say(f"  Restored entry {cut.pk} automatically, as the chat went on to contradict it.")
    for cut in cuts.filter(restored_at=None, quarantined_at__gte=since):
        say(
            f"  Quarantined automatically: {cut.span.topic}, about {cut.tokens:,} tokens."
            f" `aim unprune {cut.pk}` restores it."
        )


def _outcome(file: str, status: str, id: int | None) -> Json:
    return {"id": id, "file": file, "status": status, "error": None, "warnings": []}


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List conversations, the latest first. Tokens are estimates."""
    owner = lookup.owner()
    from conversations.models import Conversation

    rows = [
        {
            "id": conversation.pk,
            "title": conversation.title,
            "project": conversation.project.name,
            "format": conversation.format,
            "tokens": conversation.tokens,
            "active_tokens": conversation.active_tokens,
            "ready_to_reincarnate": conversation.ready_to_reincarnate,
            "parent": conversation.parent_id,
        }
        for conversation in Conversation.objects.filter(owner=owner).select_related("project")
    ]
    columns = ["id", "project", "format", "tokens", "active_tokens", "title"]
    print_rows(rows, columns, as_json, "There are no conversations yet. Try `aim import PATH`.")


@click.command()
@click.argument("id", type=int)
@click.option(
    "--as",
    "form",
    type=click.Choice(["original", "active", "messages", "markdown"]),
    default="active",
    show_default=True,
)
def export(id: int, form: str) -> None:
    """Print a conversation: its original file, or its active context."""
    conversation = lookup.conversation(lookup.owner(), id)
    from conversations.actions import exporting

    print_bytes(exporting.export(conversation, exporting.Form(form)).parts)


@click.command()
@click.argument("id", type=int, required=False)
@click.option("--intent", default="", help="What the fresh chat is to do.")
@click.option("--newest-export", is_flag=True, help="Of the chat just exported from Antigravity.")
@home_option
@json_option
def reincarnate(id: int | None, intent: str, newest_export: bool, as_json: bool) -> None:
    """Write the pulse and the flight recorder, by default of the latest conversation."""
    owner = lookup.owner()
    from conversations.actions import handoff
    from conversations.actions.newest_export import import_newest_export
    from conversations.models import Conversation

    if id is not None and newest_export:
        raise click.UsageError("Give an id or --newest-export, not both.")
    if id is not None:
        conversation = lookup.conversation(owner, id)
    elif newest_export:
        folders = [user_downloads_path(), Path.cwd(), aim_home() / "inbox"]
        conversation = import_newest_export(owner, folders, Path.cwd())
    elif latest := Conversation.objects.filter(owner=owner, parent=None).first():
        conversation = latest
    else:
        raise Refusal("There is no conversation to reincarnate. Import one first.")
    files = handoff.reincarnate(conversation, intent)
    paths = {"pulse": str(files.pulse), "flight_recorder": str(files.flight_recorder)}
    if as_json:
        print_json(paths | {"conversation": conversation.pk})
        return
    say(f"Conversation {conversation.pk}: {conversation.title}")
    say(f"Pulse:           {files.pulse}\nFlight recorder: {files.flight_recorder}")
    say("Open a fresh chat. Unless `aim init` has set its client up, give it the pulse yourself.")
