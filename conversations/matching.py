"""Line up a newly read transcript with a stored one: a re-export, or a file that grew."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import pairwise

from conversations.transcript import Block, BlockKind, Message, Role, exchanges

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


def adopt_ids(stored: Sequence[Message], incoming: Sequence[Message]) -> None:
    """Give each incoming message the id of the stored one that it repeats."""
    taken = {message.id for message in incoming}
    waiting: defaultdict[Hashable, deque[int | None]] = defaultdict(deque)
    for message in stored:
        if message.id not in taken:
            waiting[content_of(message)].append(message.id)
    for message in incoming:
        if message.id is None and (ids := waiting.get(content_of(message))):
            message.id = ids.popleft()


def content_of(message: Message) -> Hashable:
    return message.uid, message.role, tuple(map(substance_of, message.blocks))


def substance_of(block: Block) -> Hashable:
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
