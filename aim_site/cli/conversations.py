"""`aim inspect`, `list`, `export` and `delete`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from aim_site.cli import lookup
from aim_site.cli.attempts import attempts, paths_argument, report
from aim_site.cli.figures import stored_usage, usage_line
from aim_site.cli.output import (
    complain,
    json_option,
    print_bytes,
    print_json,
    print_rows,
    say,
    status_line,
)
from aim_site.errors.explain import explain
from conversations.detect.inspection import inspection
from conversations.errors import Refusal
from conversations.formats import read_document
from conversations.formats.document import open_document
from conversations.formats.files import File, files_at
from conversations.formats.jsontext import Json
from conversations.usage.prices import dollars


@click.command()
@paths_argument
@json_option
def inspect(paths: Sequence[Path], as_json: bool) -> None:
    """Read files, folders and zips and report on them, storing nothing."""

    def read(file: File) -> list[Json]:
        with status_line(f"Inspecting {file.name}"):
            with file.open() as stream, open_document(stream, file.path) as document:
                parsed = read_document(document, location=file.location)
            return [inspection(file.name, parsed, each) for each in parsed.transcripts]

    def refuse(name: str, error: str) -> None:
        complain(f"{name}: {error}")

    show = print_json if as_json else _print_inspection
    went_well = [report(path, attempts(files_at(path), read), show, refuse) for path in paths]
    if not all(went_well):
        sys.exit(1)


def _print_inspection(found: Json) -> None:
    say(f"{found['file']}: {found['title']}")
    say(
        f"  {found['format']}, {len(found['prompts'])} prompts, "
        f"{found['tool_calls']} tool calls, about {found['tokens']:,} tokens of text"
    )
    say(f"  {usage_line(found['usage'])}")
    for span in found["spans"]:
        say(
            f"  {span['confidence']} {span['kind']}, prompts {span['first_prompt']} to"
            f" {span['last_prompt']}, about {span['real_tokens']:,} tokens: {span['reason']}"
        )
    for warning in found["warnings"]:
        say(f"  Warning: {warning}")


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List conversations, the latest first, with their context and their cost at API prices."""
    owner = lookup.owner(only_reads=True)
    from conversations.models import Conversation

    found = list(Conversation.objects.filter(owner=owner).select_related("project"))
    rows: list[Json] = [
        {
            "id": conversation.pk,
            "title": conversation.title,
            "project": conversation.project.name,
            "format": conversation.format,
            "tokens": conversation.tokens,
            "active_tokens": conversation.active_tokens,
            "ready_to_reincarnate": conversation.ready_to_reincarnate,
            "parent": conversation.parent_id,
            "usage": usage,
        }
        for conversation, usage in stored_usage(found).items()
    ]
    if not as_json:
        for row in rows:
            usage = row["usage"]
            row["context"] = f"{'' if usage['recorded'] else 'about '}{usage['context']:,}"
            row["at_API_prices"] = None if usage["cost"] is None else dollars(usage["cost"])
    columns = ["id", "project", "format", "context", "at_API_prices", "title"]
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
    conversation = lookup.conversation(lookup.owner(only_reads=True), id)
    from conversations.export.export import Form
    from conversations.export.export import export as export_conversation

    exported = export_conversation(conversation, Form(form))
    if exported.is_zip and sys.stdout.isatty():
        raise Refusal(
            "This chat lies in several files, so its original is a zip of them."
            f" Run `aim export {id} --as original > chat.zip`."
        )
    print_bytes(exported.parts)


@click.command()
@click.argument("id", type=int)
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option(
    "--with-sharing", is_flag=True, help="Also delete the forks that are read from its files."
)
@json_option
def delete(id: int, yes: bool, with_sharing: bool, as_json: bool) -> None:
    """Delete a conversation and its subagents for good. The client's file is not touched."""
    conversation = lookup.conversation(lookup.owner(), id)
    from conversations.upkeep.delete import delete_conversation, extent_of

    if not yes:
        if not sys.stdin.isatty():
            raise Refusal("This cannot be undone. Add --yes to delete it.")
        for each in extent_of(conversation, with_sharing).leaving:
            complain(f"{each.pk:>4}  {each.title}")
        click.confirm("Delete for good?", abort=True, err=True)
    with status_line("Deleting"):
        extent = delete_conversation(conversation, with_sharing)
    sharing = [each.pk for each in extent.sharing]
    for each in extent.leaving:
        if as_json:
            print_json({"id": each.pk, "sharing": sharing, "untouched": extent.files})
        else:
            say(f"Deleted {each.pk}: {each.title}")
    if sharing:
        forks = ", ".join(map(str, sharing))
        complain(f"These forks keep the turns that they share with it: {forks}.")
    for file in extent.files:
        complain(f"Not touched: {file}")
    _scrub()


def _scrub() -> None:
    """Rewrite the database, so that the deleted text does not stay in its free pages."""
    from django.db import OperationalError

    from conversations.upkeep.scrub import scrub

    try:
        with status_line("Rewriting the database"):
            scrub()
    except (Refusal, OperationalError) as error:
        raise Refusal(
            f"{explain(error) or error} The conversation is deleted, but its text may lie in the"
            " database's free pages until a worker has rewritten it."
        ) from error
