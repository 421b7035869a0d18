"""Tell an agent's `<EUREKA>` from a mention of the tag."""

import re

from conversations.detect.cues import pattern
from conversations.detect.prose import outside_code, without_inline_code

_TAG = re.compile(r"<EUREKA ?/?>(?P<wrapped>(?:(?!<EUREKA).)*?</EUREKA>)?", re.DOTALL)
_ANY_TAG = re.compile(r"</?EUREKA ?/?>")
_SENTENCE_START = re.compile(r"(?:[.!?…]\W*\s|\n)(?!.*(?:[.!?…]\W*\s|\n))", re.DOTALL)
# The tag is the object of the words before it, or attached to them as in `List<EUREKA>`.
_LEADS_TO_MENTION = pattern(r"""
      (?:\w|["'“‘(\[\\])$
    | \b(?:the|an?|no|any|with|without|of|for|as|like|in|on|about|to|is|called|named|says?|said
          |contains?|literal
          |(?:us|writ|includ|pars|ignor|handl|match|detect|see|add|emit|output|append|print|put
             |send|sent|find|mention|recogni[sz]|typ|strip|expect|support)(?:e|es|s|ed|t?ing)?
        )[\s*_]+$
    | \b(?:eureka~(?:tag|marker)|(?:the|this|that)~(?:tag|marker|keyword)(?:~is)?\W*$
          |for~example|e\.g\.|such~as
          |i(?:'ll|~will|~would|~should|~must|~won'?t)~(?:end|finish|close|reply|respond|mark))
""")
# The tag is the subject of the words after it.
_GOES_ON_ABOUT_IT = re.compile(
    r"""["'”’]
    | [ *_]+(?:tags?|markers?|tokens?|blocks?|keyword|protocol|is|are|was|isn't|means|marks
              |signals|tells|closes|triggers|appears|goes|should|must|will|would|can|only|when
              |whenever|if|once|to|at|in|and|or|as|after|before|yet|until|for|from)\b""",
    re.VERBOSE,
)


def carries_tag(text: str) -> bool:
    if "<EUREKA" not in text:
        return False
    prose = without_inline_code(outside_code(text))
    return any(_is_meant(prose, tag) for tag in _TAG.finditer(prose))


def _is_meant(prose: str, tag: re.Match[str]) -> bool:
    before = prose[max(0, tag.start() - 200) : tag.start()]
    if boundary := _SENTENCE_START.search(before):
        before = before[boundary.end() :]
    before = before.lstrip(" *_#")
    if tag["wrapped"] and not re.search(r"\w", tag["wrapped"].removesuffix("</EUREKA>")):
        return not before and not prose[tag.end() :].partition("\n")[0].strip()
    return not _LEADS_TO_MENTION.search(before) and not _GOES_ON_ABOUT_IT.match(prose, tag.end())


def is_only_tag(text: str) -> bool:
    return not re.search(r"\w", _ANY_TAG.sub("", text))
