"""Find the rules and decisions that a person states, and judge whether each is meant to last."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from conversations.detect.cues import ONE_OFF, is_task
from conversations.detect.lexicon import Cue
from conversations.detect.prose import keywords, masked
from conversations.detect.trouble import reports_trouble
from pipeline.harvest.claims import can_change_a_rule, names_a_rival
from pipeline.harvest.cues import PAUSE, after, cues_in
from pipeline.harvest.notes import AT_ONCE, IF_KEPT, IF_REPEATED, Note, NoteKind
from pipeline.harvest.own_words import (
    ASIDE,
    DOUBT,
    HEARSAY,
    INSULT,
    Sentence,
    passage_around,
)
from pipeline.harvest.parse_claims import NAME
from pipeline.harvest.subjects import is_about_practice
from pipeline.harvest.wording import LONGEST, as_sentence, is_vague, stands_alone

_rules = cues_in("rules")
_PREFACE, _POSTSCRIPT, _REMINDING = map(_rules, ("preface", "postscript", "reminding"))
_STANDING, _PRACTICE, _INSTRUCTION = map(_rules, ("standing", "practice", "instruction"))
_GENERAL, _PARTICULAR, _FEATURE = map(_rules, ("general", "particular", "feature"))
_BACK_TO_WORK, _RESERVING = map(_rules, ("back_to_work", "reserving"))
_FORBIDDING, _LASTING_REASON = map(_rules, ("forbidding", "lasting_reason"))
_ADVICE, _MEMORISE = map(_rules, ("advice", "memorise"))
_CAUTIONING, _REPORTED = map(_rules, ("cautioning", "reported"))
_SETTLING, _PROCEDURE, _HINTING = map(_rules, ("settling", "procedure", "hinting"))
_CHANGING, _RENAMING, _NAMING_PRACTICE = map(_rules, ("changing", "renaming", "naming_practice"))
_CONTRASTING = _rules("contrasting")
_NAMED = re.compile(r"[A-Z]\w|`|[^\x00-\x7f]|(?!the |an? )[a-z-]+ (?:for|as|instead) ")
# A sentence that finishes the change that the one before it began: "They go to R2 now."
_SEQUEL = re.compile(r"(?:It|They)(?:['’]\w+)? (?:replaces? .{1,60}|.{1,80} (?:now|instead))[.!]?$")
_BREAK = re.compile(r"[,;]\s|\s[-—–]+\s|—|\s(?=(?:and|but|so) )")
# A clause that says when or where a rule applies, and so is part of the rule.
_CONDITION = re.compile(
    r"(?:when(?:ever)?|if|before|after|for|in|on|while|unless)\b[^,;]*[,:]\s*$", re.IGNORECASE
)
_SPOKEN_TO = re.compile(r"(?:can|could|would|will) you (?:please )?(?=always|never|stop)", re.I)
_ONE_TASK = re.compile(r"(?:and )?(?!use)\w+ (?:the|an?) ")
_LONGEST_INSTRUCTION = 160


class _Statement(NamedTuple):
    kind: NoteKind
    text: str
    needs: int


def statements_in(said: Sequence[Sentence], position: int) -> Iterator[Note]:
    """Yield a note for each sentence that states a rule or a decision, in the person's words."""
    substantial = [each for each in said if keywords(after(ASIDE, each.text))]
    for index, sentence in enumerate(said):
        following = "".join(each.text for each in said[index + 1 : index + 2])
        if _MEMORISE.fullmatch(after(ASIDE, following).rstrip(PAUSE)):
            sentence = replace(sentence, is_declared=True)
        if found := _statement(sentence, is_alone=len(substantial) == 1):
            text = found.text
            goes_on = _SEQUEL.match(following) and can_change_a_rule(text)
            if goes_on and len(text) + len(following) < LONGEST:
                text = f"{text} {as_sentence(following)}"
            passage = passage_around(said, index)
            yield Note(found.kind, text, position, found.needs, passage=passage)


def _without_request(text: str) -> str:
    """Return the text up to where the person turns from the rule to the current task."""
    words = masked(text)
    for pause in _BREAK.finditer(words):
        rest = words[pause.end() :]
        is_request = pause[0].strip() and _ONE_TASK.match(rest) and is_task(rest)
        turns = _BACK_TO_WORK.match(rest) or is_request
        if INSULT.search(rest[:30]) or (turns and not _CONDITION.match(words[: pause.end()])):
            return text[: pause.start()]
    return text


def _statement(sentence: Sentence, is_alone: bool) -> _Statement | None:
    if polite := _SPOKEN_TO.match(after(ASIDE, sentence.text)):
        sentence = replace(sentence, text=polite.string[polite.end() :].rstrip("?"))
    if sentence.is_question or ONE_OFF.search(masked(sentence.text)):
        return None
    clauses = (_in_clause(sentence, lead, tail, is_alone) for lead, tail in sentence.tails())
    found = [each for each in clauses if each and stands_alone(each.text)]
    if not found:
        return None
    # Take the earliest that contains the firmest one, as in "Use pnpm, never use npm".
    firmest = min(found, key=lambda each: (each.needs, each.kind is NoteKind.DECISION))
    text = next(x.text for x in found if firmest.text.lower().rstrip(".") in x.text.lower())
    if INSULT.search(text) or DOUBT.search(masked(text)):
        return None
    return None if is_vague(text) else firmest._replace(text=text)


