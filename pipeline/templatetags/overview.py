"""How the Overview's amounts are written."""

from django import template

from conversations.templatetags.aim import compact
from conversations.usage.prices import dollars
from pipeline.overview.amounts import Amount

register = template.Library()


@register.filter
def money(amount: Amount) -> str:
    return "" if amount.cost is None else dollars(amount.cost)


@register.filter
def tokens(amount: Amount) -> str:
    """Write its tokens. "≈" says that some of them are estimated."""
    return "≈" * bool(amount.estimated) + compact(amount.all_tokens)


@register.filter
def size(amount: Amount) -> str:
    """Write its cost or, if it has none, its tokens."""
    return money(amount) or f"{tokens(amount)} tokens"


@register.filter
def percent_of(part: Amount, whole: Amount) -> float:
    """Return its share of the whole's cost or, if that has none, of the tokens."""
    if whole.cost:
        return round(100 * (part.cost or 0) / whole.cost, 2)
    return round(100 * part.all_tokens / whole.all_tokens, 2) if whole.all_tokens else 0


@register.filter
def tick(value: float, of_cost: bool) -> str:
    """Write a round value on an axis."""
    if of_cost:
        return f"${value:,.2f}".removesuffix(".00")
    return compact(round(value)).replace(".0", "")
