"""Check a judge's answer, which is untrusted: keep what holds, and say what was dropped.

A quote is only used to find a passage. What is kept is that passage, from the redacted chat.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from conversations.detect.failures import as_printed
from conversations.detect.judge.answer import Answer, Episode, LastingFact, overlap
from conversations.detect.judge.outline import GAP, Clean, failed_calls, numbered_blocks, plain_line
from conversations.errors import Refusal
from conversations.timeline import Timeline

T = TypeVar("T")

LONGEST_ANSWER = 200_000
_MOST_ITEMS = 100
_SHORTEST_QUOTE = 4
_LONGEST_LINE = 300
_LONGEST_QUOTE = 700
_TOPIC_WORDS = 10
_LONGEST_TOPIC = 90
_FEWEST_LOOP_TURNS = 3
_OBJECT_START = re.compile(r'\{\s*"')
# A topic goes into a marker that the agent reads, so it may not hold brackets or markup.
_NOT_IN_A_TOPIC = re.compile(r"[^\w ./#+'@,-]")


class BrokenAnswer(Refusal):
    """Nothing in the answer can be used."""


class _Unfounded(Exception):
    """One item of the answer fails a check. The text says which."""


def check_answer(
    text: str, timeline: Timeline, turns: range, suggestions: Collection[str], clean: Clean
) -> tuple[Answer, list[str]]:
    """Return the parts of an answer that hold for these turns, and a note on each that does not.

    `suggestions` has the labels of those that the request listed.
    """
    checker = _Checker(timeline, turns, clean)
    given = object_in(text, "episodes")
    answer = Answer(
        episodes=checker.episodes(given["episodes"]),
        verdicts=checker.verdicts(given.get("verdicts"), suggestions),
        facts=checker.facts(given.get("facts")),
        goal=checker.line(checker.field("goal", given.get("goal"), str) or ""),
        open=checker.open_problems(given.get("open")),
    )
    return answer, checker.dropped


def object_in(text: str, key: str) -> dict[str, Any]:
    """Return the JSON object that has a list under `key`, without a fence or a sentence around it.

    Of several, the last counts: a model that prints its reasoning may draft one first.
    """
    if len(text) > LONGEST_ANSWER:
        raise BrokenAnswer(f"The answer is longer than {LONGEST_ANSWER:,} characters.")
    decoder = json.JSONDecoder(strict=False)
    answer: dict[str, Any] = {}
    faults: list[Exception] = []
    offset = 0
    while len(faults) < _MOST_ITEMS and (start := _OBJECT_START.search(text, offset)):
        try:
            found, offset = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            faults.append(error)
            offset = start.end()
            continue
        if isinstance(found.get(key), list):
            answer = found
    if answer:
        return answer
    if faults:
        raise BrokenAnswer(f"The answer is not valid JSON, or was cut off: {faults[0]}.")
    raise BrokenAnswer(f'The answer holds no JSON object with a list of "{key}".')


class SchemaChecker:
    """Reads the values of any answer, and keeps a note on each that it drops."""

    def __init__(self, clean: Clean) -> None:
        self.clean = clean
        self.dropped: list[str] = []

    def field(self, name: str, value: Any, kind: type[T]) -> T | None:
        """Return the value as this type. Return None if it is missing or does not fit."""
        # Imported only when needed, because it is slow to load.
        from pydantic import TypeAdapter, ValidationError

        if value is None:
            return None
        if isinstance(value, dict):
            value = {key: each for key, each in value.items() if each is not None}
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            # Name only our own keys: the rest of the answer could be anything.
            fault = error.errors()[0]
            key = f"{fault['loc'][0]}: " if fault["loc"] else ""
            self.dropped.append(f"{name} does not fit the schema ({key}{fault['msg']}).")
            return None

    def items(self, name: str, values: Any, kind: type[T]) -> Iterator[tuple[str, T]]:
        """Yield the items of a list that fit the schema, each with its name for a note."""
        values = self.field(f"The list of {name}s", values, list) or []
        if len(values) > _MOST_ITEMS:
            self.dropped.append(f"Only the first {_MOST_ITEMS} {name}s were read.")
        for number, value in enumerate(values[:_MOST_ITEMS], 1):
            title = f"{name.capitalize()} {number}"
            if (item := self.field(title, value, kind)) is not None:
                yield title, item

    def line(self, text: str) -> str:
        """Return a text of the judge's own as one short, printable line."""
        printable = "".join(filter(str.isprintable, plain_line(text)))
        return self.clean(printable)[:_LONGEST_LINE]


