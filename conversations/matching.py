"""Line up a newly read transcript with a stored one: a re-export, a grown file, a pruned copy."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import pairwise

from conversations.cuts import Plan
from conversations.marker import is_marker
from conversations.transcript import BlockKind, Message, Role, Spot, exchanges

Turn = Sequence[Message]
_WORD = re.compile(r"[^\W_]+")
# Two exports of one answer can differ in their markup, but hardly in their words.
_SAME_WORDS = 0.9


@dataclass(slots=True)
class Match:
    # The live branch after the merge. A message that is already stored carries its id.
    merged: list[Message] = field(default_factory=list)
    # Both went on differently from a shared beginning, so the new one is a fork.
    diverges: bool = False


def fingerprint(prompt: Message) -> int:
    """Equal for the same prompt in any export, whatever its markup."""
    words = " ".join(_WORD.findall(prompt.typed[:2000])) or prompt.typed
    digest = blake2b(f"{prompt.uid}\n{words}".encode(), digest_size=8).digest()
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
    # An agent loop may rewrite its system prompt between calls.
    opening = taken = _system_prefix(incoming)
    start = position = _system_prefix(stored)
    hidden: set[Spot] = set()

    def next_visible(at: int) -> int:
        while at < len(stored) and not _visible(stored[at], at, hidden):
            at += 1
        return at

    for index, message in enumerate(incoming[opening:], opening):
        here = next_visible(position)
        if marker := _marker(message):
            fitting = (p for p in plans if p.marker == marker and position <= p.marker_at <= here)
            if plan := next((p for p in fitting if not p.spots <= hidden), None):
                hidden |= plan.spots
                taken = index + 1
                continue
        if not (seen := _visible(message, -1, hidden)):
            continue
        if here == len(stored) or seen != _visible(stored[here], here, hidden):
            break
        position, taken = here + 1, index + 1
    if not hidden or max(hidden)[0] >= next_visible(position):
        return None
    end = max(position, max(hidden)[0] + 1)
    return [*incoming[:opening], *stored[start:end], *incoming[taken:]]


def _system_prefix(messages: Sequence[Message]) -> int:
    return next((i for i, m in enumerate(messages) if m.role is not Role.SYSTEM), len(messages))


def _visible(message: Message, position: int, hidden: set[Spot]) -> list[tuple[str, str]]:
    return [
        (block.kind, block.text)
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
    return message.uid, message.role, tuple((b.kind, b.tool, b.text) for b in message.blocks)


def match(stored: Sequence[Message], incoming: Sequence[Message], same_id: bool) -> Match | None:
    """None if they are different chats. `same_id`: the client gave both the same session id."""
    old, new = turns(stored), turns(incoming)
    pairs, diverges = _align(old, new)
    shared = [(old[i], new[j]) for i, j in pairs if i is not None and j is not None]
    vouched = same_id or any(turn[0].uid for turn, _ in shared[1:])
    if not vouched and not _look_alike(shared, pairs):
        return None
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
    same_start = len(pairs) > 1 and pairs[1] == (1, 1)
    prompted = shared[1:]
    if len(pairs) == 1:
        return _words(shared[0][0]) == _words(shared[0][1])
    if len(prompted) < (1 if same_start else 2):
        return False
    if len(shared) == len(pairs) and any(_words(a) != _words(b) for a, b in shared[:-1]):
        return False
    least = 1.0 if len(shared) == len(pairs) else _SAME_WORDS
    return all(_overlap(_words(a[1:]), _words(b[1:])) >= least for a, b in prompted)


def _words(turn: Turn) -> list[str]:
    return [word for message in turn for b in message.blocks for word in _WORD.findall(b.text)]


def _overlap(one: list[str], other: list[str]) -> float:
    shorter, longer = sorted((one, other), key=lambda words: sum(map(len, words)))
    # An export made while the agent wrote may end in half a word.
    known = set(longer)
    if shorter and any(word.startswith(shorter[-1]) for word in known):
        shorter = shorter[:-1]
    return sum(word in known for word in shorter) / len(shorter) if shorter else 1.0


def _size(turn: Turn) -> int:
    return sum(len(block.text) + 1 for message in turn for block in message.blocks)
