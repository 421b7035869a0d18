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
_BROKEN = r"""
    (?:broken|break(?:s|ing)|broke|fail\w*|crash\w*|errors?|exceptions?|traceback|wrong|stuck
      |hang(?:s|ing)?|freez\w+|froze\w*|flak\w+|bug(?:s|gy)?|issues?|problems?|missing|blank
      |undefined|invalid|denied|refused|leak\w*|tim(?:es?|ed|ing)~out|timeouts?|throw\w*
      |rais(?:es|ing)|segfault\w*|panic\w*|[45]\d\d|\w+(?:error|exception)|cannot|can'?t|won'?t
      |unable|(?:not|n'?t|never|no~longer)~(?:work|load|start|run|build|compil|pass|show|render
                                            |open|connect|respond|appear|display|updat|sav|fir)\w*)
"""
_TROUBLE = pattern(
    rf"\b{_BROKEN}\b|n'?t~work|\b(?:fix|debug|slow|off~by|why~(?:is|are|does|do|did))\b"
)
_DENIED_TROUBLE = pattern(rf"\b(?:no(?:~more|~longer)?|without|not|stopped)~{_BROKEN}\b")
_STILL_FAILING = pattern(rf"""
      \bstill~(?:\w+~){{0,4}}?{_BROKEN}\b
    | \bstill~(?:not|nothing|(?:do|does|is|are|did|has|ca|wo)n'?t|happen\w*|occur\w*|there|red
               |no~(?:luck|good|go|change|effect|output|response)|(?:does|doing)~(?:it|that|this)
               |slow|empty|the~same|(?:get|see)(?:ting|ing)?~(?:it|that|this|the~same))\b
    | \b{_BROKEN}~(?:\w+~){{0,2}}?(?:still|again|persists?|remains?|is~back|came~back)\b
    | \bsame~(?:exact~)?(?:{_BROKEN}|thing~(?:happen\w*|again)|result|output|behaviou?r)\b
    | ^(?:the~)?same(?:~thing|~as~before)?\W*$
    | \b(?:did|does)(?:n'?t|~not)~(?:help|fix|solve|change~anything|do~(?:it|anything|the~trick))\b
    | (?:^|\b(?:that|this|it|fix)~)(?:(?:did|does|is)(?:n'?t|~not)|not)~work
    | ^(?:not~quite|that(?:~wasn'?t|~isn'?t|'s~not)~it)\b
    | ^(?:(?:that|this|it)(?:'s|~is)?~)?(?:fail(?:s|ed|ing)|crash(?:es|ed)|broken|worse)\b
    | \b(?:not|isn'?t|hasn'?t)~(?:been~|yet~)?(?:fixed|solved|resolved)\b
    | \bno~(?:luck|change|difference|dice|joy)\W*$ | \bnothing~(?:has~)?changed\b
    | \b(?:keeps?|continues?~to)~{_BROKEN}\b
""")
_BARE_NO = pattern(r"nope\b(?![\s,]+(?:that|all|nothing|thanks))|(?:no|nah)\W*$")
_SUPPOSING = pattern(
    r"\b(?:if|unless|in~case|whether|make~sure|ensure|should~still|so~(?:it|that))\b"
)
_SAME_ELSEWHERE = pattern(r"(?:fix|do|apply|check~for|look~for)~the~same\b")
_CONTRAST = pattern(r",?~(?:but|though|however)\b,?")
_PART_BREAK = pattern(r"[,;]?~(?:and|plus|then|also|&)~")
_ANOTHER_THING = pattern(r"(?:an?|fix(?!~(?:it|that|this)))~")
_SUCCESS = pattern(r"""
    (?:(?:that|this|it)(?:'s|~is)?~)?
    (?:works|worked|working~now|fixed(?:~it)?|did~it|solved|great|perfect|nice|awesome|excellent
      |good|cool|thanks?|thank~you|lgtm|looks~good)\b
""")
_NEW_SUBJECT = pattern(r"""
    (?:next|moving~on|separately|unrelated|meanwhile|by~the~way|btw
      |(?:an?other|new|different|separate|second|one~more)
       ~(?:bug|issue|problem|thing|task|topic|question))\b
""")
_NUDGE = pattern(r"""
    (?:(?:continue|go~on|carry~on|keep~(?:going|trying|looking|digging)|proceed|do~it|go~ahead
         |again|sure|try~(?:it~|that~)?(?:again|something~else)|retry|fix~(?:it|that|this)
         |any~(?:other~)?ideas?|please)\W*)*$
""")
_HINT = pattern(r"""
    (?:try|check|look|see|read|inspect|verify|test|(?:re-?)?run|restart|clear|print|log|debug
      |dig|think|search|might|perhaps|why|what~(?:about|if|else|does)|how~about
      |(?:did|have|are)~you|(?:is|could)~it|here(?:'s|~is|~are)
      |(?:add|enable|turn~on)~(?:some~|more~|a~)?
       (?:(?:debug|print|trac|verbose|breakpoint)\w*|log(?:s|ging)?)
      |i~(?:tried|checked|restarted|ran|cleared|see|get|got|noticed|reinstalled)
      |it(?:'s)?|that(?:'s)?|this|they|the~(?:logs?|output|console|error|trace))\b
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


def reports_trouble(words: str) -> bool:
    return _TROUBLE.search(_DENIED_TROUBLE.sub("", words)) is not None


def says_still_broken(words: str) -> bool:
    """Whether it denies that the last answer helped."""
    return denial_in(words) is not None


def denial_in(words: str) -> str | None:
    """What is said to be still broken, which is nothing in "still broken"; None for no denial."""
    if _BARE_NO.match(words):
        return ""
    for sentence in sentences(words)[:6]:
        for clause in map(opening, _CONTRAST.split(sentence)):
            clause = _DENIED_TROUBLE.sub("fine", clause)
            match = _STILL_FAILING.search(clause)
            if match and not (
                _SUPPOSING.search(clause[: match.end()]) or _SAME_ELSEWHERE.match(clause)
            ):
                return clause[: match.start()]
    return None


def confirms_success(words: str) -> bool:
    return _SUCCESS.match(opening(words)) is not None


def changes_subject(words: str) -> bool:
    if says_still_broken(words):
        return False
    return confirms_success(words) or _NEW_SUBJECT.match(opening(words)) is not None


def is_nudge(words: str) -> bool:
    """Such as "Continue", "ok", a slash command, or nothing but pasted output."""
    return words.startswith(("/", "!")) or _NUDGE.match(opening(words)) is not None


def is_hint(words: str) -> bool:
    """A step in a search for a cause, which makes no sense without the problem before it."""
    return _HINT.match(opening(words)) is not None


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
