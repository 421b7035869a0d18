"""Find where the work that a reversal withdraws began."""

from dataclasses import dataclass, field

from conversations.detect import cues, trouble
from conversations.detect.finding import LOOKBACK
from conversations.detect.prose import keywords
from conversations.detect.reversal import Clause, Move, Reversal, read_reversal
from conversations.detect.topics import introduced, without_details
from conversations.timeline import Timeline

_SWITCHING = cues.pattern(r"\b(?:switch|instead|replace|migrate|convert|rewrite|swap|change|try)\b")
# Going back to a subject or a place withdraws nothing.
_ELSEWHERE = cues.pattern(r"""
    \b(?:bug|issue|problem|question|task|topic|plan|file|page|branch|folder|directory|readme
        |\w+ing~(?:on|about))\b | \w\.[a-z]{1,4}\b
""")
_ONLY_LOOKS = cues.pattern(
    r"(?:run|show|explain|test|check|what|why|how|where|which|does|is|are)\b"
)
_SEVERAL = cues.pattern(r"\b(?:two|three|few|commits?)\b")
_THE_LATEST = ("that", "your", "last", "the last")
# A reply's last words say what it did; more would match any subject.
_REPLY_LENGTH = 2000


@dataclass(frozen=True, slots=True)
class SideQuest:
    first: int
    certain: bool = True
    # The first prompt asked for the very thing that is withdrawn.
    introduced: bool = False
    # The first prompt asked for nothing besides.
    whole: bool = True
    live: frozenset[int] = field(default_factory=frozenset)


def find_side_quest(
    timeline: Timeline, words: list[str], last: int, reversal: Reversal
) -> SideQuest | None:
    search = _Search(timeline, words, last)
    named = reversal.named
    if named is None:
        return search.unnamed(reversal)
    if named.move is Move.BACK:
        return search.since(named, reversal.second_thought or len(reversal.moves) > 1)
    if quest := search.about(named):
        only_removes = reversal.moves == {Move.REMOVE}
        return None if only_removes and not quest.introduced else quest
    # The name is not from this chat: "never mind the warnings", "revert the March release".
    bare = [c for c in reversal.clauses if not c.subject and c.move is not Move.REMOVE]
    if bare or (named.move is Move.UNDO and named.rest.lower().startswith(_THE_LATEST)):
        return SideQuest(search.step(last - 1), certain=bool(bare) and named.move is Move.REMOVE)
    return None


