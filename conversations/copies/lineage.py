"""Tell what a client added to a copy, and how that stands to the stored conversation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import blake2b

from conversations.copies.checking import says_something, shown
from conversations.matching import Match, adopt_ids, content_of
from conversations.transcript import BlockKind, Message, Passage, Role

# A message of the copy: its key, the position in the conversation of the message that it is or
# stands before, and whether the context began there.
Entry = tuple[str, int, bool]


def manifest_of(
    written: Sequence[Message], held: Sequence[Passage], messages: Sequence[Message]
) -> list[Entry]:
    """`written` was read back from a copy of `held`, which are passages of `messages`."""
    position_of = {message.id: position for position, message in enumerate(messages)}
    positions = [*(position_of[each.message.id] for each in shown(held)), len(messages)]
    manifest, index = [], 0
    for message in written:
        manifest.append((_key(message), positions[index], message.compacts))
        index += says_something(message.blocks)
    return manifest


def _key(message: Message) -> str:
    text = message.uid or "\n".join([message.role, *(block.text for block in message.blocks)])
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def continuation(
    manifest: Sequence[Entry], base: Sequence[Message], found: Sequence[Message]
) -> list[Message] | None:
    """As much of `base` as was not rewound, cuts included, and then what the client added.

    `base` is the conversation as it was when the copy was written. None if the file holds
    nothing of that copy.
    """
    whole = [replace(message, id=None) for message in base]
    by_key = {entry[0]: index for index, entry in enumerate(manifest)}
    next_entry = added_from = 0
    for number, message in enumerate(found):
        key = _key(message)
        # A client may drop or insert a message, so one with an id counts wherever it stands.
        index = by_key.get(key, -1) if message.uid else next_entry if number == added_from else -1
        if next_entry <= index < len(manifest) and manifest[index][0] == key:
            next_entry, added_from = index + 1, number + 1
            _, position, compacted = manifest[index]
            if message.compacts and not compacted and position < len(whole):
                whole[position].compacts = True
    if not next_entry:
        return None
    end = manifest[next_entry][1] if next_entry < len(manifest) else len(whole)
    # Gemini CLI's summary comes before turns that are older than it.
    summary = sorted({position for _, position, _ in manifest[:next_entry] if position > end})
    kept = [*whole[:end], *(whole[position] for position in summary if position < len(whole))]
    return [*kept, *found[added_from:]]


def settle(
    stored: Sequence[Message], incoming: Sequence[Message], once_held: Callable[[Message], bool]
) -> Match:
    """Decide between a conversation and one of its files, where it goes on in several.

    `once_held`: whether the file had a message. If it lacks that now, the person rewound.
    """
    adopt_ids(stored, incoming)
    kept = {message.id for message in incoming}
    missing = [message for message in stored if message.id not in kept]
    elsewhere = {message.id for message in missing if not once_held(message)}
    if len(missing) == len(elsewhere) and all(message.id for message in incoming):
        return Match(list(stored if missing else incoming))
    if not _has_grown(stored, lambda message: message.id in elsewhere):
        return Match(list(incoming))
    if not _has_grown(incoming, lambda message: message.id is None):
        return Match(list(stored))
    return Match(list(incoming), diverges=True)


def _has_grown(messages: Sequence[Message], is_new: Callable[[Message], bool]) -> bool:
    """Whether the agent worked, or answered a person. Leaving a chat writes to its file too."""
    asked = False
    for message in messages:
        if message.is_prompt:
            asked = not message.typed.startswith(("/", "!"))
        works = any(block.kind is BlockKind.CALL for block in message.blocks)
        if message.role is Role.ASSISTANT and (asked or works) and is_new(message):
            return True
    return False


def holder(base: Sequence[Message], sources: Sequence[int]) -> Callable[[Message], bool]:
    """Knows the messages that a file was made from, or that were read from it."""
    contents = set(map(content_of, base))
    return lambda message: message.source_id in sources or content_of(message) in contents
