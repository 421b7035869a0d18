"""Claude Code's terminal output: the text that `/export` saves, or a copy from the screen."""

import re
from collections.abc import Iterator
from textwrap import dedent

from conversations.formats import blocks, injected, plaintext
from conversations.formats.base import Format
from conversations.formats.document import Document
from conversations.formats.headings import decode, sections
from conversations.formats.wrappers import CLAUDE_CODE_SUMMARY
from conversations.marks import without_escapes
from conversations.transcript import Block, BlockKind, Edit, Message, Role, Transcript

_COLOUR = r"(?:\x1b\[[\d;]*+m|(?!))*+"


def _at_margin(pattern: str) -> re.Pattern[bytes]:
    return re.compile(f"^{_COLOUR}(?:{pattern})".encode(), re.M)


_INPUT = rf"(?:>|❯){_COLOUR}(?: |{chr(0xA0)}|\r?$)"
_PROMPT = _at_margin(_INPUT)
_BULLET = _at_margin("●|⏺")
_ELBOW = _at_margin(rf" {{0,3}}{_COLOUR}⎿")
_BANNER = re.compile(rb"Welcome to Claude Code|Claude Code v\d")
# Each item begins at the margin; so do the boxes, rules and spinners that lie between items.
_ITEM = _at_margin(rf"{_INPUT}|●|⏺|! |✻|∴|✽|✶|✢|✳|※|╭|═══|───| ?▐▛")
_FOLDER = re.compile(r"^(?:│ +cwd: | +▘▘ ▝▝ +)([^│\n]+)", re.M)

_OUTPUT = re.compile(r"^ {0,3}⎿", re.M)
_COMMAND = re.compile(r"/[\w:-]++(?!\S)")
_LAUNCH = re.compile(r"claude(?: -[^\n]*)?")
_CALL = re.compile(
    r"(?P<tool>[\w.:-]++(?: [A-Z]\w++)?|[^\n(]{1,100} \(MCP\))\((?P<input>.*)\)(?: [^\n()]{1,40})?",
    re.DOTALL,
)
_BARE_CALL = re.compile(
    r"Update Todos|Updated plan|Entered plan mode|User (?:approved|answered|rejected) Claude's .*"
    r"|[^\n]{1,100} \(MCP\)|[^\n]{1,200} \(ctrl\+\w to expand\)"
)
_EDITORS = {"Update", "Edit", "MultiEdit", "Write", "Create", "Edit Notebook"}
_TOOLS = {*_EDITORS, "Bash", "Read", "Search", "List", "Fetch", "Web Search", "Task"}
_FAILURES = ("Error", "Interrupted", "User rejected", "No (tell Claude", "File must be read first")
_DIFF_LINE = re.compile(r"^ *+\d++ ([-+])(.*)$", re.M)


def recognise(document: Document) -> bool:
    return plaintext.speaks_first(document, opening(document))


def opening(document: Document) -> int | None:
    head = document.head
    bullet = _BULLET.search(head)
    if bullet is None or plaintext.is_excerpt(head, bullet.start()):
        return None
    prompt, banner = _PROMPT.search(head), _BANNER.search(head, 0, bullet.start())
    # Notes use round bullets and block quotes too, but hardly the record symbol.
    if not (_ELBOW.search(head) or (prompt and (banner or "⏺".encode() in bullet[0]))):
        return None
    start = min(match.start() for match in (bullet, prompt, banner) if match)
    return head.rfind(b"\n", 0, start) + 1


def read(document: Document) -> Iterator[Transcript]:
    data = document.data
    starts = (item.start() for item in _ITEM.finditer(data) if not _is_unsent(item))
    messages = plaintext.read_sections(data, sections(data, starts), read_record)
    # One compaction shows as a divider, a summary and the command. The first of them counts.
    restarted = False
    for message in messages:
        if message.is_prompt or message.role is Role.ASSISTANT:
            restarted = False
        elif message.compacts:
            message.compacts = not restarted
            restarted = True
    folder = _FOLDER.search(_clean(data[: messages[0].start])) if messages else None
    yield Transcript(messages, folder=folder[1].strip() if folder else "")


def _is_unsent(item: re.Match[bytes]) -> bool:
    """Return whether this is the input box at the foot of the screen: a line between two rules."""
    data, rule = item.string, "───".encode()
    if not _PROMPT.match(item[0]):
        return False
    above = data.rfind(b"\n", 0, max(item.start() - 1, 0)) + 1
    below = data.find(b"\n", item.start()) + 1
    return data.startswith(rule, above) and data.startswith(rule, below)


