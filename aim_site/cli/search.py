"""`aim search`."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.output import complain, json_option, print_rows

if TYPE_CHECKING:
    from django.contrib.auth.models import User

_DAY = click.DateTime(["%Y-%m-%d"])


class SearchCommand(click.Command):
    """A command whose query may look like options, such as `--force` or `-lah`.

    Only a lone `-h` asks for help.
    """

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, ["--help"] if args == ["-h"] else args)


@click.command(cls=SearchCommand, context_settings={"help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--project", default="", help="Only in this project.")
@click.option("--client", default="", help="Only from this client or format.")
@click.option("--conversation", type=int, metavar="ID", help="Only in this conversation.")
@click.option("--since", type=_DAY, help="Only from this day on (UTC).")
@click.option("--until", type=_DAY, help="Only through this day (UTC).")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.option(
    "--group", is_flag=True, help="Group by conversation. The limit then counts conversations."
)
@json_option
def search(
    query: tuple[str, ...],
    project: str,
    client: str,
    conversation: int | None,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    group: bool,
    as_json: bool,
) -> None:
    """Search messages, best first, by keywords or a plain question."""
    owner = lookup.owner(only_reads=True)
    from conversations.search import messages

    filters = messages.Filters(
        project=lookup.project(project) if project else None,
        conversation=None if conversation is None else lookup.conversation(owner, conversation),
        formats=lookup.formats(client) if client else None,
        since=since.date() if since else None,
        until=until.date() if until else None,
    )
    finish_index(owner)
    if group:
        groups = messages.search_by_conversation(owner, " ".join(query), limit, **filters)
        hits = [hit for each in groups for hit in each.hits]
    else:
        hits = messages.search(owner, " ".join(query), limit, **filters)
    rows = [
        {
            "conversation": hit.message.conversation_id,
            "line": hit.message.line,
            "snippet": str(hit.snippet),
            "message": hit.message.pk,
            "title": hit.message.conversation.title,
            "speaker": hit.speaker,
            "entry": hit.cut.pk if hit.cut else None,
        }
        for hit in hits
    ]
    print_rows(rows, ["conversation", "line", "speaker", "snippet"], as_json, "Nothing matches.")


def finish_index(owner: "User") -> None:
    """Index what an upgrade has left to the worker, as none may be running."""
    from conversations.models import Conversation
    from conversations.search.refill import refill

    own = Conversation.objects.filter(owner=owner)
    if left := refill(own, seconds=2):
        complain(f"The search index is being rebuilt after an upgrade. Conversations left: {left}.")
        refill(own)