def _in_clause(sentence: Sentence, lead: str, tail: str, is_alone: bool) -> _Statement | None:
    """Like `_statement`, for the clause that starts `tail`. `lead` is the text before it."""
    lead = after(ASIDE, lead)
    if HEARSAY.search(masked(lead)) or _REPORTED.match(tail) or tail.endswith((":", "：")):
        return None
    rest = after(ASIDE, after(_PREFACE, tail))
    text = _without_request(rest)
    is_alone = is_alone and text == rest and not keywords(lead)
    may_be_temporary = _REMINDING.match(tail) or (_CAUTIONING.match(tail) and not is_alone)
    is_declared = rest != tail or sentence.is_declared
    if postscript := _POSTSCRIPT.search(masked(text)):
        text = text[: postscript.start()].rstrip(", ") + text[postscript.end() :]
        # In "Fix the build, we use Bun, remember that", a later clause is the one to remember.
        if _ONE_TASK.match(text.lower()) and "," in masked(text):
            return None
        is_declared = True
    kind, needs = NoteKind.RULE, _needs(text, is_alone)
    if needs != AT_ONCE and not is_declared and (settled := _needs_as_decision(text, lead)):
        kind, needs = NoteKind.DECISION, settled
    if is_declared and needs != AT_ONCE:
        # "Remember to close the issue" is as likely to be about today only.
        is_errand = may_be_temporary and not (is_about_practice(text) or "`" in text)
        needs = IF_REPEATED if is_errand else AT_ONCE
    elif needs and (sentence.is_in_spec or _is_half_said(text)):
        needs = max(needs, IF_REPEATED)
    if not needs or (text.isascii() and len(text.split()) < 2):
        return None
    if condition := _CONDITION.match(after(ASIDE, after(_PREFACE, lead))):
        text = f"{condition[0].strip()} {text}"
    return _Statement(kind, as_sentence(text), needs)


def _needs(text: str, is_alone: bool) -> int:
    """Return how many conversations must state this before it is a fact, or 0 if it is no rule.

    `is_alone` means that the prompt asks for no work to which the instruction could be limited.
    """
    words = masked(text)
    if _has_order(_STANDING, words):
        return IF_REPEATED if _FEATURE.match(words) else AT_ONCE
    # Said in passing: "I'll run the server myself", "don't run CI, too slow".
    if _RESERVING.match(words) or (_FORBIDDING.match(words) and _LASTING_REASON.search(words)):
        return AT_ONCE
    if _has_order(_PRACTICE, words):
        # "We use Stripe and the webhook fails" is only the background of a report.
        return IF_REPEATED if _BREAK.search(words) and reports_trouble(words) else AT_ONCE
    if (naming := _NAMING_PRACTICE.match(words)) and _opens_with_name(text[naming.end() :]):
        return IF_KEPT if reports_trouble(words) else AT_ONCE
    if (
        not _has_order(_INSTRUCTION, words)
        or len(words) > _LONGEST_INSTRUCTION
        or _FEATURE.match(words)
    ):
        return IF_KEPT if _is_hint(text) else 0
    if _GENERAL.search(words) or names_a_rival(text):
        return AT_ONCE
    if _ADVICE.match(words) and not is_about_practice(text):
        return 0
    is_general = is_alone and is_about_practice(text) and not _PARTICULAR.match(words)
    return AT_ONCE if is_general else IF_REPEATED


def _is_half_said(text: str) -> bool:
    """Return whether a choice is set against another that only the chat names."""
    return bool(_CONTRASTING.search(masked(text))) and not (
        _BREAK.search(text) or names_a_rival(text)
    )


def _is_hint(text: str) -> bool:
    """Return whether a clause that gives no order may still tell how the project works."""
    words = masked(text)
    is_specific = NAME.search(text) or is_about_practice(text)
    # "The topic is now live and the arm moves" reports progress.
    is_renaming = _RENAMING.match(words) and is_specific and " and " not in words
    is_change = _CHANGING.match(words) or is_renaming
    return bool(is_change or _HINTING.match(words)) and not reports_trouble(words)


def _needs_as_decision(text: str, lead: str) -> int:
    """Like `_needs`, for a choice such as "Let's go with Redis"."""
    settling = _SETTLING.match(masked(text))
    if settling is None or DOUBT.search(masked(lead)):
        return 0
    choice = text[settling.end() :].lstrip(PAUSE)
    if is_vague(choice) or _PROCEDURE.search(choice):
        return 0
    if _opens_with_name(choice) or text.lower().startswith("we decided"):
        return AT_ONCE
    return IF_REPEATED if len(keywords(choice)) > 1 or can_change_a_rule(text) else 0


def _opens_with_name(text: str) -> bool:
    """Return whether the text starts with a tool, a product or a command."""
    return bool(_NAMED.match(text.lstrip())) or names_a_rival(text)


def _has_order(cue: Cue, words: str) -> bool:
    """Return whether the cue matches: at the start in English, anywhere in other languages.

    English marks an order by putting the verb first; the others mark it by the verb's form.
    """
    english = replace(cue, language="en")
    return bool(english.match(words) or (cue.search(words) and not english.search(words)))