class _Search:
    def __init__(self, timeline: Timeline, words: list[str], last: int) -> None:
        self.timeline, self.words, self.last = timeline, words, last
        self.floor = max(0, last - LOOKBACK)
        self.earlier = range(last - 1, self.floor - 1, -1)

    def step(self, prompt: int) -> int:
        """The request behind a prompt, stepping back over "continue" and "still broken"."""
        while prompt > self.floor and self._only_urges(prompt):
            prompt -= 1
        return prompt

    def thread(self, prompt: int) -> int:
        """As `step`, and also over refinements such as "make it blue"."""
        while prompt > self.floor and self._leans_back(prompt):
            prompt -= 1
        return prompt

    def unnamed(self, reversal: Reversal) -> SideQuest | None:
        worked = self._last_work()
        first = (self.thread if reversal.sweeping else self.step)(worked)
        words = self.words[first]
        if Move.BACK in reversal.moves and first < worked and introduced(words):
            # "Back to the original" wants what the first request produced.
            first += not _SWITCHING.search(words) and not self._only_urges(first + 1)
        is_new = bool(introduced(self.words[first]))
        if reversal.moves == {Move.REMOVE} and not is_new:
            return None
        # Undoing an undo brings work back, and a bare "continue" hides what was asked.
        doubtful = cues.is_nudge(self.words[first]) or any(
            map(read_reversal, self.words[first : self.last])
        )
        doubtful = doubtful or any(_SEVERAL.search(clause.rest) for clause in reversal.clauses)
        live = {*range(worked + 1, self.last)}
        live |= {p for p in range(first + 1, worked + 1) if cues.requests_in(self.words[p])}
        return SideQuest(first, not doubtful, introduced=is_new, live=frozenset(live))

    def _last_work(self) -> int:
        """There is nothing to take back in a question or a test run."""
        for prompt in self.earlier[:3]:
            looks = _ONLY_LOOKS.match(cues.opening(self.words[prompt]))
            if not looks or self.timeline.edited(prompt):
                return prompt
        return self.last - 1

    def about(self, clause: Clause) -> SideQuest | None:
        """The work on a named thing, from the request that brought it in."""
        subject = clause.subject
        # In "the button's border", it is the border that is meant.
        head = keywords(" ".join(clause.phrase.split()[-1:])) & subject or subject
        asked = [
            (len(subject & keywords(phrase)), prompt)
            for prompt in self.earlier
            if head & keywords(without_details(phrase := introduced(self.words[prompt])))
        ]
        first = max(asked)[1] if asked else self.step(self.last - 1)
        if not asked and not subject & keywords(self.words[first]):
            if subject & keywords(self.words[start := self.thread(first)]):
                first = start
            else:
                return (
                    SideQuest(first, certain=False) if self._answer_names(first, subject) else None
                )
        return SideQuest(
            first,
            # "The login button" is not "a signup button".
            certain=subject <= keywords(self.words[first])
            and bool(asked or first == self.step(self.last - 1)),
            introduced=bool(asked),
            whole=not self._asks_for_more(first, subject),
            live=self._other_work(first, subject),
        )

    def since(self, clause: Clause, second_thought: bool) -> SideQuest | None:
        """The work after the state that the person wants back."""
        if _ELSEWHERE.search(clause.rest):
            return None
        for prompt in self.earlier:
            words = self.words[prompt]
            in_prompt = bool(clause.subject & keywords(words))
            wanted = bool(clause.subject & keywords(introduced(words)))
            if _SWITCHING.search(words) and not wanted and not self._leans_back(prompt):
                live = self._other_work(prompt, keywords(words) | clause.subject)
                return (
                    SideQuest(prompt, second_thought, live=live)
                    if second_thought or in_prompt
                    else None
                )
            if in_prompt and prompt < self.last - 1:
                first = max(prompt + 1, self.thread(self.last - 1))
                return SideQuest(first, certain=second_thought and first == prompt + 1)
        return SideQuest(self.step(self.last - 1)) if second_thought else None

    def _only_urges(self, prompt: int) -> bool:
        return cues.is_nudge(self.words[prompt]) or trouble.says_still_broken(self.words[prompt])

    def _leans_back(self, prompt: int) -> bool:
        return self._only_urges(prompt) or cues.refers_back(self.words[prompt])

    def _other_work(self, first: int, subject: frozenset[str]) -> frozenset[int]:
        live: set[int] = set()
        for prompt in range(first + 1, self.last):
            words = self.words[prompt]
            if subject & keywords(words):
                elsewhere = self._asks_for_more(prompt, subject)
            elif self._leans_back(prompt):
                elsewhere = prompt - 1 in live or self._asks_for_more(prompt, subject)
            else:
                elsewhere = bool(introduced(words)) or not self._answer_names(prompt, subject)
            if elsewhere:
                live.add(prompt)
        return frozenset(live)

    def _asks_for_more(self, prompt: int, subject: frozenset[str]) -> bool:
        """Withdrawing the button leaves half of "Add a button and a footer" alive."""
        return any(not subject & keywords(part) for part in cues.requests_in(self.words[prompt]))

    def _answer_names(self, prompt: int, subject: frozenset[str]) -> bool:
        said = (self.timeline.block(spot).text for spot in self.timeline.last_reply(prompt))
        text = " ".join([*said, *self.timeline.edited(prompt)])
        return bool(subject & keywords(text[-_REPLY_LENGTH:]))
