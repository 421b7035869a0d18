from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()


@register.filter
def compact(number: int) -> str:
    """An estimate deserves no more than three digits: 840, 12.4k, 1.2M."""
    for unit, suffix in ((1_000_000, "M"), (1000, "k")):
        if number >= unit * 0.9995:
            return f"{number / unit:.{0 if number >= 99.95 * unit else 1}f}{suffix}"
    return str(number)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)
