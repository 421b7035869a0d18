"""Work out a span's fields from what a person chose: its ends, and a Eureka's evidence.

A person only points. The problem is a prompt, the fix a text block and the error a passage, so all
of them stay the chat's own words. What the person does not choose stays as it was, if it still lies
in the range.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from typing import Any

from conversations.cuts.plan import Plan, edits_in, plan_cut, plan_range
from conversations.detect.eurekas.finder import plan_eureka, solution
from conversations.detect.eurekas.fix import fix_of
from conversations.detect.eurekas.matter import quoted_part
from conversations.detect.failures import as_printed
from conversations.detect.flipflops.reversal import read_reversal
from conversations.detect.flipflops.withdrawal import Withdrawal, asks_more, plan_flipflop
from conversations.detect.inspection import fix_record
from conversations.detect.judge.outline import plain_line
from conversations.detect.prose import own_words
from conversations.detect.topics import topic_of
from conversations.errors import Refusal
from conversations.models import Span
from conversations.storage.covers import cover_fields, positions_of, spots_of, stored_spots
from conversations.storage.messages import load_around
from conversations.transcript import BlockKind, SpanKind, Spot, blocks_in

LONGEST_TOPIC = 120


@dataclass(frozen=True, slots=True)
class Choices:
    """What a person chose for a span, beside its ends. None leaves a thing as it is."""

    topic: str | None = None
    # For a flip-flop: whether the person still wants what they asked for.
    keep_prompts: bool | None = None
    # The rest are for a Eureka. This is the position of a prompt.
    problem: int | None = None
    # A passage of the range, or "" for no error.
    error: str | None = None
    # One of the agent's text blocks: its position and index, or a passage of it.
    fix: Spot | str | None = None


class Redrawing:
    """A span's new form, over the exchanges that hold the positions `first` and `last`.

    The span is one that is stored, or an unsaved one that is being marked. Positions that come in
    are the conversation's. Those kept here are the timeline's, which starts at `offset`.
    """

    def __init__(self, span: Span, first: int, last: int, choices: Choices) -> None:
        self.span, self.choices = span, choices
        self.timeline, self.offset = load_around(span.conversation, first, last)
        self.chosen = range(first - self.offset, last - self.offset + 1)
        self.opening = max(0, self.timeline.prompt_at(self.chosen[0]))
        self.closing = self.timeline.prompt_at(self.chosen[-1])
        if self.closing < 0:
            raise Refusal("That range holds no prompt, and no answer to one.")
        self.prompts = range(self.opening, self.closing + 1)
        exchanges = self.timeline.exchanges
        self.within = range(exchanges[self.opening].start, exchanges[self.closing].end)

        self.positions = positions_of(self.timeline.messages)
        self.old_spots = set(spots_of(span.blocks, self.positions))
        self.old_prompts = range(0)
        if span.pk:
            ends = ((end.position or 0) - self.offset for end in (span.first, span.last))
            old_opening, old_closing = map(self.timeline.prompt_at, ends)
            self.old_prompts = range(old_opening, old_closing + 1)
        self.is_moved = self.prompts != self.old_prompts
        self.topic = self._topic()

    def fields(self) -> dict[str, Any]:
        """Return the span's new field values. Refuse a choice that the chat does not bear out."""
        kind, choices, messages = self.span.kind, self.choices, self.timeline.messages
        if kind != SpanKind.EUREKA and (choices.problem, choices.error, choices.fix) != (None,) * 3:
            raise Refusal("Only a Eureka has a problem, an error and a fix.")
        fields: dict[str, Any] = {"topic": self.topic}
        if self.is_moved:
            fields["first_id"] = messages[self.within[0]].id
            fields["last_id"] = messages[self.within[-1]].id
        if kind == SpanKind.LOOP:
            return fields | {"tokens": sum(messages[position].tokens for position in self.within)}
        if kind == SpanKind.EUREKA:
            return fields | self._eureka_fields()
        if kind == SpanKind.FLIPFLOP:
            plan = self._plan_flipflop()
        elif self.is_moved:
            plan = plan_range(self.timeline, self.within[0], self.within[-1], self.topic)
        else:
            plan = self._same_cut(self.old_spots)
        return fields | cover_fields(self.timeline, plan)

    @property
    def closing_id(self) -> int | None:
        """The id of the span's last prompt."""
        return self.timeline.messages[self.timeline.exchanges[self.closing].start].id

    def _topic(self) -> str:
        if self.choices.topic is None:
            prompt = self.timeline.typed(self.opening)
            return self.span.topic or topic_of(prompt, "a range that the person marked")
        # It goes into the marker, which must stay one line.
        topic = "".join(filter(str.isprintable, plain_line(self.choices.topic)))
        if not 0 < len(topic) <= max(LONGEST_TOPIC, len(self.span.topic)):
            raise Refusal(f"A topic is a few words, of at most {LONGEST_TOPIC} characters.")
        return topic

    def _same_cut(self, spots: Set[Spot]) -> Plan:
        """Plan to hide these of the blocks that the span hid, under its new topic."""
        undone = edits_in(self.timeline, spots).keys() - set(self.span.files)
        return plan_cut(self.timeline, spots, self.topic, undone)

    def _was_kept(self, spots: Set[Spot]) -> bool:
        return bool(spots) and self.old_spots.isdisjoint(spots)

    def _kept_answers(self) -> set[int]:
        """Return the prompts inside the span whose answers stayed whole, being other work."""
        inner = set(self.old_prompts[1:-1]) & set(self.prompts[1:-1])
        if self.span.kind == SpanKind.EUREKA:
            # What followed the fix stayed for that reason alone.
            stated = spots_of(self.span.solution, self.positions)
            solved = self.timeline.prompt_at(stated[0][0]) if stated else self.old_prompts.stop
            inner = {prompt for prompt in inner if prompt < solved}
        return {prompt for prompt in inner if self._was_kept(self.timeline.answer(prompt))}

    def _kept_prompts(self) -> set[int]:
        """Return the prompts after the span's first that stayed."""
        later = set(self.old_prompts[1:]) & set(self.prompts)
        return {prompt for prompt in later if self._was_kept(self.timeline.request(prompt))}

    def _plan_flipflop(self) -> Plan:
        timeline, closing = self.timeline, self.closing
        wish, kept = self.choices.keep_prompts, self.span.keeps_first_prompt
        keep = kept if wish is None else wish
        if keep == kept and not self.is_moved:
            return self._same_cut(self.old_spots)
        if self.opening == closing:
            # No prompt in the range withdraws the work, so all that was chosen of it goes.
            request = set() if keep else timeline.request(closing)
            work = self._as_chosen(timeline.answer(closing))
            return plan_cut(timeline, work | request, self.topic)
        is_same_end = closing == self.old_prompts.stop - 1
        # The cues missed a reversal that a person marks, so they cannot tell what else it asks.
        stays = not self.span.pk or (is_same_end and self._was_kept(timeline.answer(closing)))
        reversal = read_reversal(own_words(timeline.typed(closing)))
        withdrawal = Withdrawal(
            self.opening,
            closing,
            goal_dropped=not keep,
            asks_more=(keep and stays) or asks_more(timeline, closing, reversal),
            live=self._kept_answers(),
            remarks=self._kept_prompts() if keep == kept else (),
        )
        return plan_flipflop(timeline, withdrawal, self.topic)

    def _as_chosen(self, spots: Set[Spot]) -> set[Spot]:
        """Narrow a new span's cut to the chosen messages, where its ends lie inside answers."""
        messages = self.timeline.messages
        stop = self.within.stop if messages[self.chosen[-1]].is_prompt else self.chosen.stop
        chosen = {spot for spot in spots if self.chosen.start <= spot[0] < stop}
        halves = {half for spot in chosen for half in self.timeline.pairs.get(spot, [spot])}
        return halves.intersection(spots)

    def _eureka_fields(self) -> dict[str, Any]:
        timeline = self.timeline
        problem, (stated, is_chosen) = self._problem(), self._solution()
        staying = set() if problem is None else {timeline.prompt_at(problem)}
        old_stated = spots_of(self.span.solution, self.positions)
        is_fix_later = not old_stated or stated[0] > old_stated[0]
        if self.is_moved or (is_fix_later and self.opening < self.closing):
            live, staying = self._kept_answers(), staying | self._kept_prompts()
            whole = plan_eureka(
                timeline, self.opening, self.closing, self.topic, live, stated, staying
            )
            plan = plan_cut(timeline, self._as_chosen(whole.spots), self.topic)
        else:
            asked = {spot for prompt in staying for spot in timeline.request(prompt)}
            plan = self._same_cut({spot for spot in self.old_spots - asked if spot < stated[0]})
        found = fix_of(timeline, self.opening, timeline.prompt_at(stated[0][0]))
        return {
            "problem_id": None if problem is None else timeline.messages[problem].id,
            "solution": stored_spots(timeline, stated),
            "solution_chosen": is_chosen,
            "fix": fix_record(replace(found, error=self._error(found.error))),
            **cover_fields(timeline, plan),
        }

    def _problem(self) -> int | None:
        """Return the position of the prompt that states the problem, if one is chosen."""
        starts = [self.timeline.exchanges[prompt].start for prompt in self.prompts]
        before = self.positions.get(self.span.problem_id)
        problem = before if self.choices.problem is None else self.choices.problem - self.offset
        if problem in starts:
            return problem
        # A form sends the old choice again when only an end was moved.
        if self.choices.problem in (None, self.span.problem and self.span.problem.position):
            return None
        raise Refusal("The problem is one of the prompts from the span's start to its end.")

    def _solution(self) -> tuple[tuple[Spot, ...], bool]:
        """Return the blocks that state the fix, and whether someone chose them."""
        replies = {
            spot: block.text
            for prompt in self.prompts
            for spot, block in self.timeline.replies(prompt)
        }
        before = tuple(spots_of(self.span.solution, self.positions))
        wanted = self._wanted_fix(replies)
        if wanted and (wanted,) != before[:1]:
            return (wanted,), True
        is_chosen = self.span.solution_chosen or wanted is not None
        if before and before[0] in replies and (is_chosen or not self.is_moved):
            return tuple(spot for spot in before if spot in replies), is_chosen
        stated = solution(self.timeline, self.closing)
        # A selection that ends at words in the middle of an answer ends at the fix.
        ticked = tuple(spot for spot in replies if spot[0] == self.chosen[-1])
        if ticked and ticked[-1] != stated[-1]:
            return ticked, True
        if stated:
            return stated, False
        raise Refusal("A Eureka ends with an answer that states the solution.")

    def _wanted_fix(self, replies: dict[Spot, str]) -> Spot | None:
        """Return the text block that the person now chose as the fix, if any."""
        fix = self.choices.fix
        if fix is None:
            return None
        if isinstance(fix, str):
            holding = [spot for spot, text in replies.items() if _passage(fix, text)]
            if not holding:
                raise Refusal("The agent does not say those words in the span. Quote its fix.")
            return holding[-1]
        spot = fix[0] - self.offset, fix[1]
        if spot in replies:
            return spot
        if fix == self.span.chosen_fix:
            return None
        raise Refusal("The fix is one of the agent's text blocks from the span's start to its end.")

    def _error(self, found: str) -> str:
        """Return the error that is chosen or still in the range, or else the one `found` there."""
        before = (self.span.fix or {}).get("error", "")
        wanted = self.choices.error
        if wanted is None or plain_line(wanted) == plain_line(before):
            is_in_range = not self.is_moved or any(self._passages(quoted_part(before)))
            return before if is_in_range else found
        if not wanted.strip():
            return ""
        if passage := next(filter(None, self._passages(wanted)), ""):
            return passage
        raise Refusal("That error is not in the span. Copy it from a prompt, an output or a reply.")

    def _passages(self, quote: str) -> Iterator[str]:
        for _, block in blocks_in(self.timeline.messages, self.within):
            if block.kind in (BlockKind.TEXT, BlockKind.RESULT):
                yield _passage(quote, block.text) or _passage(quote, as_printed(block.text))


def _passage(quote: str, text: str) -> str:
    """Return the text's own form of a quote, or "". White space and letter case may differ."""
    found = re.search(re.escape(plain_line(quote)), plain_line(text), re.I)
    return found[0] if found else ""
