"""Line up a newly read transcript with a stored one: a re-export, a grown file, a pruned copy."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import pairwise

from conversations.cuts import Plan
from conversations.marker import is_marker
from conversations.transcript import Block, BlockKind, Message, Role, Spot, exchanges

Turn = Sequence[Message]
_WORD = re.compile(r"[^\W_]+")
# Two exports of one answer can differ in their markup, but hardly in their words.
_SAME_WORDS = 0.9
# Where two files begin differently, "commit" and "push" in both do not make them one chat.
_TELLING_WORDS = 20


@dataclass(slots=True)
class Match:
    # The live branch after the merge. A message that is already stored carries its id.
    merged: list[Message] = field(default_factory=list)
    # Both went on differently from a shared beginning, so the new one is a fork.
    diverges: bool = False


def fingerprint(prompt: Message) -> int:
    """Equal for the same prompt in any export, whatever its markup."""
    words = " ".join(_WORD.findall(prompt.typed)) or prompt.typed
    images = "".join(block.digest for block in prompt.blocks)
    digest = blake2b(f"{prompt.uid}\n{words}{images}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def markers_in(messages: Sequence[Message]) -> list[str]:
    return [text for message in messages if (text := _marker(message))]


def _marker(message: Message) -> str:
    alone = message.role is Role.USER and len(message.blocks) == 1
    return message.blocks[0].text.strip() if alone and is_marker(message.blocks[0].text) else ""


def stitch(
    incoming: Sequence[Message], stored: Sequence[Message], plans: Sequence[Plan]
) -> list[Message] | None:
    """A pruned copy with what each marker stands for put back; None if it is not of this chat.

    `plans` are the cuts that the stored conversation has ever had, latest first.
    """
    seam = _Seam(stored, plans)
    for index, message in enumerate(incoming):
        before, after = incoming[max(0, index - 1) : index], incoming[index + 1 : index + 2]
        if not (_marker(message) and seam.open(_marker(message), before, after)):
            seam.add(message)
    return seam.finish()


class _Seam:
    """Walks a pruned copy and the stored conversation side by side."""

    def __init__(self, stored: Sequence[Message], plans: Sequence[Plan]) -> None:
        self.stored, self.plans = stored, plans
        self.whole: list[Message] = []
        self.hidden: set[Spot] = set()
        # The next stored message, and whether the copy has followed the stored ones up to it.
        self.position = next((p for p, m in enumerate(stored) if m.role is not Role.SYSTEM), 0)
        self.in_step, self.broken = True, False
        self.thinking: list[Message] = []

    def open(self, marker: str, before: Sequence[Message], after: Sequence[Message]) -> bool:
        """Take a marker as one of the stored cuts, if it stands where that one would."""
        for plan in self.plans:
            if plan.marker != marker or plan.marker_at < self.position or plan.spots <= self.hidden:
                continue
            if not (self.in_step and plan.marker_at <= self._next_visible(self.position)):
                # A loop may have dropped or shortened what came earlier.
                if self._owes() or not self._has_neighbour(plan, before, after):
                    continue
                self.position, self.in_step = plan.marker_at, True
            self.hidden |= plan.spots
            return True
        return False

    def add(self, message: Message) -> None:
        seen, here = _visible(message, -1, set()), self._next_visible(self.position)
        if self.in_step and not seen:
            self.thinking.append(message)
        elif self.in_step and here < len(self.stored) and seen == self._shown(here):
            # The copy's own record is the caller's latest word, on cache marks for one.
            is_whole = not message.uid and _content(message) == _content(self.stored[here])
            own = replace(message, id=self.stored[here].id) if is_whole else self.stored[here]
            self.whole += [*self.stored[self.position : here], own]
            self.position, self.thinking = here + 1, []
        else:
            # A loop may rewrite its system prompt between calls.
            if message.role is not Role.SYSTEM or self.hidden:
                self._leave_step()
            self.whole.append(message)

    def finish(self) -> list[Message] | None:
        self._leave_step()
        return self.whole if self.hidden and not self.broken else None

    def _leave_step(self) -> None:
        if self._owes():
            end = max(self.hidden)[0] + 1
            # Part of what a cut kept is missing or changed, so its turns have no place to go.
            self.broken |= end > self._next_visible(self.position)
            self.whole += self.stored[self.position : end]
            self.position = end
        self.whole += self.thinking
        self.in_step, self.thinking = False, []

    def _owes(self) -> bool:
        return self.in_step and bool(self.hidden) and max(self.hidden)[0] >= self.position

    def _has_neighbour(
        self, plan: Plan, before: Sequence[Message], after: Sequence[Message]
    ) -> bool:
        shown = [_visible(m, p, plan.spots) for p, m in enumerate(self.stored)]
        earlier = [blocks for blocks in shown[: plan.marker_at] if blocks][-1:]
        later = [blocks for blocks in shown[plan.marker_at :] if blocks][:1]
        sides = ((before, earlier), (after, later))
        return any(side and [_visible(side[0], -1, set())] == known for side, known in sides)

    def _shown(self, position: int) -> list[Hashable]:
        return _visible(self.stored[position], position, self.hidden)

    def _next_visible(self, position: int) -> int:
        while position < len(self.stored) and not self._shown(position):
            position += 1
        return position


def _visible(message: Message, position: int, hidden: Set[Spot]) -> list[Hashable]:
    return [
        _substance(block)
        for index, block in enumerate(message.blocks)
        if block.kind is not BlockKind.THINKING and (position, index) not in hidden
    ]


def adopt_ids(stored: Sequence[Message], incoming: Sequence[Message]) -> None:
    """Give each incoming message the id of the stored one that it repeats."""
    taken = {message.id for message in incoming}
    waiting: defaultdict[Hashable, deque[int | None]] = defaultdict(deque)
    for message in stored:
        if message.id not in taken:
            waiting[_content(message)].append(message.id)
    for message in incoming:
        if message.id is None and (ids := waiting.get(_content(message))):
            message.id = ids.popleft()


def _content(message: Message) -> Hashable:
    return message.uid, message.role, tuple(map(_substance, message.blocks))


def _substance(block: Block) -> Hashable:
    return block.kind, block.tool, block.text, block.digest


def match(
    stored: Sequence[Message], incoming: Sequence[Message], *, same_session: bool, stitched: bool
) -> Match | None:
    """None if they are different chats. `stitched`: its markers were of the stored one's cuts."""
    old, new = turns(stored), turns(incoming)
    pairs, diverges = _align(old, new)
    shared = [(old[i], new[j]) for i, j in pairs if i is not None and j is not None]
    vouched = same_session or any(turn[0].uid for turn, _ in shared[1:])
    if not (vouched or stitched or _look_alike(shared, pairs)):
        return None
    # Without ids, only its text can tell a finished answer from one that was generated again.
    if not vouched and len(shared) > 1 and not _same_answer(*shared[-1], len(shared) < len(pairs)):
        diverges = True
    if diverges:
        for pair in shared:
            adopt_ids(*pair)
        return Match(list(incoming), diverges=True)
    merged: list[Message] = []
    for i, j in pairs:
        before, after = old[i] if i is not None else (), new[j] if j is not None else ()
        merged += _merge_turn(before, after, is_last=i == len(old) - 1)
    return Match(merged)


