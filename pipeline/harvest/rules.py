"""The rules that a person states, and those that they take back."""

import re
from collections.abc import Iterator, Sequence

from conversations.detect.cues import is_task
from conversations.detect.lexicon import Cue
from conversations.detect.prose import keywords, masked
from conversations.detect.trouble import reports_trouble
from conversations.timeline import Timeline
from pipeline.harvest.claims import named_by, names_a_rival
from pipeline.harvest.cues import PAUSE, after, cues_in
from pipeline.harvest.notes import CONTEXT, Kind, Note
from pipeline.harvest.speech import ASIDE, DOUBT, HEARSAY, INSULT, ONE_OFF, Sentence, own_sentences
from pipeline.harvest.subjects import is_about_practice
from pipeline.harvest.wording import as_sentence, lacks_antecedent, stands_alone

_rules = cues_in("rules")
_PREFACE, _POSTSCRIPT, _GENERAL = _rules("preface"), _rules("postscript"), _rules("general")
_STANDING, _PRACTICE, _INSTRUCTION = _rules("standing"), _rules("practice"), _rules("instruction")
_BACK_TO_WORK, _FORGETTING = _rules("back_to_work"), _rules("forgetting")
_FORBIDDING, _YOU_MUST = _rules("forbidding"), _rules("you_must")
_BREAK = re.compile(r"[,;]\s|\s[-—–]+\s|—|\s(?=(?:and|but|so) )")
# It says when or where a rule holds, and so belongs to it.
_CONDITION = re.compile(
    r"(?:when(?:ever)?|if|before|after|for|in|on|while|unless)\b[^,;]*[,:]\s*$", re.I
)
_BEHAVIOUR = re.compile(r"(?:the|this|that|it|there|my)\b", re.I)
_SPOKEN_TO = re.compile(r"(?:can|could|would|will) you (?:please )?(?=always|never|stop)", re.I)
_QUOTED_RULE = re.compile(r"[\"“]([^\"”\n]{12,280})[\"”]|^> ?(.{12,280})$", re.MULTILINE)
_REMINDER = re.compile(r"\b(?:rule|memory|convention|you (?:told|asked|said))\b", re.I)
_LONGEST_ANTECEDENT = 140


def rules_in(timeline: Timeline, prompt: int) -> Iterator[Note]:
    position = timeline.exchanges[prompt].start
    said = own_sentences(timeline.typed(prompt))
    for index, sentence in enumerate(said):
        if forgetting := _forgetting(sentence):
            about = forgetting if named_by(forgetting) else _rule_meant(timeline, prompt, index)
            yield Note(Kind.FORGET, about, (position,), needs=1)
            # "Forget the rule about tabs, use spaces from now on."
            sentence = Sentence(sentence.text.partition(forgetting)[2].lstrip(PAUSE))
        if rule := _rule(sentence, said[:index], said):
            yield Note(Kind.RULE, rule[0], (position,), needs=rule[1])


def _rule(
    sentence: Sentence, before: Sequence[Sentence], prompt: Sequence[Sentence]
) -> tuple[str, int] | None:
    """Its text, and how many conversations must say it."""
    if polite := _SPOKEN_TO.match(after(ASIDE, sentence.text)):
        sentence = Sentence(polite.string[polite.end() :].rstrip("?"))
    if sentence.is_question:
        return None
    found = [
        each for lead, tail in sentence.tails() if (each := _from(sentence, lead, tail, prompt))
    ]
    if not found:
        return None
    # The earliest holds the others: "Use pnpm, never use npm".
    text, needs = found[0][0], min(needs for _, needs in found)
    if INSULT.search(text) or DOUBT.search(masked(text)):
        return None
    if lacks_antecedent(text):
        text = _with_antecedent(text, sentence, before)
    lasts = not ONE_OFF.search(masked(sentence.text)) and stands_alone(text)
    return (text, needs) if lasts and len(keywords(text)) >= 1 + (needs > 1) else None


