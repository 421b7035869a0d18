"""The element around all that A.I.M. gives to an agent, so that it is never taken for a prompt."""

import re

TAG = "aim-context"
_OWN_TAG = re.compile(rf"<(?=\s*/?\s*{TAG})", re.IGNORECASE)


def wrap(source: str, text: str) -> str:
    """The text cannot close the element early, whatever it quotes."""
    name = " ".join(re.sub(r'["<>]', " ", source).split())
    return f'<{TAG} source="{name}">\n{_OWN_TAG.sub("‹", text.strip())}\n</{TAG}>'
