"""Work out what a client added to a pruned copy, and how that fits the stored conversation."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from hashlib import blake2b

from conversations.copies.check import has_visible_blocks, shown
from conversations.matching.match import Match, adopt_ids, content_of
from conversations.transcript import BlockKind, Message, Passage, Role

# Describes one message of a copy: (its key, its position in the conversation, whether it marks a
# compaction). A marker has the position of the message that follows it.
ManifestEntry = tuple[str, int, bool]
MessageTest = Callable[[Message], bool]

FILLER = "No response requested."
# People type these to leave a chat, so an answer to one does not count as the chat growing.
_OUR_COMMANDS = tuple(sign + name for sign in "/$" for name in ("unprune", "reincarnate"))


def is_filler(message: Message) -> bool:
    """Return whether this is the placeholder answer that Claude Code adds by itself.

    It does so when it opens a file that ends with a user message.
    """
    said = [block.text for block in message.blocks if block.kind is not BlockKind.THINKING]
    return message.role is Role.ASSISTANT and said == [FILLER]


def positions_in_copy(held: Sequence[Passage], messages: Sequence[Message]) -> list[int]:
    """Return the position in the conversation of each item that a copy shows, and then its end.

    `messages` is the conversation, and `held` the passages that go into the copy.
    """
    position_of = {message.id: position for position, message in enumerate(messages)}
    return [*(position_of[each.message.id] for each in shown(held)), len(messages)]


def manifest_of(written: Sequence[Message], positions: Sequence[int]) -> list[ManifestEntry]:
    """Map each message that was read back from a copy to one of its `positions_in_copy`."""
    manifest, index = [], 0
    for message in written:
        manifest.append((_key(message), positions[index], message.compacts))
        if has_visible_blocks(message.blocks):
            index += 1
    return manifest


def _key(message: Message) -> str:
    text = message.uid or "\n".join([message.role, *(block.text for block in message.blocks)])
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def continuation(
    manifest: Sequence[ManifestEntry], base: Sequence[Message], found: Sequence[Message]
) -> list[Message] | None:
    """Rebuild the full conversation from a resumed copy.

    `base` is the conversation when the copy was written, and `found` is what the file holds now.
    Return `base` up to any rewind, cut messages included, followed by what the client added. Return
    None if the file holds nothing of that copy.
    """
    whole = [replace(message, id=None) for message in base]
    by_key = {entry[0]: index for index, entry in enumerate(manifest)}
    next_entry = added_from = 0
    for number, message in enumerate(found):
        key = _key(message)
        if message.uid:
            # A client may drop or insert messages, so one with an id is matched wherever it is.
            index = by_key.get(key, -1)
        elif number == added_from:
            index = next_entry
        else:
            continue
        if next_entry <= index < len(manifest) and manifest[index][0] == key:
            next_entry, added_from = index + 1, number + 1
            _, position, compacted = manifest[index]
            if message.compacts and not compacted and position < len(whole):
                whole[position].compacts = True
    if not next_entry:
        return None
    end = manifest[next_entry][1] if next_entry < len(manifest) else len(whole)
    # Gemini CLI puts its summary before turns that are older than the summary.
    summary = sorted({position for _, position, _ in manifest[:next_entry] if position > end})
    kept = [*whole[:end], *(whole[position] for position in summary if position < len(whole))]
    added = found[added_from:]
    if added and is_filler(added[0]):
        # The filler answers the marker, and would answer nothing once that cut is restored.
        added = added[1:]
    return [*kept, *added]


def settle(
    stored: Sequence[Message],
    incoming: Sequence[Message],
    once_held: MessageTest,
    rewound: Sequence[Message],
) -> Match:
    """Match one file against a conversation that is spread over several files.

    The file wins if it has grown or was rewound. If another file has grown too, they fork.

    `once_held` tells whether this file ever had a message; if it lacks it now, the person rewound.
    `rewound` holds messages that have left the conversation but may remain in an abandoned file.
    """
    adopt_ids(stored, incoming)
    kept = {message.id for message in incoming}
    missing = [message for message in stored if message.id not in kept]
    elsewhere = {message.id for message in missing if not once_held(message)}
    if len(missing) == len(elsewhere) and all(message.id for message in incoming):
        return Match(list(stored if missing else incoming))
    old = set(map(_identity, rewound))
    has_grown = _has_grown(incoming, lambda m: m.id is None and _identity(m) not in old)
    grew_elsewhere = _has_grown(stored, lambda message: message.id in elsewhere)
    if not has_grown and (grew_elsewhere or _has_grown(incoming, lambda m: m.id is None)):
        return Match(list(stored))
    return Match(list(incoming), diverges=grew_elsewhere)


def _identity(message: Message) -> Hashable:
    return message.at, content_of(message)


def _has_grown(messages: Sequence[Message], is_new: MessageTest) -> bool:
    """Return whether a new message has the agent calling a tool or answering a prompt.

    New messages alone prove nothing, as a client also writes some when the person leaves a chat.
    """
    asked = False
    for message in messages:
        if message.is_prompt:
            asked = not message.typed.startswith(_OUR_COMMANDS)
        works = any(block.kind is BlockKind.CALL for block in message.blocks)
        speaks = message.role is Role.ASSISTANT and has_visible_blocks(message.blocks)
        if speaks and (asked or works) and not is_filler(message) and is_new(message):
            return True
    return False


def holder(base: Sequence[Message], sources: Sequence[int]) -> MessageTest:
    """Return a test for whether a message was once in a file: copied into it, or read from it."""
    contents = set(map(content_of, base))
    return lambda message: message.source_id in sources or content_of(message) in contents
