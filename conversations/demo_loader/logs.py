"""Write a scripted chat as its client would log it, with the usage that a vendor would record."""

import json
from abc import ABC, abstractmethod
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID, uuid5

from conversations.formats import read_document
from conversations.formats.document import Document
from conversations.formats.jsontext import Json
from conversations.transcript import estimate_tokens
from conversations.usage.gauge import SYSTEM_TOKENS
from conversations.usage.prices import HOUR

FOLDER = "/demo/shop"
# The system prompt, tools and instructions, and the real tokens for each estimated one.
_FIXED, _SCALE = 24_000, 1.3
_FIELDS = ("total", "currency", "customer", "address", "discount", "quantity", "status", "weight")


class Log(ABC):
    def __init__(self, session: str, model: str, at: datetime) -> None:
        self.session, self.model, self.at = session, model, at
        self.content = b""
        self._first_session, self._ids = UUID(session), 0
        # The estimated tokens of the messages, and the real ones that the cache holds.
        self._said = self._cached = 0

    def add_turn(self, turn: dict[str, Any]) -> None:
        """Add a turn of `scripts.toml`."""
        pause = timedelta(minutes=turn.get("pause", 2))
        self.at += pause
        if pause.total_seconds() > HOUR:
            self._cached = 0
        self._prompt(turn["prompt"])
        self._said += estimate_tokens(turn["prompt"])
        for step in turn.get("steps", ()):
            output = _listing(step["read"], step["lines"]) if "read" in step else step.get("output")
            self._call(step, output or "ok")
            self._said += estimate_tokens(json.dumps(step)) + estimate_tokens(output or "")
        self._answer(turn["answer"])
        self._said += estimate_tokens(turn["answer"])

    def _request(self, reply: object) -> tuple[int, int, int]:
        """Return the tokens that a request finds in the cache, does not find, and writes."""
        self.at += timedelta(seconds=12)
        size = _FIXED + round(self._said * _SCALE)
        found, self._cached = min(size, self._cached), size
        return found, size - found, 150 + round(estimate_tokens(str(reply)) * _SCALE)

    def _new_id(self) -> str:
        self._ids += 1
        return str(uuid5(self._first_session, str(self._ids)))

    def _write(self, row: Json) -> None:
        self.content += json.dumps({"timestamp": self.at.isoformat(), **row}).encode() + b"\n"

    @abstractmethod
    def _prompt(self, text: str) -> None: ...

    @abstractmethod
    def _call(self, step: dict[str, Any], output: str) -> None: ...

    @abstractmethod
    def _answer(self, text: str) -> None: ...


class ClaudeCodeLog(Log):
    _parent: str | None = None

    def switch_to(self, session: str, copy: bytes) -> None:
        """Go on in a pruned copy, which costs all of the cache but the system prompt."""
        messages = read_document(Document.of(copy, f"{session}.jsonl")).transcripts[0].messages
        self.session, self.content, self._parent = session, copy, messages[-1].uid
        self._said, self._cached = sum(message.tokens for message in messages), SYSTEM_TOKENS

    def _prompt(self, text: str) -> None:
        self._row("user", {"content": text})

    def _call(self, step: dict[str, Any], output: str) -> None:
        if "read" in step:
            name, arguments = "Read", {"file_path": step["read"]}
        elif "edit" in step:
            change = {"old_string": step["old"], "new_string": step["new"]}
            name, arguments = "Edit", {"file_path": step["edit"], **change}
        else:
            name, arguments = "Bash", {"command": step["run"]}
        id = f"toolu_{self._new_id()}"
        self._reply({"type": "tool_use", "id": id, "name": name, "input": arguments})
        result = {"tool_use_id": id, "content": output, "is_error": step.get("fails", False)}
        self._row("user", {"content": [{"type": "tool_result", **result}]})

    def _answer(self, text: str) -> None:
        self._reply({"type": "text", "text": text})

    def _reply(self, block: Json) -> None:
        found, missed, output = self._request(block)
        usage: Json = {"cache_read_input_tokens": found, "cache_creation_input_tokens": missed}
        usage |= {"cache_creation": {"ephemeral_1h_input_tokens": missed}}
        reply = {"id": f"msg_{self._new_id()}", "model": self.model, "content": [block]}
        self._row("assistant", reply | {"usage": usage | {"output_tokens": output}})

    def _row(self, role: str, message: Json) -> None:
        id = self._new_id()
        place = {"parentUuid": self._parent, "uuid": id, "sessionId": self.session, "cwd": FOLDER}
        self._write({"type": role, **place, "message": {"role": role, **message}})
        self._parent = id


class CodexLog(Log):
    _total = 0

    def _prompt(self, text: str) -> None:
        if not self.content:
            self._write({"type": "session_meta", "payload": {"id": self.session, "cwd": FOLDER}})
        self._write({"type": "turn_context", "payload": {"model": self.model, "cwd": FOLDER}})
        self._item("message", role="user", content=[{"type": "input_text", "text": text}])

    def _call(self, step: dict[str, Any], output: str) -> None:
        id = f"call_{self._new_id()}"
        if "edit" in step:
            patch = f"*** Update File: {step['edit']}\n@@\n-{step['old']}\n+{step['new']}"
            patch = f"*** Begin Patch\n{patch}\n*** End Patch"
            self._item("custom_tool_call", call_id=id, name="apply_patch", input=patch)
        else:
            arguments = json.dumps({"cmd": step.get("run") or f"cat {step['read']}"})
            self._item("function_call", call_id=id, name="exec_command", arguments=arguments)
        self._count(step)
        kind = "custom_tool_call_output" if "edit" in step else "function_call_output"
        self._item(kind, call_id=id, output=output)

    def _answer(self, text: str) -> None:
        self._item("message", role="assistant", content=[{"type": "output_text", "text": text}])
        self._count(text)

    def _count(self, reply: object) -> None:
        found, missed, output = self._request(reply)
        self._total += found + missed + output
        last = {"input_tokens": found + missed, "cached_input_tokens": found}
        info = {
            "last_token_usage": last | {"output_tokens": output},
            "total_token_usage": {"total_tokens": self._total},
            "model_context_window": 258_000,
        }
        self._write({"type": "event_msg", "payload": {"type": "token_count", "info": info}})

    def _item(self, kind: str, **fields: object) -> None:
        self._write({"type": "response_item", "payload": {"type": kind, **fields}})


def _listing(path: str, lines: int) -> str:
    """Make up a source file of about this many lines."""
    thing = PurePosixPath(path).stem
    return "".join(
        f"def {thing}_{field}_{number}({thing}, shop, default=None):\n"
        f'    """Return the {field} that the shop has on record for this {thing} entry."""\n'
        f'    return shop.records.filter(kind="{field}", key={thing}.key).first() or default\n\n'
        for number, field in enumerate(islice(cycle(_FIELDS), lines // 4))
    )
