"""Find requests to forget a rule, whether they name it or just say "that rule"."""

import re
from collections.abc import Iterator, Sequence

from conversations.detect.cues import ONE_OFF
from conversations.detect.prose import masked
from conversations.timeline import Timeline
from pipeline.harvest.claims import named_by, names_a_rival
from pipeline.harvest.cues import PAUSE, after, cues_in
from pipeline.harvest.notes import AT_ONCE, CONTEXT, Note, NoteKind
from pipeline.harvest.own_words import ASIDE, HEARSAY, Sentence, own_sentences
from pipeline.harvest.rules import statements_in
from pipeline.harvest.wording import as_sentence, plain

_rules = cues_in("rules")
_FORGETTING, _RETRACTING, _FORGET = map(_rules, ("forgetting", "retracting", "forget"))
_POLITE = re.compile(r"(?:can|could) you (?:please )?", re.IGNORECASE)
_END = re.compile(r"[,;]\s|\s[-—–]+\s|—|\sand (?=use|add|fix|make)")
_QUOTED_RULE = re.compile(r"[\"“]([^\"”\n]{12,280})[\"”]|^> ?(.{12,280})$", re.MULTILINE)
_REMINDER = re.compile(r"\b(?:rule|memory|convention|you (?:told|asked|said))\b", re.IGNORECASE)
_MOST_READ = 2000


def forgettings_in(timeline: Timeline, said: Sequence[Sentence], position: int) -> Iterator[Note]:
    prompt = timeline.prompt_at(position)
    for index, sentence in enumerate(said):
        if request := _request_in(sentence):
            about = (
                plain(request)
                if named_by(request)
                else _rule_referred_to(timeline, prompt, said[:index])
            )
            yield Note(NoteKind.FORGET, about, position, needs=AT_ONCE)
        elif index == 0 and prompt and _RETRACTING.match(after(ASIDE, sentence.text)):
            # A bare "Scratch that" is about a rule only if the last prompt was nothing else.
            last = own_sentences(timeline.typed(prompt - 1))
            rule = _last_rule(last) if len(last) == 1 else ""
            if (
                rule
                and len(rule) >= len(after(ASIDE, last[0].text)) / 2
                and not timeline.edited(prompt - 1)
            ):
                yield Note(NoteKind.FORGET, rule, position, needs=AT_ONCE)


def still_meant(said: Sequence[Sentence]) -> list[Sentence]:
    """Return the sentences without any request to forget, so its rule is not harvested again."""
    kept = []
    for sentence in said:
        request = _request_in(sentence)
        if request:
            rest = sentence.text.partition(request)[2]
            sentence = Sentence(rest.lstrip(PAUSE))
        kept.append(sentence)
    return kept


def _request_in(sentence: Sentence) -> str:
    """Return the part of the sentence that asks to forget a rule, or an empty string."""
    for lead, tail in sentence.tails():
        if polite := _POLITE.match(tail):
            tail = tail[polite.end() :].rstrip("?")
        if (sentence.is_question and not polite) or HEARSAY.search(masked(lead)):
            continue
        words = masked(tail)
        found = _FORGETTING.match(words) or _FORGET.match(words)
        if found and not ONE_OFF.search(words):
            end = _END.search(words, found.end())
            request = tail[: end.start()] if end else tail
            # "Forget about pnpm" names a rule; "Forget about the footer" does not.
            if _FORGETTING.match(words) or names_a_rival(request[found.end() :]):
                return request
    return ""


def _rule_referred_to(timeline: Timeline, prompt: int, before: Sequence[Sentence]) -> str:
    """Return the rule that "that rule" means.

    That is one earlier in this prompt, else one that the agent just quoted, else the last stated.
    """
    if rule := _last_rule(before):
        return rule
    for _, block in list(timeline.replies(prompt - 1))[-1:] if prompt else ():
        reply = block.text[-_MOST_READ:]
        quoted = [each[1] or each[2] for each in _QUOTED_RULE.finditer(reply)]
        if len(quoted) == 1 and _REMINDER.search(reply):
            return as_sentence(quoted[0])
    for earlier in reversed(range(max(0, prompt - CONTEXT), prompt)):
        if rule := _last_rule(own_sentences(timeline.typed(earlier))):
            return rule
    return ""


def _last_rule(said: Sequence[Sentence]) -> str:
    notes = statements_in(still_meant(said), 0)
    rules = [note.text for note in notes if note.kind is NoteKind.RULE and note.needs == AT_ONCE]
    return rules[-1] if rules else ""