def _clean(raw: bytes) -> str:
    text = without_escapes(decode(raw)).replace("\xa0", " ")
    return "\n".join(line.rstrip() for line in text.split("\n"))


def read_record(raw: bytes) -> list[Message]:
    text = _clean(raw)
    sign = text[:1]
    head, *rest = _OUTPUT.split(text[1:])
    words = head.replace("\n  ", "\n").strip()
    outputs = list(filter(None, map(_output, rest)))
    if sign in (">", "❯", "!"):
        return _input(f"!{words}" if sign == "!" else words, outputs)
    if sign in ("●", "⏺") and not words.startswith("Compact summary"):
        return _answer(words, outputs)
    first, _, below = words.partition("\n")
    if first.startswith("Compact summary") or "Conversation compacted" in first:
        summary = "\n".join([first.strip("═ "), below, *outputs]).strip()
        return [Message(Role.USER, [blocks.text(summary)], compacts=True)]
    if first.startswith("Thinking") and below.strip():
        return [Message(Role.ASSISTANT, [blocks.thinking(below.strip())])]
    return []


def _output(part: str) -> str:
    """Return the text after one `⎿`, without the box around a plan.

    API errors give "", because the client retries and the model never sees them.
    """
    first, _, below = part.partition("\n")
    if first.lstrip().startswith("API Error"):
        return ""
    lines = [line for line in dedent(below).split("\n") if not line.startswith(("╭", "╰"))]
    unboxed = (line[2:].rstrip("│ ") if line.startswith("│") else line for line in lines)
    return "\n".join([first.strip(), *unboxed]).strip()


def _input(words: str, outputs: list[str]) -> list[Message]:
    if not words or _LAUNCH.fullmatch(words):
        return []
    command = words.startswith("!") or _COMMAND.match(words)
    found = [blocks.text(words) if command else injected.user_text(words)]
    compacts = (
        words.startswith(CLAUDE_CODE_SUMMARY)
        or words == "/clear"
        or any(output.startswith("Compacted") for output in outputs)
    )
    return [Message(Role.USER, [*found, *map(blocks.text, outputs)], compacts=compacts)]


def _answer(words: str, outputs: list[str]) -> list[Message]:
    # A plan has no bullet of its own, so its rejection hangs from whatever came before.
    plans = [output for output in outputs if output.startswith("User rejected Claude's plan")]
    outputs = [output for output in outputs if not output.startswith("User rejected Claude's plan")]
    found = [blocks.text(words)] if words else []
    if call := _call(words, "\n".join(outputs)):
        failed = any(output.startswith(_FAILURES) for output in outputs)
        found = [call, blocks.result("\n".join(outputs), failed=failed)] if outputs else [call]
        outputs = []
    for plan in plans:
        verdict, _, text = plan.partition("\n")
        found += [blocks.call("Plan", {"plan": text}), blocks.result(verdict, failed=True)]
    messages = [Message(Role.ASSISTANT, found), Message(Role.USER, list(map(blocks.text, outputs)))]
    return [message for message in messages if message.blocks]


def _call(words: str, output: str) -> Block | None:
    call = _CALL.fullmatch(words)
    # A sentence can open with `connect()` too, but has no result.
    if call is None or not (call["tool"] in _TOOLS or (output and call["input"][:1] != ")")):
        if not _BARE_CALL.fullmatch(words):
            return None
        return Block(BlockKind.CALL, words, tool=words.partition(" (ctrl")[0].rstrip(":"))
    tool, lines = call["tool"], [line.strip() for line in call["input"].split("\n")]
    if tool == "Bash":
        return blocks.call(tool, {"command": " ".join(lines)})
    if tool not in (*_EDITORS, "Read"):
        return Block(BlockKind.CALL, " ".join(lines), tool=tool)
    path = "".join(lines)
    edits = (_edit(path, output),) if tool in _EDITORS and path else ()
    return Block(BlockKind.CALL, path, tool=tool, arguments={"path": path}, edits=edits)


def _edit(path: str, output: str) -> Edit:
    changed = _DIFF_LINE.findall(output)
    old = dedent("\n".join(line for sign, line in changed if sign == "-"))
    new = dedent("\n".join(line for sign, line in changed if sign == "+"))
    return Edit(path, old, new) if changed else Edit(path)


FORMAT = Format(
    name="claude_code_text",
    label="Claude Code text",
    client="Claude Code",
    recognise=recognise,
    opening=opening,
    read=read,
    read_record=read_record,
)
