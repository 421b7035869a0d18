"""Tell which of a Eureka's prompts and errors are about the matter that its fix settles.

Trial and error is often a chain: each attempt ends one error and brings the next. The closing
answer speaks of the last link, so that is the matter, unless its words show otherwise.
"""

import re
from collections.abc import Sequence

from conversations.detect import cues, trouble
from conversations.detect.eurekas.stance import Stance, Step
from conversations.detect.failures import (
    errors_in,
    holds_a_log,
    same_error,
    signature,
    without_colour,
)
from conversations.text import one_line
from conversations.timeline import Timeline

# With more tasks and remarks than this since a complaint, the chat may have moved on.
_MOST_ASIDES = 2
# A text is about an error if it has this share of the error's words.
_TOLD = 0.6
_MOST_READ = 6000
# What a stored error may have in place of the chat's words: a redaction, or its clipped end.
_LEFT_OUT = re.compile(r"\[[\w -]+\]|…")
# "I get this error:", and then a message that does not call itself one.
_INTRODUCED = re.compile(r"\berror:\s[\s`]*(\S[^\n]{11,300})", re.I)
_LEAD_IN = re.compile(r"^[\w ,']+ (?:this|the|an) error (?=\()")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def last_matter(timeline: Timeline, prompts: Sequence[int]) -> list[int]:
    """Return the prompts about the last trouble among these, from the one that reported it."""
    chain: list[int] = []
    asides = 0
    persisting: set[str] = set()
    for prompt in reversed(prompts):
        stance = Stance(timeline, prompt)
        asides += not stance.complains and stance.step in (Step.TASK, Step.REMARK)
        has_error = bool(errors_told(stance.typed))
        is_report = has_error or _reports_anew(stance)
        # "The test still fails" does not go on from a complaint that names no test.
        is_other = bool(persisting) and persisting.isdisjoint(stance.subject) and not has_error
        if asides > _MOST_ASIDES or (is_report and is_other):
            break
        chain.insert(0, prompt)
        if is_report:
            break
        persisting |= trouble.subject_of_denial(stance.insistence or "")
    return chain


def _reports_anew(stance: Stance) -> bool:
    """Return whether a prompt describes trouble, and does not just say that it goes on."""
    if not stance.complains:
        return False
    if stance.adds_trouble or holds_a_log(stance.typed):
        return True
    return stance.insistence is None and len(stance.subject) > 1 and not cues.is_nudge(stance.words)


def errors_told(text: str) -> list[str]:
    """Return the errors in a text. One that ends in a colon takes in the line after it."""
    found = errors_in(text) or _INTRODUCED.findall(text[:_MOST_READ])
    return [_completed(error, text) for error in found]


def _completed(error: str, text: str) -> str:
    following = text.partition(error)[2].strip().partition("\n")[0] if error.endswith(":") else ""
    return _LEAD_IN.sub("", f"{error} {following}".strip())


def quoted_part(error: str) -> str:
    """Return the longest part of a stored error that is in the chat's own words."""
    return max(_LEFT_OUT.split(error), key=len).strip()


def shows(text: str, error: str) -> bool:
    """Return whether the text has this error, perhaps with other paths and numbers."""
    part = one_line(quoted_part(error)).casefold()
    if part and part in one_line(without_colour(text)).casefold():
        return True
    wanted = signature(error)
    return bool(wanted) and any(same_error(wanted, signature(each)) for each in errors_in(text))


def words_of(text: str) -> frozenset[str]:
    """Return the keywords by which a text is compared with another."""
    return trouble.subject_of(_HUMP.sub(" ", text[:_MOST_READ]))


def is_told(error: str, words: frozenset[str]) -> bool:
    """Return whether a text with these keywords speaks of the error."""
    return share_told(error, words) >= _TOLD


def share_told(error: str, words: frozenset[str]) -> float:
    """Return the share of an error's telling words that are among these."""
    identifying = signature(error)
    names = (name for name in re.findall(r"\w+", error) if name.lower() in identifying)
    wanted = words_of(" ".join(names))
    return len(wanted & words) / len(wanted) if wanted else 0
