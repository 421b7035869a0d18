"""The tools with which an agent judges the person's chats from inside a chat."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from aim_site.mcp_server.answers import ROOM, answer
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.tool import Id, OptionalId, Tool
from conversations.cuts.injection import wrap
from conversations.errors import Refusal
from conversations.judge.leases import answer_from_chat, chat_consent, lease_to_chat, leased_text
from conversations.judge.requests import SOURCE_IN_A_CHAT
from conversations.models import Project
from conversations.text import shortened

# In bytes. Codex and Gemini CLI shorten a result of more than 40,000.
PART_SIZE = 28_000


def _as_text(value: Any) -> Any:
    """Models often send the answer as an object, in place of a string that holds one."""
    return json.dumps(value) if isinstance(value, dict) else value


class TakeJudgeRequest(Tool):
    """Take the next request to judge a chat of this project, and answer it with
    answer_judge_request. Only when the person asks you to judge their chats."""

    name = "take_judge_request"
    read_only = False
    idempotent = False

    project: str = Field("", max_length=100, description="Only if A.I.M. asks for it.")
    request: OptionalId = Field(None, description="With part, to read on in a long request.")
    part: Id = 1

    def run(self, caller: Caller) -> str:
        chat_consent(caller.user)
        if self.request is not None:
            return _show(self.request, leased_text(caller.user, self.request), self.part)
        if self.part > 1:
            raise Refusal("To read on in a request, pass its number as request.")
        project = self._project(caller)
        lease = lease_to_chat(caller.user, caller.conversations.filter(project=project))
        if lease is None:
            return answer("judge", f"No request is left in project {project}. Stop here.")
        return _show(lease.request.pk, lease.text, 1)

    def _project(self, caller: Caller) -> Project:
        """Return the calling project. The argument counts only if that is unknown, as over HTTP."""
        calling = caller.project("")
        project = caller.project(self.project)
        if calling and project != calling:
            raise Refusal(f"This chat belongs to project {calling}, and can judge only its chats.")
        if project is None:
            raise Refusal("A.I.M. cannot tell which project this is. Pass its name as project.")
        return project


class AnswerJudgeRequest(Tool):
    """Hand in your answer to a request from take_judge_request. Nothing is cut by this."""

    name = "answer_judge_request"
    read_only = False

    request: Id
    answer: Annotated[str, BeforeValidator(_as_text)] = Field(
        description="The JSON that the request asks for."
    )

    def run(self, caller: Caller) -> str:
        request = answer_from_chat(caller.user, self.request, self.answer)
        dropped = "\n".join(f"Dropped: {note}" for note in request.dropped)
        return answer("judge", request.receipt, shortened(dropped, ROOM))


def _show(request: int, text: str, number: int) -> str:
    """Return one part of a request, marked so that an import does not take it for a chat's own."""
    parts = _parts(text)
    if number > len(parts):
        raise Refusal(f"Request {request} ends with part {len(parts)}.")
    if number < len(parts):
        step = f"Before you answer, call take_judge_request(request={request}, part={number + 1})."
    else:
        step = f"Hand in the JSON with answer_judge_request(request={request}), not in your reply."
    heading = f"Request {request}, part {number} of {len(parts)}."
    return wrap(SOURCE_IN_A_CHAT, f"{heading}\n\n{parts[number - 1]}\n{step}")


def _parts(text: str) -> list[str]:
    """Split the text between lines."""
    parts, size = [""], 0
    for line in text.splitlines(keepends=True):
        length = len(line.encode(errors="replace"))
        if size + length > PART_SIZE:
            parts.append("")
            size = 0
        parts[-1] += line
        size += length
    return parts
