"""Many chats of three prompts without tools: as one ChatGPT export, or as Claude Code logs."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import PROJECTS, Text
from tests.exports import chatgpt_chat
from tests.stories import claude_code, story

SHORT_CHATS = 5000


def as_export(count: int) -> bytes:
    chats = [chatgpt_chat(f"chat-{number}", steps) for number, steps in enumerate(_stories(count))]
    return json.dumps(chats).encode()


def write_as_files(folder: Path, count: int) -> None:
    for number, steps in enumerate(_stories(count)):
        project = PROJECTS[number % len(PROJECTS)]
        path = folder / project / f"{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(claude_code(steps, session=f"s{number}", cwd=f"/home/dev/{project}"))


def _stories(count: int) -> Iterator[list]:
    text = Text(random.Random(1))
    for _ in range(count):
        yield story(*((text.prose(2), text.prose(13)) for _ in range(3)))
