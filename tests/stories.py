"""Small conversations, and the same conversation as each client would write it."""

import json
import uuid
from dataclasses import dataclass, field

from tests.reading import jsonl


@dataclass
class Tool:
    name: str
    arguments: dict
    output: str = "ok"
    failed: bool = False


@dataclass
class Exchange:
    prompt: str
    reply: str = "Done."
    tools: list[Tool] = field(default_factory=list)


def edit(path, old, new):
    return Tool("Edit", {"file_path": path, "old_string": old, "new_string": new})


def shell(command, output, failed=False):
    return Tool("Bash", {"command": command}, output, failed)


def reading(path, lines=60, **part):
    output = "\n".join(f"{number}: content of {path} here" for number in range(lines))
    return Tool("Read", {"file_path": path, **part}, output)


def survey(count, folder="src"):
    """An exchange for each of so many long reads."""
    paths = (f"{folder}/m{number}.py" for number in range(count))
    return [Exchange(f"Explain {path}", f"That was {path}.", [reading(path)]) for path in paths]


def story(*steps):
    """Exchanges from prompts, (prompt, reply) pairs or exchanges."""
    return [
        step
        if isinstance(step, Exchange)
        else Exchange(*step)
        if isinstance(step, tuple)
        else Exchange(step, f"Done ({number}).")
        for number, step in enumerate(steps)
    ]


PAGE, RED, BLUE = "<main>", '<main><button class="#d92d20">', '<main><button class="#2e6bff">'
OPENING = story(("Write a licence file", "LICENCE now holds the MIT text."))
BUTTON = [
    Exchange("Add a red button", "It is there, in #d92d20.", [edit("page.html", PAGE, RED)]),
    Exchange("Actually, make it blue", "Now #2e6bff.", [edit("page.html", RED, BLUE)]),
    Exchange(
        "Nevermind, just delete the button completely",
        "Taken out again.",
        [edit("page.html", BLUE, PAGE)],
    ),
]
PROBLEM = "The nightly export crashes with KeyError: 'region'"
SOLUTION = "The header row began with a byte order mark. <EUREKA>"
EUREKA = [
    Exchange(PROBLEM, "Perhaps a stale wheel; I rebuilt it.", [shell("make export", "boom", True)]),
    Exchange("Still crashing", "Perhaps the locale; I pinned it.", [edit("env.sh", "C", "en_GB")]),
    Exchange("Same error", SOLUTION, [edit("export.py", "utf-8", "utf-8-sig")]),
]
CLOSING = story(("List what is left to do", "Only the changelog."))
EVERYTHING = OPENING + BUTTON + EUREKA + CLOSING


def openai(steps):
    messages = []
    for number, step in enumerate(steps):
        messages.append({"role": "user", "content": step.prompt})
        for index, tool in enumerate(step.tools):
            function = {"name": tool.name, "arguments": json.dumps(tool.arguments)}
            call = {"id": f"call_{number}_{index}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": "Working.", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": tool.output})
        messages.append({"role": "assistant", "content": step.reply})
    return messages


def anthropic(steps):
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}
    messages = []
    for number, step in enumerate(steps):
        messages.append({"role": "user", "content": step.prompt})
        ids = [f"toolu_{number}_{index}" for index in range(len(step.tools))]
        pairs = list(zip(ids, step.tools, strict=True))
        if pairs:
            uses = [
                {"type": "tool_use", "id": id, "name": tool.name, "input": tool.arguments}
                for id, tool in pairs
            ]
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": id,
                    "content": t.output,
                    "is_error": t.failed,
                }
                for id, t in pairs
            ]
            messages.append({"role": "assistant", "content": [thinking, *uses]})
            messages.append({"role": "user", "content": results})
        reply = {"type": "text", "text": step.reply}
        messages.append({"role": "assistant", "content": [thinking, reply]})
    return messages


def claude_rows(steps, session="session-1", cwd="/srv/shop"):
    """One row for each block, with the bookkeeping that the client puts between them."""
    rows, parent = [], None

    def link(kind, **fields):
        nonlocal parent
        uid = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session}/{len(rows)}"))
        stamp = f"2026-03-01T10:{len(rows) // 60 % 60:02}:{len(rows) % 60:02}Z"
        common = {"parentUuid": parent, "sessionId": session, "cwd": cwd, "timestamp": stamp}
        rows.append({**common, "type": kind, "uuid": uid, **fields})
        parent = uid

    for message in anthropic(steps):
        role, content = message["role"], message["content"]
        if isinstance(content, str):
            if rows:
                link("system", subtype="turn_duration")
            link(role, message=message)
            rows.append({"type": "last-prompt", "lastPrompt": content})
        else:
            for block in content:
                link(role, message={"role": role, "content": [block]})
    return rows


def claude_code(steps, **options):
    return jsonl(*claude_rows(steps, **options))


def antigravity(steps):
    parts = ["# Chat Conversation\n\nNote: _Only the chat is shown._\n\n"]
    for step in steps:
        parts.append(f"### User Input\n\n{step.prompt}\n\n")
        for tool in step.tools:
            command = tool.arguments.get("command")
            action = f"User accepted the command `{command}`" if command else "Edited relevant file"
            parts.append(f"*{action}*\n\n")
        parts.append(f"### Planner Response\n\n{step.reply}\n\n")
    return "".join(parts)


def cursor(steps):
    parts = ["# Shop front\n_Exported on 3/1/2026 at 10:00:00 GMT from Cursor (2.0.0)_\n\n"]
    for step in steps:
        parts.append(f"---\n\n**User**\n\n{step.prompt}\n\n---\n\n**Cursor**\n\n{step.reply}\n\n")
    return "".join(parts)


WRITERS = {
    "antigravity": antigravity,
    "anthropic": lambda steps: json.dumps({"model": "m", "messages": anthropic(steps)}, indent=2),
    "claude_code": claude_code,
    "cursor": cursor,
    "openai": lambda steps: json.dumps(openai(steps)),
    "openai_lines": lambda steps: jsonl(*openai(steps)),
}
