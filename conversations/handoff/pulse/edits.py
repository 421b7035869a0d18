"""The frame around a pulse, and how a person's edits outlast its being written again."""

import re
from collections import Counter
from collections.abc import Callable

from conversations.cuts.injection import PULSE_END, PULSE_OPENING

_BEFORE_HEADING = re.compile(r"^(?=#{2,3} )", re.MULTILINE)

# A heading, and how many like it came before.
_Key = tuple[str, int]


def framed(body: str, recorder: str) -> str:
    """Return the whole pulse. By its first and last lines, A.I.M. knows it again.

    `recorder` says where the flight recorder is.
    """
    # Omit the chat's title, because one made from the first prompt could name withdrawn work.
    rest = f"What is shortened or missing here is in the flight recorder, {recorder}"
    return f"# Pulse\n\n{PULSE_OPENING} {rest}\n\n{body}\n\n{PULSE_END}\n"


def body_of(pulse: str) -> str:
    """Return the part of a pulse that a person may edit."""
    return pulse.split("\n\n", 2)[-1].strip().removesuffix(PULSE_END).strip()


def without_secrets_in_pulse(pulse: str, clean: Callable[[str], str]) -> str:
    """Apply `clean` to a finished pulse, except its header, whose path may look like a secret."""
    *head, rest = pulse.split("\n\n", 2)
    return "\n\n".join([*head, clean(rest)])


def with_edits(before: str, edited: str, fresh: str) -> str:
    """Return `fresh` with the edits that made `edited` out of `before`.

    The unit is a heading with its text. One that the person changed, added or deleted stays so.
    """
    old, theirs, new = _parts(before), _parts(edited), _parts(fresh)
    if list(old.items()) == list(theirs.items()):
        return fresh
    if list(old.items()) == list(new.items()):
        return edited
    merged = {key: text for key, text in new.items() if key in theirs or key not in old}
    order = list(merged)
    place = 0
    for key, text in theirs.items():
        if text != old.get(key):
            merged[key] = text
            if key not in order:
                order.insert(place, key)
        if key in order:
            place = order.index(key) + 1
    return "\n\n".join(merged[key] for key in order)


def edited_headings(before: str, edited: str) -> list[str]:
    """Return the headings under which the two texts differ."""
    old, theirs = _parts(before), _parts(edited)
    return [key[0].lstrip("# ") or "Top" for key in old | theirs if old.get(key) != theirs.get(key)]


def without_section(body: str, heading: str) -> str:
    return "\n\n".join(text for key, text in _parts(body).items() if key[0] != heading)


def _parts(body: str) -> dict[_Key, str]:
    parts = {}
    seen: Counter[str] = Counter()
    for text in filter(None, map(str.strip, _BEFORE_HEADING.split(body))):
        heading = text.partition("\n")[0].strip() if _BEFORE_HEADING.match(text) else ""
        parts[heading, seen[heading]] = text
        seen[heading] += 1
    return parts
