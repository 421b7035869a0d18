"""`aim reincarnate` and `resume`: hand a conversation back to its client."""

from pathlib import Path

import click
from platformdirs import user_downloads_path

from aim_site.cli import lookup
from aim_site.cli.output import (
    complain,
    home_option,
    json_option,
    print_json,
    say,
)
from aim_site.home import aim_home
from conversations.errors import Refusal


@click.command()
@click.argument("id", type=int, required=False)
@click.option("--intent", help="What the fresh chat is to do. By default, the last intent.")
@click.option("--discard-edits", is_flag=True, help="Drop the edits made on the pulse's page.")
@click.option("--newest-export", is_flag=True, help="Of the chat just exported from Antigravity.")
@home_option
@json_option
def reincarnate(
    id: int | None, intent: str | None, discard_edits: bool, newest_export: bool, as_json: bool
) -> None:
    """Write the pulse and the flight recorder, by default of the latest conversation."""
    owner = lookup.owner()
    from conversations.handoff import reincarnate as handoff
    from conversations.importer.newest_export import import_newest_export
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
    files = handoff.reincarnate(conversation, intent, discard_edits=discard_edits)
    if files.notice:
        complain(f"{files.notice} --discard-edits renews them.")
    paths = {"pulse": str(files.pulse), "flight_recorder": str(files.flight_recorder)}
    if as_json:
        print_json(paths | {"conversation": conversation.pk})
        return
    say(f"Conversation {conversation.pk}: {conversation.title}")
    say(f"Pulse:           {files.pulse}\nFlight recorder: {files.flight_recorder}")
    say("Open a fresh chat. Unless `aim init` has set its client up, give it the pulse yourself.")


@click.command()
@click.argument("id", type=int)
@json_option
def resume(id: int, as_json: bool) -> None:
    """Write a pruned copy beside the client's file, and print how to open it."""
    conversation = lookup.conversation(lookup.owner(), id)
    from conversations.handoff import resume as handoff

    result = handoff.cut_what_is_due(conversation)
    if result.cuts and not as_json:
        say(result.note)
    resumed = handoff.resume(conversation)
    if resumed.move_to:
        complain(
            f"{conversation.client} has no folder for this chat on this machine."
            f" Put the copy into {resumed.move_to} where you run it."
        )
    if as_json:
        keys = ("path", "session_id", "command", "switch", "move_to")
        print_json({key: str(getattr(resumed, key)) for key in keys})
        return
    say(f"The copy is {resumed.path}\nOpen it with:\n  {resumed.command}")
    if resumed.switch:
        say(f"Or, in a running {conversation.client}, type:\n  {resumed.switch}")
