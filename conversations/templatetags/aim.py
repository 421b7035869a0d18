import re
from itertools import zip_longest

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

register = template.Library()


@register.filter
def compact(number: int) -> str:
    """An estimate deserves no more than three digits: 840, 12.4k, 1.2M."""
    for unit, suffix in ((1_000_000, "M"), (1000, "k")):
        if number >= unit * 0.9995:
            return f"{number / unit:.{0 if number >= 99.95 * unit else 1}f}{suffix}"
    return str(number)


@register.filter
def ticks(text: str) -> SafeString:
    """One line in which `code` is set as code. All the rest stays text."""
    parts = re.split(r"`([^`\n]+)`", text)
    pairs = zip_longest(parts[::2], parts[1::2])
    return format_html_join(
        "",
        "{}{}",
        ((plain, format_html("<code>{}</code>", code) if code else "") for plain, code in pairs),
    )


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)
