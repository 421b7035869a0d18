"""A chat's real context and cost, as the commands print them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from conversations.formats.jsontext import Json
from conversations.usage.prices import dollars
from conversations.usage.spending import usage_json

if TYPE_CHECKING:
    from conversations.models import Conversation


def stored_usage(conversations: Sequence["Conversation"]) -> dict["Conversation", Json]:
    """Return the `usage` key of each of one person's conversations."""
    from conversations.graveyard.costs import contexts_of
    from conversations.models import UsageSum
    from conversations.storage.spending import spending_by_conversation

    sums = UsageSum.objects.filter(conversation__owner__in={c.owner_id for c in conversations})
    if len(conversations) == 1:
        sums = sums.filter(conversation=conversations[0])
    spent = spending_by_conversation(sums)
    return {
        each: usage_json(each.gauge, context, spent[each.pk])
        for each, context in contexts_of(conversations).items()
    }


def usage_line(usage: Json) -> str:
    """Put a `usage` key into words."""
    model = f" ({usage['model']})" if usage["model"] else ""
    if usage["recorded"]:
        window = f" of {usage['window']:,}" if usage["window"] else ""
        size = f"{usage['context']:,}{window} tokens, about {usage['fixed']:,} fixed"
    else:
        size = f"about {usage['context']:,} tokens, an estimate from the text"
    line = f"Context{model}: {size}."
    if not usage["requests"]:
        return line
    tokens = sum(usage[key] for key in ("input", "cache_read", "cache_write", "output"))
    line += f" Requests: {usage['requests']:,}, with {tokens:,} tokens"
    if usage["cost"] is None:
        return f"{line}."
    line += f"; {dollars(usage['cost'])} at API prices"
    if unpriced := usage["unpriced_requests"]:
        line += f", without {unpriced:,} whose model has no price"
    return f"{line}."