def _merge_turn(before: Turn, after: Turn, is_last: bool) -> Turn:
    """Nothing stored is given up, except an unfinished last answer for its fuller telling."""
    adopt_ids(before, after)
    if {message.id for message in before} <= {message.id for message in after}:
        return after
    if not is_last or _size(after) <= _size(before):
        return before
    # Spans are anchored to prompts, so a prompt keeps its id whatever its new markup.
    return [before[0], *after[1:]] if before[0].is_prompt and after[0].id is None else after


def turns(messages: Sequence[Message]) -> list[Turn]:
    """What precedes the first prompt, which may be nothing, and then each exchange."""
    bounds = [0, *(exchange.start for exchange in exchanges(messages)), len(messages)]
    return [messages[start:end] for start, end in pairwise(bounds)]


def _align(old: list[Turn], new: list[Turn]) -> tuple[list[tuple[int | None, int | None]], bool]:
    a, b = ([fingerprint(turn[0]) for turn in side[1:]] for side in (old, new))
    common = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), None)
    common = min(len(a), len(b)) if common is None else common
    pairs: list[tuple[int | None, int | None]] = [(i, i) for i in range(common + 1)]
    offset = common + 1
    edits = SequenceMatcher(None, a[common:], b[common:], autojunk=False).get_opcodes()
    for tag, i1, i2, j1, j2 in edits:
        before, after = range(offset + i1, offset + i2), range(offset + j1, offset + j2)
        if tag == "equal":
            pairs += zip(before, after, strict=True)
        else:
            pairs += [*((i, None) for i in before), *((None, j) for j in after)]
    # A file that lost its beginning and then grew has not taken another path.
    tags = [tag for tag, i1, *_ in edits if not (tag == "delete" and i1 + common == 0)]
    return pairs, "replace" in tags or {"insert", "delete"} <= set(tags)


def _look_alike(
    shared: list[tuple[Turn, Turn]], pairs: list[tuple[int | None, int | None]]
) -> bool:
    """Without ids, equal prompts are not enough: people run one script against many agents."""
    (old_opening, new_opening), *prompted = shared
    if len(pairs) == 1:
        return _text(old_opening) == _text(new_opening)
    if not prompted or any(a[0].typed.split() != b[0].typed.split() for a, b in prompted):
        return False
    if pairs[1] != (1, 1):
        if len(prompted) < 2 or sum(len(_words(turn)) for turn, _ in prompted) < _TELLING_WORDS:
            return False
    elif _system_text(old_opening) != _system_text(new_opening):
        return False
    if len(shared) == len(pairs):  # no turn is new, so only the last answer may have grown
        return all(_text(a) == _text(b) for a, b in prompted[:-1])
    # The last answer in common is judged by `match`.
    answers = [(_words(a[1:]), _words(b[1:])) for a, b in prompted]
    return all(_overlap(*pair) >= _SAME_WORDS for pair in answers[:-1]) and (
        len(answers) > 1 or _same_answer(*prompted[0], went_on=True)
    )


def _same_answer(one: Turn, other: Turn, went_on: bool) -> bool:
    """Whether one is the other unfinished or, in a chat that went on, in other markup."""
    shorter, longer = sorted((_text(one), _text(other)), key=len)
    if longer.startswith(shorter):
        return True
    words = _words(one[1:]), _words(other[1:])
    return went_on and min(map(len, words)) >= _TELLING_WORDS and _overlap(*words) >= _SAME_WORDS


def _text(turn: Turn) -> str:
    blocks = (b for message in turn for b in message.blocks if b.kind is not BlockKind.THINKING)
    return " ".join(word for block in blocks for word in block.text.split())


def _system_text(opening: Turn) -> str:
    return _text([message for message in opening if message.role is Role.SYSTEM])


def _words(turn: Turn) -> list[str]:
    return [word for message in turn for b in message.blocks for word in _WORD.findall(b.text)]


def _overlap(one: list[str], other: list[str]) -> float:
    shorter, longer = sorted((one, other), key=lambda words: sum(map(len, words)))
    known = set(longer)
    return sum(word in known for word in shorter) / len(shorter) if shorter else 1.0


def _size(turn: Turn) -> int:
    return sum(len(block.text) + 1 for message in turn for block in message.blocks)
