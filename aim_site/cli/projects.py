"""`aim project`: list and merge projects, move conversations, and set the mode."""

import click

from aim_site.cli import lookup
from aim_site.cli.output import (
    complain,
    json_option,
    print_json,
    print_rows,
    say,
    status_line,
)


@click.group()
def project() -> None:
    """List and merge projects, and move conversations between them."""


@project.command("list")
@json_option
def project_list(as_json: bool) -> None:
    """List the projects, with the folders and remotes that lead to each."""
    owner = lookup.owner()
    from conversations.projects.projects import projects_of

    rows = [
        {
            "project": each.name,
            "conversations": each.conversations.filter(owner=owner).count(),
            "aliases": [alias.value for alias in each.aliases.all()],
        }
        for each in projects_of(owner).prefetch_related("aliases")
    ]
    print_rows(rows, ["project", "conversations", "aliases"], as_json, "There are no projects yet.")


@project.command("merge")
@click.argument("names", nargs=-1, required=True)
@click.option("--into", required=True, help="The project that they become, new or not.")
@json_option
def project_merge(names: tuple[str, ...], into: str, as_json: bool) -> None:
    """Make several projects one, or rename one."""
    owner = lookup.owner()
    from conversations.projects.projects import merge_projects

    merged = merge_projects(owner, [lookup.project(name) for name in names], into)
    if as_json:
        print_json({"project": merged.name})
    else:
        say(f"Merged into {merged}.")


@project.command("move")
@click.argument("id", type=int)
@click.argument("name")
@json_option
def project_move(id: int, name: str, as_json: bool) -> None:
    """Move one conversation to a project, new or not."""
    conversation = lookup.conversation(lookup.owner(), id)
    from conversations.projects.projects import move_conversation, project_named

    move_conversation(conversation, project_named(name, conversation.owner))
    if as_json:
        print_json({"id": id, "project": conversation.project.name})
    else:
        say(f"Moved to {conversation.project}.")


@project.command("mode")
@click.argument("name")
@click.argument("mode", type=click.Choice(["suggest", "auto", "lean", "off"]), required=False)
@json_option
def project_mode(name: str, mode: str | None, as_json: bool) -> None:
    """Show a project's mode, or set that of a project, new or not.

    In auto, sure flip-flops and Eurekas are quarantined as they arrive. Lean also sets old
    work aside whenever that pays. Off suggests nothing.
    """
    owner = lookup.owner()
    from conversations.graveyard.detection import rerun_project
    from conversations.projects.projects import project_named, set_mode
    from conversations.upkeep.books import offer_for

    project = project_named(name, owner) if mode else lookup.project(name)
    if mode and set_mode(owner, project, mode):
        with status_line(f"Detecting again in {project}"):
            rerun_project(project.pk)
    if as_json:
        print_json({"project": project.name, "mode": project.mode})
    else:
        say(f"{project} is in {project.mode} mode.")
    if not (as_json or mode) and project.mode != project.Mode.LEAN:
        with status_line(f"Replaying the latest chats of {project}"):
            count, savings = offer_for(project, owner)
        if count:
            say(f"Lean mode, replayed on your latest {count} chat{'s' * (count != 1)}: {savings}.")
    if not project.conversations.exists():
        complain("That project has no conversations yet. `aim project list` shows those that do.")
