"""The `aim judge` commands that choose a model, give consent and set the budget."""

import sys
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.output import say
from conversations.errors import Refusal

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from conversations.judge.recipients import Recipient

_ROUTES = ["claude", "codex", "command", "endpoint", "chat"]


@click.command()
@click.argument("route", type=click.Choice(_ROUTES), required=False)
@click.option("--model", default="", help="For claude and codex. By default, the client's choice.")
@click.option("--command", "line", default="", help="For command. It reads standard input.")
@click.option("--budget", type=int, help="Tokens a day.")
@click.option(
    "--new-chats/--no-new-chats", default=True, help="Judge new chats when they go quiet."
)
@click.option("--yes", is_flag=True, help="Agree without being asked.")
def on(
    route: str | None, model: str, line: str, budget: int | None, new_chats: bool, yes: bool
) -> None:
    """Show what would be sent, and to whom, and turn the judge on if you agree.

    Without a route, it takes the first client that is installed, or else the endpoint.
    """
    owner = lookup.owner()
    from conversations.judge import recipients
    from conversations.judge.tasks import turn_on

    if line and (model or route not in (None, "command")):
        raise click.UsageError("--command goes with no other route, and with no --model.")
    if line:
        recipient = recipients.at_command(line)
    else:
        recipient = recipients.recipient_for(owner, route or _first_route(owner), model)
    if problem := recipient.problem:
        raise Refusal(problem)
    _show_terms(owner, recipient, budget, new_chats)
    if not yes:
        if not sys.stdin.isatty():
            raise Refusal("The judge was not turned on. Add --yes to agree.")
        click.confirm("Turn the judge on?", abort=True)
    if line:
        recipients.set_command(owner, line)
    turn_on(owner, recipient, budget, new_chats)
    start = "`aim judge run`" if recipient.route else "/aim-judge in a chat"
    say(f"The judge is on. Your history is judged only when you ask, with {start}.")


def _first_route(owner: "User") -> str:
    from conversations.judge.recipients import recipients_for

    first = recipients_for(owner)[0]
    if first.route is None:
        raise Refusal(
            "Neither claude nor codex is on the PATH. Set an endpoint with `aim judge endpoint`,"
            " give --command, or choose `aim judge on chat`."
        )
    return first.name


def _show_terms(owner: "User", recipient: "Recipient", budget: int | None, new_chats: bool) -> None:
    from conversations.judge.consent import budget_with
    from conversations.judge.status import backlog_of, preview_of
    from conversations.models import Conversation

    budget = budget_with(owner, recipient, budget)
    mine = Conversation.objects.filter(owner=owner)
    preview, backlog = preview_of(mine, recipient.overhead), backlog_of(mine, recipient.overhead)
    for text in preview.texts:
        say(text)
    chat = f"conversation {preview.conversation.pk}" if preview.conversation else "a demo chat"
    say(f"That is all that {chat} would send. It would cost about {preview.tokens:,} tokens.")
    say(f"Such outlines of your chats will be sent to {recipient.description}.")
    say("So will a project's memory, to compare it with the facts that are found in them.")
    say(f"Conversations waiting: {backlog.conversations:,}, for about {backlog.tokens:,} tokens.")
    unasked = "New chats are sent when they go quiet" if new_chats and recipient.route else ""
    say(f"{unasked or 'Nothing is sent unasked'}. The budget is {budget:,} tokens a day.")


@click.command()
def off() -> None:
    """Turn the judge off, and stop its runs. What it found stays."""
    owner = lookup.owner()
    from conversations.judge.consent import withdraw_consent

    withdraw_consent(owner)
    say("The judge is off.")


@click.command()
@click.argument("tokens", type=int)
def budget(tokens: int) -> None:
    """Set the most tokens that the judge may spend in a day."""
    owner = lookup.owner()
    from conversations.judge.consent import change_terms

    change_terms(owner, tokens)
    say(f"The budget is {tokens:,} tokens a day.")


@click.command()
@click.argument("api", type=click.Choice(["openai", "anthropic"]), required=False)
@click.argument("model", required=False)
@click.option("--url", default="", help="Its address, if it is not the vendor's own.")
@click.option("--key", "reads_key", is_flag=True, help="Ask for a key, or read standard input.")
@click.option(
    "--allowance",
    type=click.IntRange(0),
    help="The highest budget of those who are no administrators.",
)
@click.option("--remove", is_flag=True, help="Forget the endpoint and its key.")
def endpoint(
    api: str | None,
    model: str | None,
    url: str,
    reads_key: bool,
    allowance: int | None,
    remove: bool,
) -> None:
    """Set the endpoint that people can choose. This sends nothing, and turns nothing on.

    A stored key is kept only while the address stays the same.
    """
    owner = lookup.owner()
    from conversations.judge import recipients

    if remove:
        recipients.remove_endpoint(owner)
        say("No endpoint is set.")
        return
    if not (api and model):
        raise click.UsageError("Name the API and the model, or give --remove.")
    key = _read_key() if reads_key else None
    stored = recipients.set_endpoint(owner, recipients.Api(api), model, url, key, allowance)
    say(f"The endpoint is {stored.route().recipient}, with {'a' if stored.key else 'no'} key.")


def _read_key() -> str:
    key: str = click.prompt("Key", hide_input=True) if sys.stdin.isatty() else sys.stdin.read()
    return key.strip()
