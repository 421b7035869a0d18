"""Hand a conversation back to its client."""

import click

from aim_site.cli import lookup
from aim_site.cli.output import complain, json_option, print_json, say


@click.command()
@click.argument("id", type=int)
@json_option
def resume(id: int, as_json: bool) -> None:
    """Write a pruned copy beside the client's file, and print how to open it."""
    conversation = lookup.conversation(lookup.owner(), id)
    from conversations.actions import resuming

    resumed = resuming.resume(conversation)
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
