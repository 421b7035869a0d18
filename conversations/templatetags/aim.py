import re
from itertools import zip_longest

from django import template
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from conversations.index.snippets import Snippet
from conversations.redaction.choices import field_value
from conversations.text import relative_path
from conversations.usage.prices import dollars

_UNDER_CONVERSATIONS = ("copies", "folders", "judge", "projects", "shared", "spans")
_SECTIONS = dict.fromkeys(_UNDER_CONVERSATIONS, "conversations") | {"sync": "engrams"}
# Text with only whole marks in it, so that tags nest.
_INSIDE = r"((?:[^`<]|<mark>[^`*<]*</mark>)+?)"
# A snippet is one line, so a fenced block shows as inline code, without its language.
_FENCED = re.compile(rf"`{{3,}}(?:[\w+-]* )?{_INSIDE} ?`{{3,}}")
_STYLED = re.compile(rf"`{_INSIDE}`|(?<!\w)\*\*(?!\s){_INSIDE}(?<!\s)\*\*(?!\w)")

register = template.Library()
register.filter(field_value)
register.filter(dollars)


@register.filter
def compact(number: int) -> str:
    """Round an estimate to three digits: 840, 12.4k, 1.2M."""
    if number < 0:
        return f"−{compact(-number)}"
    for unit, suffix in ((1_000_000_000, "B"), (1_000_000, "M"), (1000, "k")):
        if number >= unit * 0.9995:
            return f"{number / unit:.{0 if number >= 99.95 * unit else 1}f}{suffix}"
    return str(number)


@register.filter
def ticks(text: str) -> SafeString:
    """Render the `code` in one line of text, and escape the rest."""
    parts = re.split(r"`([^`\n]+)`", text)
    pairs = zip_longest(parts[::2], parts[1::2])
    return format_html_join(
        "",
        "{}{}",
        ((plain, format_html("<code>{}</code>", code) if code else "") for plain, code in pairs),
    )


@register.filter
def excerpt(snippet: Snippet) -> SafeString:
    """Render a search snippet: highlight its matches, and style its `code` and **bold**."""
    marked = "".join(
        f"<mark>{escape(text)}</mark>" if is_match else escape(text)
        for text, is_match in snippet.parts
    )
    marked = _FENCED.sub(r"`\1`", marked)
    styled = _STYLED.sub(lambda m: f"<code>{m[1]}</code>" if m[1] else f"<b>{m[2]}</b>", marked)
    return SafeString(styled)


@register.filter
def relative_to(path: str, folder: str) -> str:
    return relative_path(folder, path)


@register.filter
def section(path: str) -> str:
    """Return the name of the top bar's link that a page belongs to."""
    first = path.replace("/shared/graveyard/", "/graveyard/").lstrip("/").partition("/")[0]
    return _SECTIONS.get(first, first)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)
