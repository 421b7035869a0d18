"""What a person settled: in their own words, or by picking one of the agent's options."""

import re
from collections.abc import Iterator, Sequence

from conversations.detect.prose import keywords, masked
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, blocks_in
from pipeline.harvest.claims import names_a_rival
from pipeline.harvest.cues import PAUSE, after, cues_in
from pipeline.harvest.notes import Kind, Note
from pipeline.harvest.options import Offer, Option, answers_to, offer_in
from pipeline.harvest.speech import ASIDE, DOUBT, HEARSAY, INSULT, ONE_OFF, Sentence, own_sentences
from pipeline.harvest.wording import ARROW, LONGEST, as_sentence, is_passing, stands_alone

_decisions = cues_in("decisions")
_SETTLING, _ADOPTING, _PICKING = map(_decisions, ("settling", "adopting", "picking"))
_OPTION, _PROCEDURE, _ASKING_ONLY = map(_decisions, ("option", "procedure", "asking_only"))
_BACK_TO_WORK = cues_in("rules")("back_to_work")
_ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3}
_ORDINAL = re.compile(rf"(?:the )?({'|'.join(_ORDINALS)}) (?:one|option|approach)\b", re.I)
_LABEL = re.compile(r"#?([A-Ea-e1-9])(?![\w/'’]|[.-]\w)")
# After a bare letter or number, anything else makes it a word or an amount.
_AFTER_LABEL = re.compile(r"\s*(?:$|[.,:;!)—–-]|(?:is|sounds|please|then|because|it is)\b)")
_SEVERAL = re.compile(r"\W*(?:and|or|&|\+|,|but)\s*(?:option )?[A-E1-9]\b")
_NAME = re.compile(r"(?:the )?(?:`|[A-Z]|\w+[.\d-]\w)")
_PLACE_OF_WORK = re.compile(r"\b(?:branch|main|master|folder|directory|mode|tab|line|next)\b", re.I)


def decisions_in(timeline: Timeline, prompt: int) -> Iterator[Note]:
    yield from _stated(timeline, prompt)
    for spot, call in blocks_in(timeline.messages, timeline.exchanges[prompt].answer):
        if call.kind is BlockKind.CALL and "questions" in (call.arguments or {}):
            result = timeline.pairs.get(spot, [spot])[-1]
            for question, option in answers_to(call, timeline.block(result)):
                yield _chosen([question], option, (result[0], spot[0]))


def _stated(timeline: Timeline, prompt: int) -> Iterator[Note]:
    position = timeline.exchanges[prompt].start
    said = own_sentences(timeline.typed(prompt))
    for index, sentence in enumerate(said):
        if sentence.is_question or INSULT.search(sentence.text):
            continue
        for lead, tail in sentence.tails():
            if DOUBT.search(masked(lead + tail[:40])) or HEARSAY.search(masked(lead)):
                break
            opens = index == 0 and not keywords(after(ASIDE, lead))
            if label := _label_picked(tail, is_bare=opens and _is_one_answer(timeline, prompt)):
                yield from _picked(timeline, prompt, label, sentence)
                break
            if text := _in_own_words(tail):
                lasts = stands_alone(text) and not ONE_OFF.search(masked(sentence.text))
                yield Note(Kind.DECISION, text, (position,), needs=int(lasts))
                break


def _in_own_words(tail: str) -> str:
    for pause in re.finditer(r"[,;]\s|\s(?=and )", masked(tail)):
        if _BACK_TO_WORK.match(tail[pause.end() :]):
            tail = tail[: pause.start()]
            break
    if found := _SETTLING.match(masked(tail)):
        choice = tail[found.end() :]
        is_choice = bool(keywords(_ASKING_ONLY.without(choice))) and not _PROCEDURE.search(choice)
    elif found := _ADOPTING.match(masked(tail)):
        choice = tail[found.end() :].strip()
        is_named = _NAME.match(choice) or names_a_rival(choice) or re.match(r"\w+ for ", choice)
        is_choice = bool(is_named) and not _PLACE_OF_WORK.search(choice)
    else:
        return ""
    return as_sentence(re.sub(r"(?i)^let['’]?s (?:just )?", "", tail)) if is_choice else ""


def _is_one_answer(timeline: Timeline, prompt: int) -> bool:
    """Unlike "1. yes 2. later"."""
    return not re.search(r"\s(?:2|[Bb])[.)]\s", timeline.typed(prompt)[:2000])


def _label_picked(tail: str, is_bare: bool) -> str:
    """A letter or number, or "@" and a place in the list. `is_bare`: "B." will do."""
    choice = after(_PICKING, tail)
    is_picked = choice != tail
    if ordinal := _ORDINAL.match(choice):
        return f"@{_ORDINALS[ordinal[1].lower()]}" if is_picked or is_bare else ""
    word = _OPTION.match(choice)
    label = _LABEL.match(choice[word.end() :].lstrip(PAUSE) if word else choice)
    if label is None or _SEVERAL.match(rest := label.string[label.end() :]):
        return ""
    ends = _AFTER_LABEL.match(rest) and not re.match(
        r"\s*(?:is|sounds) (?!fine|good|best|ok)", rest
    )
    return label[1].lower() if (is_picked and word) or (ends and (is_picked or is_bare)) else ""


def _picked(timeline: Timeline, prompt: int, label: str, sentence: Sentence) -> Iterator[Note]:
    for (position, _), reply in list(timeline.replies(prompt - 1))[-1:] if prompt else ():
        offer = offer_in(reply.text)
        if option := _option_at(offer, label):
            before = own_sentences(timeline.typed(prompt - 1))
            asked = [as_sentence(after(ASIDE, each.text)) for each in before if each.is_question]
            cites = (timeline.exchanges[prompt].start, position)
            lasts = not ONE_OFF.search(sentence.text)
            yield _chosen([*offer.questions, *asked], option, cites, lasts)


def _option_at(offer: Offer, label: str) -> Option | None:
    if label.startswith("@"):
        return next(iter(list(offer.options.values())[int(label[1:]) :]), None)
    return offer.options.get(label)


def _chosen(
    questions: Sequence[str], option: Option, cites: tuple[int, ...], lasts: bool = True
) -> Note:
    question = next(filter(_says_what_about, questions), "")
    text = f"{question}{ARROW}{option.name}" if question else f"Chosen: {option.name}"
    if option.detail and len(text) + len(option.detail) < LONGEST - 3:
        text = f"{text}: {option.detail}" if question else f"{text} ({option.detail.rstrip('.')})"
    is_clear = bool(question) or len(keywords(text)) > 3
    is_step = _PROCEDURE.search(option.name) or _PROCEDURE.search(question or " ".join(questions))
    lasts = lasts and is_clear and not is_step and not is_passing(text) and len(text) <= LONGEST
    return Note(Kind.DECISION, as_sentence(text), cites, needs=int(lasts))


def _says_what_about(question: str) -> bool:
    named = keywords(_ASKING_ONLY.without(question))
    return bool(named) and len(question) < 180 and stands_alone(question)
