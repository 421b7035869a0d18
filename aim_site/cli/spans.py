"""`aim spans` and `detect`: list what could be cut, and look for it again."""

from bisect import bisect_right
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.figures import stored_usage, usage_line
from aim_site.cli.output import (
    ProgressBar,
    complain,
    json_option,
    print_json,
    print_rows,
    say,
)
from conversations.cuts.payback import Payback
from conversations.formats.jsontext import Json
from conversations.transcript import SpanKind

if TYPE_CHECKING:
    from conversations.models import Conversation

_SHOWN_OF_PROMPT = 100


@click.command()
@click.argument("id", type=int)
@click.option("--prompts", is_flag=True, help="List its numbered prompts instead.")
@json_option
def spans(id: int, prompts: bool, as_json: bool) -> None:
    """List a conversation's spans and their state."""
    conversation = lookup.conversation(lookup.owner(), id)
    if prompts:
        _print_prompts(conversation, as_json)
        return
    rows = span_rows(conversation)
    columns = ["span", "state", "kind", "confidence", "found_by", "real_tokens", "repaid_after"]
    is_off = conversation.project.mode == conversation.project.Mode.OFF
    if is_off:
        empty = "Suggestions are off in this project."
    else:
        empty = "No dead ends were found in this conversation."
    print_rows(rows, [*columns, "topic", "reason"], as_json, empty)
    if as_json:
        return
    say(usage_line(stored_usage([conversation])[conversation]))
    if not rows:
        return
    together = rows[0]["all_suggested"]
    if together["repaid_after"]:
        say(
            f"Together the suggested cuts save about {together['saved_per_request']:,} tokens on"
            " each later request. Requests until that repays the lost prompt cache:"
            f" {together['repaid_after']:,}."
        )
    for row in rows:
        if row["size"] is not None and row["state"] == "suggested":
            say(
                f"Span {row['span']} is an unsolved loop of about {row['size']:,} tokens. It is not"
                f" cut: `aim reincarnate {id}` hands the chat to a fresh one."
            )


def _print_prompts(conversation: "Conversation", as_json: bool) -> None:
    from conversations.storage.messages import load, prompt_rows

    typed = (message.typed for message in load(prompt_rows(conversation)))
    rows = [
        {"prompt": number, "text": text if as_json else " ".join(text.split())[:_SHOWN_OF_PROMPT]}
        for number, text in enumerate(typed)
    ]
    print_rows(rows, ["prompt", "text"], as_json, "This conversation has no prompts.")


def span_rows(conversation: "Conversation") -> list[Json]:
    """Return the conversation's spans as `--json` prints them."""
    from conversations.graveyard.costs import costs_in
    from conversations.storage.messages import prompt_rows

    costs = costs_in([conversation.pk])
    together = costs.of(*conversation.spans.open())
    prompts = list(prompt_rows(conversation).values_list("position", "id"))
    starts = [position or 0 for position, _ in prompts]
    numbers = {id: number for number, (_, id) in enumerate(prompts)}
    rows = []
    for span in conversation.spans.on_the_page():
        first, last = (max(0, bisect_right(starts, end) - 1) for end in span.positions)
        leaving = [] if span.masks else set(span.message_ids)
        within = list(enumerate(prompts))[first : last + 1]
        if span.state == span.State.QUARANTINED and span.in_context:
            # The cut has already cost the prompt cache, so there is nothing left to repay.
            payback = _payback_json(Payback(costs.saved_alone_by(span))) | {"repaid_after": None}
        else:
            payback = _payback_json(costs.of(span))
        rows.append(
            {
                "span": span.pk,
                "state": span.status,
                "kind": span.kind,
                "confidence": span.confidence,
                "found_by": span.found_by,
                "first_prompt": first,
                "last_prompt": last,
                "kept_prompts": [index for index, (_, id) in within if id not in leaving],
                "problem_prompt": numbers.get(span.problem_id or 0),
                "tokens": span.saving,
                "real_tokens": span.saving and costs.size(span),
                "size": span.tokens if span.kind == SpanKind.LOOP else None,
                "topic": span.topic,
                "reason": span.reason,
                "in_context": span.in_context,
                "withdrawn": span.withdrawn,
                "standing_edits": span.files,
                "fix": span.fix,
                **payback,
                "all_suggested": _payback_json(together),
            }
        )
    return rows


def _payback_json(payback: Payback) -> Json:
    return {"saved_per_request": payback.saves, "repaid_after": payback.requests}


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
    from conversations.graveyard.detection import rerun
    from conversations.models import Conversation

    mine = Conversation.objects.filter(owner=owner).order_by("id")
    if project:
        mine = mine.filter(project=lookup.project(project))
    conversations = list(mine) if id is None else [lookup.conversation(owner, id)]
    bar = ProgressBar("Detecting", len(conversations))
    for conversation in conversations:
        with bar.showing(conversation.title, 1):
            rerun(conversation)
        count, tokens = conversation.spans.open().count(), conversation.tokens_to_win
        if as_json:
            print_json({"id": conversation.pk, "suggestions": count, "tokens": tokens})
        else:
            real = conversation.rough_to_win
            found = f"{count} suggestion{'s' * (count != 1)}, about {real:,} tokens"
            say(f"{conversation.pk:>4}  {conversation.title}: {found}")
    if not conversations:
        complain("There are no conversations to look at. Try `aim import PATH`.")