def _from(
    sentence: Sentence, lead: str, tail: str, prompt: Sequence[Sentence]
) -> tuple[str, int] | None:
    if HEARSAY.search(masked(after(ASIDE, lead))):
        return None
    text = after(ASIDE, after(_PREFACE, tail))
    is_declared = text != tail or sentence.is_listed_rule
    text = _without_request(text)
    if postscript := _POSTSCRIPT.search(masked(text)):
        text, is_declared = text[: postscript.start()].rstrip(", ") + text[postscript.end() :], True
    if is_declared:
        needs = 0 if tail.endswith(":") else 1
    else:
        needs = _needs(text, is_alone=_is_alone(lead, sentence, prompt))
    if not needs or (len(text.split()) < 2 and text.isascii()):
        return None
    if condition := _CONDITION.match(after(ASIDE, after(_PREFACE, lead))):
        text = f"{condition[0].strip()} {text}"
    return as_sentence(text), needs


def _needs(text: str, is_alone: bool) -> int:
    """0 for no rule at all."""
    words = masked(text)
    if _opens(_STANDING, words):
        return 1
    if _opens(_PRACTICE, words):
        return 2 if reports_trouble(words) else 1
    if not _opens(_INSTRUCTION, words):
        return 0
    # "The button should always be visible" describes a feature.
    if _BEHAVIOUR.match(words):
        return 2
    if _GENERAL.search(words) or names_a_rival(text):
        return 1
    return 1 if is_alone and is_about_practice(text) and not _YOU_MUST.match(words) else 2


def _opens(cue: Cue, words: str) -> bool:
    found = cue.search(words)
    if found is None:
        return False
    # English shows an order by the place of its verb; other languages, by its form.
    english = _rules(cue.name, "en")
    return bool(english.match(words)) or not english.search(words)


def _is_alone(lead: str, sentence: Sentence, prompt: Sequence[Sentence]) -> bool:
    """Whether no work is asked for, to which an instruction could be confined."""
    others = [each.text for each in prompt if each is not sentence]
    return not any(map(keywords, [after(ASIDE, lead), *(after(ASIDE, each) for each in others)]))


def _without_request(text: str) -> str:
    words = masked(text)
    for pause in _BREAK.finditer(words):
        rest = words[pause.end() :]
        is_request = (
            pause[0].strip() and is_task(rest) and re.match(r"(?:and )?\w+ (?:the|an?) ", rest)
        )
        is_rule = _CONDITION.match(words[: pause.end()]) or rest.startswith(("use", "and use"))
        if INSULT.search(rest[:30]) or ((_BACK_TO_WORK.match(rest) or is_request) and not is_rule):
            return text[: pause.start()]
    return text


def _with_antecedent(text: str, sentence: Sentence, before: Sequence[Sentence]) -> str:
    """As in "The files in gen/ are generated. Never edit them"."""
    start = sentence.text.lower().find(text[:12].lower().rstrip("."))
    lead = after(ASIDE, sentence.text[: max(start, 0)])
    if not keywords(lead) and before and not before[-1].is_question:
        lead = after(ASIDE, before[-1].text)
    lead = re.sub(r"[\s,]+(?:and|so|but)\W*$", "", lead)
    describes = re.search(r"\b(?:is|are|holds?|contains?|comes?|gets?)\b", lead)
    if not describes or len(lead) > _LONGEST_ANTECEDENT or reports_trouble(lead):
        return text
    return f"{as_sentence(lead)} {text}"


def _forgetting(sentence: Sentence) -> str:
    if sentence.is_question and not re.match(r"(?i)(?:can|could) you", sentence.text):
        return ""
    for _, tail in sentence.tails():
        tail = re.sub(r"(?i)^(?:can|could) you (?:please )?", "", tail)
        if (found := _FORGETTING.match(masked(tail))) and not ONE_OFF.search(masked(tail)):
            end = re.search(r"[,;]\s|\s[-—–]+\s|—", masked(tail)[found.end() :])
            return tail[: found.end() + end.start()] if end else tail
    return ""


def _rule_meant(timeline: Timeline, prompt: int, index: int) -> str:
    """The rule that "that rule" points at: one that the agent just quoted, else the last stated."""
    if prompt:
        for _, block in list(timeline.replies(prompt - 1))[-1:]:
            reply = block.text[-2000:]
            quoted = [each[1] or each[2] for each in _QUOTED_RULE.finditer(reply)]
            if len(quoted) == 1 and _REMINDER.search(reply):
                return as_sentence(quoted[0])
    for earlier in range(prompt, max(-1, prompt - CONTEXT - 1), -1):
        said = own_sentences(timeline.typed(earlier))
        for place in reversed(range(index if earlier == prompt else len(said))):
            rule = None if _forgetting(said[place]) else _rule(said[place], said[:place], said)
            if rule and rule[1] == 1:
                return rule[0]
    return ""
