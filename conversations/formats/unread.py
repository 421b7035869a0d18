"""Say what was skipped in a chat that only resembles its format."""

from collections import Counter

from conversations.transcript import BlockKind, Transcript

# A command or two may well print nothing.
_TOO_MANY_EMPTY = 3


def unread_content(transcript: Transcript) -> list[str]:
    """Return the warning, in a list that is empty if all was read."""
    found = [block for message in transcript.messages for block in message.blocks]
    if unread := Counter(block.unread for block in found if block.unread):
        kinds = ", ".join(f"{kind[:40]!r} ({count})" for kind, count in unread.most_common(5))
        return [f"Skipped content in a layout that A.I.M. does not know: {kinds}."]
    outputs = [block.text for block in found if block.kind is BlockKind.RESULT]
    if len(outputs) >= _TOO_MANY_EMPTY and not any(outputs):
        return [f"All {len(outputs)} tool results are empty. Any output they have was skipped."]
    return []
