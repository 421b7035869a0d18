"""Show a prompt as it was typed."""

from django.utils.html import format_html
from django.utils.safestring import SafeString

from conversations.detect.prose import holds_pasted
from conversations.display.markup import LONGEST, as_plain
from conversations.text import shortened

# In lines and characters: what stays in sight at each end of a long prompt, and the least that is
# worth a fold. The end stays because the question often follows the log.
_HEAD, _TAIL, _LEAST_FOLDED = (10, 1000), (3, 300), (8, 800)
# A log is looked for in this many characters.
_SEARCHED = 4000


def render_typed(text: str, id: str = "") -> SafeString:
    """Render a prompt with no Markdown, which would garble a log. Fold the middle of a long one.

    `id` is given to the fold, so that it stays open when the page is refreshed.
    """
    text = text.strip("\r\n").rstrip()
    start, stop = _reach(text, *_HEAD), len(text) - _reach(text[: -_TAIL[1] - 2 : -1], *_TAIL)
    middle = text[start:stop]
    if _reach(middle, *_LEAST_FOLDED) == len(middle):
        html = as_plain(text)
    else:
        lines = middle.count("\n") - 1
        amount = f"{lines:,} more lines" if lines > 1 else f"{len(middle):,} more characters"
        # Line breaks at the seams would show as empty lines, as each piece starts a line anyway.
        inner = middle.removeprefix("\n").removesuffix("\n")
        fold = format_html(
            '<details class="fold" id="{}"><summary>{}</summary>{}</details>',
            id or "typed",
            amount,
            as_plain(shortened(inner, LONGEST)),
        )
        html = as_plain(text[:start]) + fold + as_plain(text[stop:])
    is_log = "\n" in text and holds_pasted(text[:_SEARCHED])
    return format_html('<div class="pasted">{}</div>', html) if is_log else html


def _reach(text: str, lines: int, characters: int) -> int:
    """Return the length of the text's first lines. End at a break or a space, if there is one."""
    kept = "\n".join(text[:characters].split("\n")[:lines])
    if len(kept) < characters or len(text) == characters:
        return len(kept)
    return next((end for end in map(kept.rfind, "\n ") if end > characters // 2), characters)
