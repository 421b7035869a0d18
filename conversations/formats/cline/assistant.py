"""The assistant's side of a Cline or Roo Code task: prose, thinking and calls."""

import re
from collections.abc import Iterator
from typing import Any

from conversations.formats import blocks
from conversations.formats.cline.tags import tagged
from conversations.formats.jsontext import Json, as_dict, as_list, as_str
from conversations.formats.patches import search_replace_edits
from conversations.transcript import Block, Edit

# The tools through which the agent addresses the person, and the parameter that holds its words.
SPEAKING_TOOLS = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "ask_question": "question",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
}
_OTHER_TOOLS = (
    "access_mcp_resource|apply_diff|apply_patch|browser_action|codebase_search|condense|edit_file"
    "|execute_command|fetch_instructions|generate_explanation|generate_image|insert_content"
    "|inspect_site|list_code_definition_names|list_files|load_mcp_documentation|new_rule|new_task"
    "|read_file|replace_in_file|report_bug|run_slash_command|search_and_replace|search_files"
    "|summarize_task|switch_mode|update_todo_list|use_mcp_tool|use_skill|use_subagents|web_fetch"
    "|web_search|write_to_file"
)
# Prose can name a tool in angle brackets, but only a call goes on with another tag.
_ACTION = re.compile(
    rf"<(think(?:ing)?|(?:{'|'.join(SPEAKING_TOOLS)}|{_OTHER_TOOLS})(?=>\s*+<))>",
)
_PARAMETER = re.compile(r"<([a-z_]++|absolutePath)>")
_FENCE = re.compile(r"^[ \t]*+```", re.M)
_HUNK_WRAPPER = re.compile(r"</?content>|<!\[CDATA\[|\]\]>")
_WRITING_TOOLS = ("write_to_file", "insert_content", "new_rule")


def assistant_blocks(text: str) -> Iterator[Block]:
    """Yield the blocks of a reply whose calls may be written as XML."""
    offset, fenced = 0, False
    for element in tagged(text, _ACTION):
        prose, fenced = _unfenced(text[offset : element.start], fenced)
        if prose:
            yield blocks.text(prose)
        if element.name in ("think", "thinking"):
            yield blocks.thinking(element.content.strip())
        else:
            call, *words = call_blocks(element.name, _parameters(element.content))
            call.in_prose = True
            yield from (call, *words)
        offset = element.end
    rest = text[offset:].strip()
    if fenced:
        rest = rest.removeprefix("```").strip()
    if rest:
        yield blocks.text(rest)


def _unfenced(prose: str, fenced: bool) -> tuple[str, bool]:
    """Strip the code fences that a model put around its calls.

    Return the prose, and whether it ended by opening a fence.
    """
    prose = prose.strip().removeprefix("```" if fenced else "").strip()
    before, _, last_line = prose.rpartition("\n")
    if _FENCE.match(last_line) and len(_FENCE.findall(prose)) % 2:
        return before.strip(), True
    return prose, False


def _parameters(body: str) -> dict[str, str]:
    found = {element.name: element.content for element in tagged(body, _PARAMETER)}
    if "content" in found:  # a file's text may itself hold these tags
        before, _, rest = body.partition("<content>")
        content, _, after = rest.rpartition("</content>")
        found = {element.name: element.content for element in tagged(before + after, _PARAMETER)}
        found["content"] = content
    return {
        name: text.strip("\n") if "\n" in text else text.strip() for name, text in found.items()
    }


def call_blocks(tool: str, arguments: Any, call_id: str = "") -> list[Block]:
    """Return a call's block and, if the call addresses the person, its words as a text block."""
    key = SPEAKING_TOOLS.get(tool, "")
    words = as_str(as_dict(arguments).get(key)).strip() if key else ""
    if words:
        others = {name: value for name, value in arguments.items() if name != key}
        call = blocks.call(tool, others, call_id)
        call.command = ""  # only offered to the person
        return [call, blocks.text(words)]
    call = blocks.call(tool, arguments, call_id)
    given = as_dict(call.arguments)
    call.command = call.command or "\n".join(map(as_str, as_list(given.get("commands")))).strip()
    call.edits = tuple(_edits(tool, given)) or call.edits
    return [call]


def _edits(tool: str, given: Json) -> Iterator[Edit]:
    if tool == "apply_diff" and "args" in given:  # Roo's form for several files
        for file in tagged(as_str(given["args"]), _PARAMETER):
            name = _parameters(file.content).get("path", "")
            yield from search_replace_edits(name, _HUNK_WRAPPER.sub("\n", file.content))
    path = as_str(given.get("path") or given.get("absolutePath"))
    if not path:
        return
    if tool in _WRITING_TOOLS:
        yield Edit(path, new=as_str(given.get("content")) or None)
    elif tool in ("replace_in_file", "apply_diff"):
        yield from search_replace_edits(path, as_str(given.get("diff")))
    elif tool == "search_and_replace":
        for change in map(as_dict, as_list(given.get("operations")) or [given]):
            if "search" in change:
                yield Edit(path, as_str(change["search"]), as_str(change.get("replace")))