class _Checker(SchemaChecker):
    def __init__(self, timeline: Timeline, turns: range, clean: Clean) -> None:
        super().__init__(clean)
        self.timeline, self.turns = timeline, turns

    def open_problems(self, values: Any) -> list[str]:
        lines = (self.line(text) for _, text in self.items("open problem", values, str))
        return list(filter(None, lines))

    def verdicts(self, values: Any, suggestions: Collection[str]) -> dict[str, bool]:
        verdicts = {}
        given = self.field("The list of verdicts", values, dict) or {}
        if given.keys() - set(suggestions):
            self.dropped.append("A verdict names no suggestion of this request.")
        for label in filter(given.__contains__, suggestions):
            is_right = self.field(f"The verdict on {label}", given[label], bool)
            if is_right is not None:
                verdicts[label] = is_right
        return verdicts

    def facts(self, values: Any) -> list[LastingFact]:
        facts = []
        for title, fact in self.items("fact", values, LastingFact):
            if fact.turn not in self.turns:
                self.dropped.append(f"{title} names a turn that is not in this request.")
            elif not (quote := _passage(fact.quote, self.clean(self.timeline.typed(fact.turn)))):
                self.dropped.append(f"{title} quotes words that are not in prompt {fact.turn}.")
            elif not (wording := self.line(fact.fact)):
                self.dropped.append(f"{title} is empty.")
            else:
                facts.append(LastingFact(fact.turn, quote, wording, fact.clear))
        return facts

    def episodes(self, values: Any) -> list[Episode]:
        episodes: list[Episode] = []
        for title, episode in self.items("episode", values, Episode):
            try:
                self._check_ends(episode, episodes)
                episodes.append(self._episode(title, episode))
            except _Unfounded as fault:
                self.dropped.append(f"{title} {fault}.")
        return episodes

    def _check_ends(self, episode: Episode, earlier: list[Episode]) -> None:
        first, last = episode.first, episode.last
        if first not in self.turns or last not in self.turns:
            raise _Unfounded("names a turn that is not in this request")
        fewest = {"eureka": 1, "flipflop": 2, "loop": _FEWEST_LOOP_TURNS}[episode.kind]
        if last - first + 1 < fewest:
            raise _Unfounded("ends too soon after its start, or before it")
        for other in earlier:
            if other.kind == episode.kind and overlap((first, last), (other.first, other.last)):
                raise _Unfounded("overlaps another of its kind")

    def _episode(self, title: str, given: Episode) -> Episode:
        topic = plain_topic(self.line(given.topic))
        if not topic:
            raise _Unfounded("has no topic")
        turns = range(given.first, given.last + 1)
        if not all(turn in turns for turn in given.keep):
            self.dropped.append(f"{title} keeps a turn that lies outside it.")
        episode = Episode(
            given.kind,
            given.first,
            given.last,
            topic,
            self.line(given.reason),
            given.clear,
            keep=[turn for turn in turns if turn in given.keep],
            withdrawn=given.withdrawn,
        )
        return self._with_evidence(title, given, episode) if given.kind == "eureka" else episode

    def _with_evidence(self, title: str, given: Episode, eureka: Episode) -> Episode:
        """Add those of a Eureka's problem, error and fix that the chat bears out."""
        blocks = numbered_blocks(self.timeline, given.last)
        replies = {spot for spot, _ in self.timeline.replies(given.last)}
        if not replies:
            raise _Unfounded("ends at a turn in which the agent states no fix")

        if given.first == given.last:
            failures = {run.call for run in failed_calls(self.timeline, given.last)}
            numbers = [number for number, spot in enumerate(blocks) if spot in failures]
            if not numbers:
                raise _Unfounded("lies within one answer in which nothing failed")
            eureka = replace(eureka, start=given.start if given.start in numbers else numbers[0])

        if given.fix in [number for number, spot in enumerate(blocks) if spot in replies]:
            eureka = replace(eureka, fix=given.fix)
        elif given.fix is not None:
            self.dropped.append(f"{title}: its fix is no text block of turn {given.last}.")

        if given.problem in range(given.first, given.last + 1):
            eureka = replace(eureka, problem=given.problem)
        elif given.problem is not None:
            self.dropped.append(f"{title}: its problem lies outside it.")

        if given.error.strip():
            passages = (_passage(given.error, self.clean(text)) for text in self._texts(given))
            eureka = replace(eureka, error=next(filter(None, passages), ""))
            if not eureka.error:
                self.dropped.append(f"{title}: its error is not in the chat.")
        return eureka

    def _texts(self, episode: Episode) -> Iterator[str]:
        """Yield the texts that can hold an episode's error: prompts, failed calls, replies."""
        turns = range(episode.first, episode.last + 1)
        yield from map(self.timeline.typed, turns)
        for turn in turns:
            for run in failed_calls(self.timeline, turn):
                yield as_printed(self.timeline.block(run.result).text)
            yield from (block.text for _, block in self.timeline.replies(turn))


def plain_topic(text: str) -> str:
    """Return the first few words of a text, without brackets or markup."""
    words = _NOT_IN_A_TOPIC.sub(" ", text).split()[:_TOPIC_WORDS]
    return " ".join(words)[:_LONGEST_TOPIC].strip(" .,")


def _passage(quote: str, text: str) -> str:
    """Return the text's own form of a quote, or "". Only white space and letter case may differ.

    The outline may have clipped a word at either end, so the passage is widened to whole words.
    """
    quote, text = plain_line(quote).strip(f"{GAP} ")[:_LONGEST_QUOTE], plain_line(text)
    found = re.search(re.escape(quote), text, re.I) if len(quote) >= _SHORTEST_QUOTE else None
    if found is None:
        return ""
    start, end = found.span()
    while start > 0 and _is_in_word(text, start):
        start -= 1
    while end < len(text) and _is_in_word(text, end):
        end += 1
    return text[start:end][:_LONGEST_QUOTE]


def _is_in_word(text: str, offset: int) -> bool:
    """Return whether an offset splits a word. Scripts without spaces have no words to split."""
    pair = text[offset - 1 : offset + 1]
    return pair.isalnum() and max(pair) < "\u0e00"
