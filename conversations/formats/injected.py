"""Recognise the text that single clients add to user turns. `wrappers` has the rules for all."""

import re
from collections.abc import Iterable

from conversations.cuts.injection import without_injected
from conversations.formats import blocks
from conversations.formats.wrappers import NOTICES
from conversations.transcript import Block, Message

CLAUDE_CODE = (
    *NOTICES,
    "<bash-std",
    "<local-command-",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
)
_CLAUDE_CODE_ELEMENT = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics)>(?:(?!<\1>).)*?</\1>",
    re.DOTALL,
)
# Claude Code's wrapper for a long paste. The closing tag repeats the id.
_PASTE = re.compile(
    r"<pasted_content\b[^>\n]{0,80}>(.*?)(?:</pasted_content\b[^>\n]{0,80}>|\Z)", re.DOTALL
)

GEMINI_FILES = "--- Content from referenced files ---"
GEMINI_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
_GEMINI_CONTEXT = "<session_context>"
_GEMINI_STEERING = ("User steering update:\n<user_input>", "User hints:\n<user_input>")
_GEMINI_SHELL_ESCAPE = "I ran the following shell command"

# A text export can come from any client, and has no flags to tell by.
_IN_TEXT = (
    *CLAUDE_CODE,
    _GEMINI_CONTEXT,
    "<bash-",
    "<command-",
    "<environment_context>",
    "<turn_aborted>",
    "<user_instructions>",
)
_CURSOR_WRAPPER = re.compile(r"</?user_query>")
_COPILOT_BUTTON = re.compile(r"@\w+ (?:Continue|Try Again|Pause)(?:: [^\n]*)?")


def without_reminders(content: str) -> str:
    """Return the text without the elements that Claude Code adds to a prompt."""
    return _CLAUDE_CODE_ELEMENT.sub("", content).strip()


def with_pastes_fenced(prompt: str) -> str:
    """Return the prompt with an empty code block in place of each paste that a client wrapped."""
    return _PASTE.sub("\n```\n```\n", prompt)


def around_pastes(prompt: str) -> str:
    """Return the words around a prompt's wrapped pastes or, if there are none, the pastes."""
    return _PASTE.sub(" ", prompt).strip() or _PASTE.sub(r"\1", prompt).strip()


def is_gemini_summary(content: str) -> bool:
    opens = content.lstrip().startswith(("<state_snapshot>", "<scratchpad>"))
    return opens and "</state_snapshot>" in content


def typed_in_gemini(content: str) -> str:
    """Return the part of a Gemini CLI user turn that the person typed."""
    text = without_injected(content)
    if text.startswith(_GEMINI_STEERING):
        return text.partition("<user_input>")[2].rpartition("</user_input>")[0]
    if text.startswith(_GEMINI_CONTEXT) or is_gemini_summary(text):
        return ""
    if text.startswith(_GEMINI_SHELL_ESCAPE):
        command = text.partition("```sh\n")[2].partition("\n```")[0]
        return command and f"!{command}"
    return text.partition(GEMINI_FILES)[0]


def hook_context_last(content: str) -> str:
    """Move the text that a hook put before a prompt to the prompt's end."""
    hooks, closing, rest = content.rpartition("</hook_context>")
    if not (content.lstrip().startswith("<hook_context>") and rest.strip()):
        return content
    return f"{rest.strip()}\n\n{hooks}{closing}"


def user_text(content: str) -> Block:
    """Build the block for a text export's user turn: a prompt, unless a client wrote it."""
    words = _CURSOR_WRAPPER.sub("", without_injected(without_reminders(content))).strip()
    if words.startswith(_IN_TEXT) or _COPILOT_BUTTON.fullmatch(words):
        return blocks.text(content)
    return blocks.prompt(content, words)


def fact_in(messages: Iterable[Message], opening: str, pattern: re.Pattern[str]) -> str:
    """Return what `pattern` captures in a client's note that starts with `opening`, or "".

    Clients tell some things, such as the working folder, only to the model.
    """
    notes = (b.text for message in messages for b in message.blocks if b.text.startswith(opening))
    match = next(filter(None, map(pattern.search, notes)), None)
    return match[match.lastindex or 0].strip() if match else ""
