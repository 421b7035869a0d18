"""Turn the blocks of a Cline or Roo Code task into messages, however it was saved."""

import re

from conversations.formats import blocks, injected
from conversations.formats.call_pairs import pair_calls
from conversations.formats.cline.user import ENVIRONMENT
from conversations.formats.written_times import time_in
from conversations.transcript import Block, BlockKind, Message, Role, Transcript

_INTERRUPTION = re.compile(r"^\[Response interrupted by [^\n]*\]\Z", re.M)
_RESTART = re.compile(
    r"## Conversation Summary\n|\[Sliding window truncation: "
    r"|(?:\[Tool\]\s*+)?(?:\[summarize_task\] Result:\s*+)?This session is being continued from a"
)
_FOLDER = re.compile(r"^# Current Work(?:ing|space) Directory \((.+)\) Files", re.M)
_TIME = re.compile(r"^# Current Time\r?\n(.+)", re.M)
_REMOTE = re.compile(r'^ *+"origin: ([^"\s]+)"', re.M)


def user_messages(found: list[Block]) -> list[Message]:
    """Group a user turn's blocks into messages.

    Results belong to the previous answer, so a prompt that follows them gets its own message.
    """
    first = next((index for index, block in enumerate(found) if block.typed), 0)
    has_results = any(block.kind is BlockKind.RESULT for block in found[:first])
    groups = [found[:first], found[first:]] if has_results else [found]
    return [
        Message(Role.USER, group, compacts=_RESTART.match(group[0].text) is not None)
        for group in groups
        if group
    ]


def assistant_messages(found: list[Block]) -> list[Message]:
    """Return a reply's messages. A note that it was interrupted becomes a system message."""
    note = found and found[-1].kind is BlockKind.TEXT and _INTERRUPTION.search(found[-1].text)
    if not note:
        return [Message(Role.ASSISTANT, found)] if found else []
    prose = found[-1].text[: note.start()].strip()
    said = found[:-1] + ([blocks.text(prose)] if prose else [])
    messages = [Message(Role.ASSISTANT, said), Message(Role.SYSTEM, [blocks.text(note[0])])]
    return [message for message in messages if message.blocks]


def task(messages: list[Message]) -> Transcript:
    """Build a task's transcript, with the folder, remote and times from its environment details."""
    pair_calls(messages)
    for message in messages:
        message.at = message.at or time_in(injected.fact_in([message], ENVIRONMENT, _TIME))
    folder = injected.fact_in(messages, ENVIRONMENT, _FOLDER)
    remote = injected.fact_in(messages, ENVIRONMENT, _REMOTE)
    return Transcript(messages, folder=folder, remote=remote)
