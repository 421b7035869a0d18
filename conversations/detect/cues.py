"""What a prompt is doing, told from its wording. Each function takes a prompt's own words."""

import re

from conversations.detect.prose import keywords, sentences


def pattern(source: str) -> re.Pattern[str]:
    """Verbose, case-blind, and with `~` for the space between two words."""
    return re.compile(source.replace("~", r"\s+"), re.VERBOSE | re.IGNORECASE)


# Words that open a clause without changing what it asks.
LEAD_IN = pattern(r"""
    (?:(?:ok(?:ay)?|actually|h+m+|wait|nope|nah|oh|ah|ugh|um+|oops|sorry|well|so|and|but
         |yeah|yes|honestly|please|pls|just|now|also|then|alright|hey|simply|maybe
         |no+(?!~(?:luck|change|difference|dice|joy))
         |you~know~what|go~ahead~and|let'?s|let~us|(?:can|could|would|will)~(?:you|we|u)
         |i(?:'d|~would)~(?:like|rather)(?:~you)?(?:~to)?|i~(?:want|need)(?:~you)?~to
         |i~think(?:~we~should)?|(?:we|you)~(?:should|need~to|have~to)
    )\b[\s,.!:;-]*)*+
""")
_PART_BREAK = pattern(r"[,;]?~(?:and|plus|then|also|&)~")
_ANOTHER_THING = pattern(r"(?:an?|fix(?!~(?:it|that|this)))~")
_NUDGE = pattern(r"""
    (?:(?:continue|go~on|carry~on|keep~(?:going|trying|looking|digging)|proceed|do~it|go~ahead
         |again|sure|try~(?:it~|that~)?(?:again|something~else)|retry|fix~(?:it|that|this)
         |any~(?:other~)?ideas?|please)\W*)*$
""")
BUILDING = r"""
    (?:add|create|build|implement|write|introduce|insert|put|install|set~up|generate|include|give~me
      |make(?:~me)?(?=~an?\b)|i~(?:want|need)(?=~an?\b)|use|try(?:~(?:using|adding|out))?)
"""
_TASK = pattern(rf"""
    (?:{BUILDING}|make|update|rename|refactor|change|move|remove|delete|document|translate|bump
      |upgrade|deploy|commit|push|explain|summari[sz]e|list|convert|migrate|replace|switch)\b
""")
_PRONOUN = pattern(r"\b(?:it|its|it's|them)\b|^(?:\w+~)?(?:that|this|those)\b")
# "Bigger", "in green", "a bit darker".
_FRAGMENT = pattern(
    r"(?:(?:a~(?:bit|little)|even|much|more|less|too|in|on~the)~\w+|\w+)(?:,?~please)?[.!]*"
)
_LASTING = pattern(r"""
      \b(?:from~now~on|going~forward|in~(?:the~)?future|next~time|as~a~rule|at~all~times
          |(?:don'?t|do~not)~ever|under~no~circumstances|remember(?:~to|~that|:)|keep~in~mind
          |whatever~you~do|(?:we|you)~(?:have~to|must|need~to)~(?:stay|keep|support|remain))
    | (?:^|[,;:(]\s*|\b(?:and|but|also|please|must|should|you|we)~)
      (?:always~\w+|never~(?!mind)\w+
        |(?:don'?t|do~not|must~not)~(?:touch|edit|modify|change|delete|remove|commit|push|run
                                      |use|add))
""")


def opening(sentence: str) -> str:
    """A sentence from the first word that matters."""
    sentence = sentence.strip(" \t*_(")
    lead = LEAD_IN.match(sentence)
    return sentence[lead.end() :] if lead else sentence


def is_nudge(words: str) -> bool:
    """Such as "Continue", "ok", a slash command, or nothing but pasted output."""
    return words.startswith(("/", "!")) or _NUDGE.match(opening(words)) is not None


def is_task(words: str) -> bool:
    return _TASK.match(opening(words)) is not None


def refers_back(words: str) -> bool:
    """Such as "Make it blue": its subject was named in an earlier prompt."""
    first = opening(next(iter(sentences(words)), ""))
    pronoun = _PRONOUN.search(first)
    if pronoun is None:
        return _FRAGMENT.fullmatch(first) is not None and not is_task(words)
    # In "Add a footer and centre it", the prompt names the subject itself.
    return len(keywords(first[: pronoun.start()])) <= 1


def gives_lasting_instruction(words: str) -> bool:
    return any(_LASTING.search(each) or _LASTING.search(opening(each)) for each in sentences(words))


def requests_in(words: str) -> list[str]:
    """The parts of a prompt that each ask for something which they name themselves."""
    parts = (opening(part) for sentence in sentences(words) for part in _PART_BREAK.split(sentence))
    return [
        part
        for part in parts
        if (is_task(part) and not refers_back(part)) or _ANOTHER_THING.match(part)
    ]
