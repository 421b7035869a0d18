"""Line up a newly read transcript with a stored one: a re-export, or a file that grew."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import pairwise

from conversations.matching.answers import Likeness, Turn, compare, is_answered
from conversations.transcript import Block, BlockKind, Message, Role, exchanges

# The indexes of a stored and an incoming turn with the same prompt. None if a side lacks it.
Pair = tuple[int | None, int | None]
_WORD = re.compile(r"[^\W_]+")
# Two exports of one answer can differ in their markup, but hardly in their words.
_SAME_WORDS = 0.9
# The fewest words that count as evidence: sharing only "commit" and "push" proves nothing.
_ENOUGH_WORDS = 20


@dataclass(slots=True)
class Match:
    # The live branch after the merge. A message that is already stored carries its id.
    merged: list[Message] = field(default_factory=list)
    # Both went on differently from a shared beginning, so the new one is a fork.
    diverges: bool = False


def fingerprint(prompt: Message) -> int:
    """Return a hash that is equal for the same prompt in any export, whatever its markup."""
    words = words_typed(prompt)
    images = "".join(block.digest for block in prompt.blocks)
    digest = blake2b(f"{prompt.uid}\n{words}{images}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def words_typed(prompt: Message) -> str:
    return " ".join(_WORD.findall(prompt.typed)) or prompt.typed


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
    stored: Sequence[Message],
    incoming: Sequence[Message],
    *,
    same_session: bool,
    stitched: bool,
    is_text: bool,
) -> Match | None:
    """Merge the incoming messages with the stored ones. Return None if they are different chats.

    `stitched` says that the incoming markers matched the stored conversation's cuts. `is_text` says
    that the format is an exporter's rendering, whose markup changes between versions.
    """
    old, new = turns(stored), turns(incoming)
    pairs, diverges = align(old, new)
    shared = [(old[i], new[j]) for i, j in pairs if i is not None and j is not None]
    has_same_ids = same_session or any(turn[0].uid for turn, _ in shared[1:])
    if not (has_same_ids or stitched or _look_alike(shared, pairs)):
        return None
    # Without ids, only the text can tell a continued answer from one that was generated again.
    if (
        not has_same_ids
        and len(shared) > 1
        and not _same_answer(*shared[-1], len(shared) < len(pairs))
    ):
        diverges = True
    if diverges or ((has_same_ids or not is_text) and _answers_diverge(old, new, pairs, is_text)):
        for pair in shared:
            adopt_ids(*pair)
        return Match(list(incoming), diverges=True)
    merged: list[Message] = []
    for i, j in pairs:
        before = old[i] if i is not None else ()
        after = new[j] if j is not None else ()
        merged += merge_turn(before, after, is_last=i == len(old) - 1, is_text=is_text)
    return Match(merged)


def _answers_diverge(old: list[Turn], new: list[Turn], pairs: list[Pair], is_text: bool) -> bool:
    """Return whether an answer was generated again, or resumed from a checkpoint inside it."""
    shared = [(i, j) for i, j in pairs if i is not None and j is not None]
    i, j = shared[-1]
    prose_only = is_text or _is_one_record(new[j])
    likeness = compare(old[i], new[j], prose_only=prose_only)
    # The answers also diverge if one side kept answering where the other has its next prompt.
    overtaken = {Likeness.LONGER: i + 1 < len(old), Likeness.SHORTER: j + 1 < len(new)}
    if likeness is Likeness.OTHER or (not prose_only and overtaken.get(likeness)):
        return True
    confirmed = is_answered(old[i]) and is_answered(new[j])
    for (i, j), following in reversed(list(pairwise(shared))):
        # Skip a turn next to a gap, which may be partial, or one whose next prompt has a shared id.
        if following != (i + 1, j + 1) or new[j + 1][0].uid:
            continue
        if compare(old[i], new[j], prose_only=is_text) is Likeness.OTHER and not (
            confirmed and _overlap(_prose(old[i]), _prose(new[j])) >= _SAME_WORDS
        ):
            return True
        confirmed = True
    return False


def _is_one_record(turn: Turn) -> bool:
    """Return whether a prompt and its answer share a record, whose calls may be filled in late."""
    return bool(turn and turn[0].uid) and turn[0].start == turn[-1].start and len(turn) > 1


def merge_turn(before: Turn, after: Turn, is_last: bool, is_text: bool) -> Turn:
    """Merge two versions of a turn. Stored messages stay, unless a fuller version replaces them."""
    adopt_ids(before, after)
    if {message.id for message in before} <= {message.id for message in after}:
        return after
    if not after or (is_text and not is_last):
        return before
    prose_only = is_text or _is_one_record(after)
    likeness = compare(before, after, prose_only=prose_only)
    if not is_last and likeness is not Likeness.LONGER:
        return before
    if not prose_only and _are_in_step(before, after):
        return [*map(_fuller, before, after), *before[len(after) :], *after[len(before) :]]
    is_larger = size_of(after) > size_of(before)
    ids = [message.id for message in after]
    if not is_larger and before[-1].id in ids:
        return [*before, *(m for m in after[ids.index(before[-1].id) :] if m.id is None)]
    if likeness is Likeness.SHORTER or not (is_larger or likeness is Likeness.LONGER):
        return before
    return [_fuller(before[0], after[0]), *after[1:]] if before[0].is_prompt else after


def _are_in_step(before: Turn, after: Turn) -> bool:
    """Return whether two versions of a turn correspond message by message."""
    return all(new.id is None for new in after[len(before) :]) and all(
        (old.role, old.uid) == (new.role, new.uid) and new.id in (None, old.id)
        for old, new in zip(before, after, strict=False)
    )


def _fuller(old: Message, new: Message) -> Message:
    """Choose which of two versions of one message to keep."""
    if new.id is not None:
        return new
    if old.is_prompt:
        # Spans and cuts refer to a prompt and its blocks, so a prompt may only gain blocks.
        had = [substance_of(block) for block in old.blocks]
        has = [substance_of(block) for block in new.blocks]
        if has[: len(had)] != had:
            return old
        new.id = old.id
        return new
    reworded = bool(new.uid) and compare([old], [new], prose_only=True) is Likeness.OTHER
    return new if reworded or size_of([new]) > size_of([old]) else old


def ends_earlier(messages: Sequence[Message], others: Sequence[Message]) -> bool:
    """Return whether these messages end before the others do. False if either records no time."""
    end, other_end = (
        max((m.at for m in each if m.at), default=None) for each in (messages, others)
    )
    return bool(end and other_end and end < other_end)


def turns(messages: Sequence[Message]) -> list[Turn]:
    """Split messages into what precedes the first prompt, which may be empty, and each exchange."""
    bounds = [0, *(exchange.start for exchange in exchanges(messages)), len(messages)]
    return [messages[start:end] for start, end in pairwise(bounds)]


def align(
    old: list[Turn], new: list[Turn], key: Callable[[Message], Hashable] = fingerprint
) -> tuple[list[Pair], bool]:
    """Pair the turns by their prompts. Also return whether the two sides diverge."""
    a = [key(turn[0]) for turn in old[1:]]
    b = [key(turn[0]) for turn in new[1:]]
    common = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), None)
    common = min(len(a), len(b)) if common is None else common
    pairs: list[Pair] = [(i, i) for i in range(common + 1)]
    offset = common + 1
    edits = SequenceMatcher(None, a[common:], b[common:], autojunk=False).get_opcodes()
    for tag, i1, i2, j1, j2 in edits:
        before, after = range(offset + i1, offset + i2), range(offset + j1, offset + j2)
        if tag == "equal":
            pairs += zip(before, after, strict=True)
        else:
            pairs += [*((i, None) for i in before), *((None, j) for j in after)]
    # A file that lost its beginning and then grew does not diverge.
    tags = [tag for tag, i1, *_ in edits if not (tag == "delete" and i1 + common == 0)]
    return pairs, "replace" in tags or {"insert", "delete"} <= set(tags)


def _look_alike(shared: list[tuple[Turn, Turn]], pairs: list[Pair]) -> bool:
    """Return whether two transcripts without ids are the same chat.

    Equal prompts are not enough, because people run one script against many agents.
    """
    (old_opening, new_opening), *prompted = shared
    if all(i is None for i, _ in pairs[1:]):  # stored before any prompt
        begun = _lines(old_opening)
        return bool(begun) and _lines(new_opening)[: len(begun)] == begun
    if not prompted or any(a[0].typed.split() != b[0].typed.split() for a, b in prompted):
        return False
    if pairs[1] != (1, 1):
        if len(prompted) < 2 or sum(len(_words(turn)) for turn, _ in prompted) < _ENOUGH_WORDS:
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
    """Return whether one answer begins the other or, if the chat went on, differs in markup."""
    shorter, longer = sorted((_text(one), _text(other)), key=len)
    if longer.startswith(shorter):
        return True
    words = _words(one[1:]), _words(other[1:])
    return went_on and min(map(len, words)) >= _ENOUGH_WORDS and _overlap(*words) >= _SAME_WORDS


def _text(turn: Turn) -> str:
    blocks = (b for message in turn for b in message.blocks if b.kind is not BlockKind.THINKING)
    return " ".join(word for block in blocks for word in block.text.split())


def _lines(turn: Turn) -> list[str]:
    return [_text([message]) for message in turn]


def _system_text(opening: Turn) -> str:
    return _text([message for message in opening if message.role is Role.SYSTEM])


def _words(turn: Turn) -> list[str]:
    return [word for message in turn for b in message.blocks for word in _WORD.findall(b.text)]


def _prose(turn: Turn) -> list[str]:
    said = (b for m in turn if m.role is Role.ASSISTANT for b in m.blocks)
    return [word for b in said if b.kind is BlockKind.TEXT for word in _WORD.findall(b.text)]


def _overlap(one: list[str], other: list[str]) -> float:
    """Return the share of the shorter text's words that the longer one has too."""
    shorter, longer = sorted((one, other), key=lambda words: sum(map(len, words)))
    known = set(longer)
    return sum(word in known for word in shorter) / len(shorter) if shorter else 1.0


def size_of(turn: Turn) -> int:
    return sum(len(block.text) + 1 for message in turn for block in message.blocks)
