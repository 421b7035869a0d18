"""Small logs with recorded usage."""

import json
from datetime import datetime, timedelta

from tests.reading import jsonl
from tests.stories import Exchange, claude_rows, shell

OPUS = "claude-opus-4-5-20251101"
FIXED = 40_000
START = datetime.fromisoformat("2026-03-01T10:00:00Z")
WORK = [
    Exchange(f"Run {n}", f"Ran {n}.", [shell(f"job {n}", f"log {n}\n" * 900)]) for n in range(4)
]


def recorded(steps, pauses=()):
    """A Claude Code log with times and usage. An hour passes before each prompt in `pauses`."""
    rows, at, size = claude_rows(steps), START, FIXED
    request = None
    for number, row in enumerate(row for row in rows if "message" in row):
        message = row["message"]
        at += timedelta(hours=1) if message["content"] in pauses else timedelta(seconds=2)
        row["timestamp"] = at.isoformat()
        if message["role"] == "assistant":
            request = request or {"id": f"m{number}", "usage": {"cache_read_input_tokens": size}}
            message |= request | {"model": "claude-sonnet-4-5"}
        else:
            request = None
        size += len(json.dumps(message["content"])) // 3
    return rows


class ClaudeLog:
    """A chat in which every request holds FIXED tokens, and twice the estimate of its messages."""

    def __init__(self, session="s1", model=OPUS, reads=False):
        self.session, self.model, self.reads, self.rows = session, model, reads, []
        self.context, self.cached = FIXED, 0

    def add(self, kind, content, weight, **message):
        n = len(self.rows)
        self.rows.append(
            {
                "type": kind,
                "uuid": f"{self.session}-{n}",
                "parentUuid": self.rows[-1]["uuid"] if n else None,
                "sessionId": self.session,
                "timestamp": f"2026-03-01T{10 + n // 60}:{n % 60:02}:00Z",
                "message": {"role": kind, "content": content, **message},
            }
        )
        self.context += 2 * weight

    def reply(self, *blocks):
        """Add a row for each (block, weight). As in a real log, only the last has all output."""
        written = self.context - self.cached
        usage = {
            "input_tokens": 0,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": written},
        }
        id, self.cached = f"msg-{self.session}-{len(self.rows)}", self.context
        for n, (block, weight) in enumerate(blocks, 1):
            counts = usage | {"output_tokens": 100 if n == len(blocks) else 1}
            self.add("assistant", [block], weight, id=id, model=self.model, usage=counts)

    def turn(self, prompt, output=4000, image=False):
        """Add a prompt and two requests: one calls a tool, and one answers."""
        self.add("user", prompt.ljust(40, "."), 10)
        id = f"call-{self.session}-{len(self.rows)}"
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "ls " + id[-4:]}}
        if self.reads:
            call |= {"name": "Read", "input": {"file_path": "a.py"}}
        self.reply(({"type": "thinking", "thinking": "hmm " * 100}, 100), (call, 4))
        shown = [{"type": "text", "text": "log " * output}] + [{"type": "image"}] * image
        result = {"type": "tool_result", "tool_use_id": id, "content": shown}
        self.add("user", [result], output + 1202 * image)
        self.reply(({"type": "text", "text": "Done"}, 1))
        return self

    @property
    def text(self):
        return jsonl(*self.rows)


def codex_turn(prompt, model, sent, total, at="2026-03-01T10:00:00Z"):
    """The rows of a turn. The last is its count of tokens."""

    def row(kind, **payload):
        return {"timestamp": at, "type": kind, "payload": payload}

    def said(role, text):
        return row("response_item", type="message", role=role, content=[{"text": text}])

    last = {"input_tokens": sent, "cached_input_tokens": 600, "output_tokens": 50}
    info = {
        "last_token_usage": last,
        "total_token_usage": {"total_tokens": total},
        "model_context_window": 250_000,
    }
    return [
        row("turn_context", model=model),
        said("user", prompt),
        said("assistant", f"Did {prompt}"),
        row("event_msg", type="token_count", info=info),
    ]


def codex_header(id):
    return {"type": "session_meta", "payload": {"id": id}}
