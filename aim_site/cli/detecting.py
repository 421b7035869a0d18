"""Commands that run the detectors again, and say how much they may do."""

import click

from aim_site.cli import lookup
from aim_site.cli.output import ProgressBar, complain, json_option, print_json, say, status_line


@click.command()
@click.argument("id", type=int, required=False)
@click.option("--project", default="", help="Only this project's conversations.")
@json_option
def detect(id: int | None, project: str, as_json: bool) -> None:
    """Run the detectors again over stored conversations, by default all.

    Suggestions are brought up to date. Decisions stay, and nothing is cut or restored.
    """
    if id is not None and project:
        raise click.UsageError("Give a conversation's id or --project, not both.")
    owner = lookup.owner()
    from conversations.actions.detecting import rerun
    from conversations.models import Conversation

    mine = Conversation.objects.filter(owner=owner).order_by("id")
    mine = mine.filter(project=lookup.project(project)) if project else mine
    conversations = list(mine) if id is None else [lookup.conversation(owner, id)]
    bar = ProgressBar("Detecting", len(conversations))
    for conversation in conversations:
        with bar.showing(conversation.title, 1):
            rerun(conversation)
        count, tokens = conversation.spans.open().count(), conversation.tokens_to_win
        if as_json:
            print_json({"id": conversation.pk, "suggestions": count, "tokens": tokens})
        else:
            found = f"{count} suggestion{'s' * (count != 1)}, about {tokens:,} tokens"
            say(f"{conversation.pk:>4}  {conversation.title}: {found}")
    if not conversations:
        complain("There are no conversations to look at. Try `aim import PATH`.")


@click.command("mode")
@click.argument("name")
@click.argument("mode", type=click.Choice(["suggest", "auto", "off"]), required=False)
@json_option
def project_mode(name: str, mode: str | None, as_json: bool) -> None:
    """Show a project's mode, or set that of a project, new or not.

    In auto, sure flip-flops and Eurekas are quarantined as they arrive. Off suggests nothing.
    """
    owner = lookup.owner()
    from conversations.actions.detecting import rerun_project
    from conversations.actions.modes import set_mode
    from conversations.actions.projects import project_named

    project = project_named(name, owner) if mode else lookup.project(name)
    if mode and set_mode(owner, project, mode):
        with status_line(f"Detecting again in {project}"):
            rerun_project(project.pk)
    if as_json:
        print_json({"project": project.name, "mode": project.mode})
    else:
        say(f"{project} is in {project.mode} mode.")
    if not project.conversations.exists():
        complain("That project has no conversations yet. `aim project list` shows those that do.")
