"""Stories as session files in the clients' own folders, which can go on like real ones."""

import json
import uuid
from datetime import date
from pathlib import Path

from tests.reading import jsonl
from tests.stories import claude_rows

SESSION = "5e551015-0000-4000-8000-000000000001"
CWD = "/srv/shop"


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def open_in_claude(path):
    """Leave the note by which a running Claude Code says that it has this file open."""
    note = path.parents[2] / "sessions/7.json"
    note.parent.mkdir(exist_ok=True)
    note.write_text(json.dumps({"pid": 7, "sessionId": path.stem}))


class Writer:
    def start(self, steps):
        path = Path.home() / self.place
        path.parent.mkdir(parents=True)
        path.write_text(jsonl(*self.opening(path)))
        self.add(path, steps)
        return path

    def add(self, path, steps, **options):
        def new_id():
            self.count += 1
            return str(uuid.uuid5(uuid.NAMESPACE_OID, str(self.count)))

        rows = list(self.rows(steps, rows_of(path), new_id, **options))
        with path.open("a") as file:
            file.write(jsonl(*rows))

    count = 0


class ClaudeCode(Writer):
    place = f".claude/projects/-srv-shop/{SESSION}.jsonl"

    def opening(self, path):
        return []

    def rows(self, steps, before, new_id, parent=None):
        linked = [row for row in before if "uuid" in row]
        last = linked[-1] if linked else {"uuid": None, "sessionId": SESSION}
        own = new_id()
        text = json.dumps(claude_rows(steps, session=own)).replace("toolu_", f"toolu_{own[:8]}_")
        rows = json.loads(text.replace(own, last["sessionId"]))
        rows[0]["parentUuid"] = parent or last["uuid"]
        return rows


class Codex(Writer):
    place = f".codex/sessions/{date.today():%Y/%m/%d}/rollout-2026-03-01T10-00-00-{SESSION}.jsonl"

    def opening(self, path):
        header = {"id": SESSION, "session_id": SESSION, "cwd": CWD, "history_mode": "paginated"}
        return [{"ordinal": 0, "type": "session_meta", "payload": header}]

    def rows(self, steps, before, new_id):
        thread = before[0]["payload"]["id"]
        found = [row for step in steps for row in self.turn(step, thread, new_id)]
        for ordinal, (kind, payload) in enumerate(found, before[-1]["ordinal"] + 1):
            yield {"ordinal": ordinal, "type": kind, "payload": payload}

    def turn(self, step, thread, new_id):
        turn = {"turn_id": new_id()}

        def item(kind, **fields):
            return "response_item", {"type": kind, "id": f"it_{new_id()}", **fields}

        def screen(kind, **fields):
            shown = {"type": kind, "id": new_id(), **fields}
            event = {"type": "item_completed", "thread_id": thread, **turn, "item": shown}
            return "event_msg", event

        yield "event_msg", {"type": "task_started", **turn}
        yield "turn_context", {**turn, "cwd": CWD}
        yield item("message", role="user", content=[{"type": "input_text", "text": step.prompt}])
        yield screen("UserMessage", content=[{"type": "text", "text": step.prompt}])
        calls = [(new_id(), tool) for tool in step.tools]
        if calls:
            yield item("reasoning", summary=[], encrypted_content="c2ln")
        for id, tool in calls:
            arguments = json.dumps(tool.arguments)
            yield item("function_call", call_id=id, name=tool.name, arguments=arguments)
        for id, tool in calls:
            yield screen("CommandExecution", id=id, output=tool.output, exit_code=int(tool.failed))
            yield item("function_call_output", call_id=id, output=tool.output)
        yield screen("Reasoning", summary_text=["Let me see."])
        yield item("reasoning", summary=[{"type": "summary_text", "text": "Let me see."}])
        yield screen("AgentMessage", content=[{"type": "Text", "text": step.reply}])
        reply = [{"type": "output_text", "text": step.reply}]
        yield item("message", role="assistant", content=reply)
        yield "event_msg", {"type": "task_complete", **turn, "last_agent_message": step.reply}


class GeminiCli(Writer):
    place = f".gemini/tmp/shop/chats/session-2026-03-01T10-00-{SESSION[:8]}.jsonl"

    def opening(self, path):
        (path.parents[1] / ".project_root").write_text(CWD)
        note = f"<session_context>\n- **Workspace Directories:**\n  - {CWD}\n</session_context>"
        return [
            {"sessionId": SESSION, "projectHash": "0a1b", "startTime": "2026-03-01T10:00:00Z"},
            {"id": "d04923d3", "type": "user", "content": [{"text": note}]},
        ]

    def rows(self, steps, before, new_id):
        thoughts = [{"subject": "Plan", "description": "Let me see."}]
        yield {"$set": {"sessionId": before[0]["sessionId"]}}
        for step in steps:
            yield {"id": new_id(), "type": "user", "content": [{"text": step.prompt}]}
            calls = [self.call(tool, new_id()) for tool in step.tools]
            if calls:
                row = {"id": new_id(), "type": "gemini", "content": "Working."}
                yield from (row, row | {"toolCalls": calls})
                yield {"id": new_id(), "type": "user", "content": [c["result"][0] for c in calls]}
            yield {"id": new_id(), "type": "gemini", "content": step.reply, "thoughts": thoughts}

    def call(self, tool, id):
        response = {"error" if tool.failed else "output": tool.output}
        result = [{"functionResponse": {"id": id, "name": tool.name, "response": response}}]
        call = {"id": id, "name": tool.name, "args": tool.arguments, "status": "success"}
        return call | {"result": result, "resultDisplay": tool.output}


WRITERS = {"claude_code": ClaudeCode(), "codex": Codex(), "gemini_cli": GeminiCli()}
