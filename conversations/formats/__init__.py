"""Transcript formats, recognised by content. Each client has a module or a package."""

from dataclasses import dataclass
from pathlib import PurePath

from conversations.errors import NotATranscript
from conversations.formats import (
    aider,
    antigravity,
    antigravity_jsonl,
    chatgpt,
    claude_ai,
    claude_code,
    claude_code_text,
    cline,
    codex,
    copilot,
    cursor,
    cursor_jsonl,
    gemini_array,
    gemini_cli,
    message_array,
    opencode,
    pasted,
    plaintext,
    specstory,
    windsurf,
)
from conversations.formats.base import Format
from conversations.formats.document import Document
from conversations.transcript import Role, Transcript

TITLE_LENGTH = 120
TITLE_PROMPTS = 5
# Not printable, but part of emoji and of Persian and Indic words.
_JOINERS = "\u200c\u200d"

# The first that recognises a file reads it, so the more particular come first.
FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        claude_code.FORMAT,
        codex.FORMAT,
        gemini_cli.FORMAT,
        antigravity_jsonl.FORMAT,
        cursor_jsonl.FORMAT,
        opencode.FORMAT,
        chatgpt.FORMAT,
        claude_ai.FORMAT,
        copilot.CHAT,
        copilot.LOG,
        cline.HISTORY,
        gemini_array.FORMAT,
        message_array.FORMAT,
        specstory.FORMAT,
        aider.FORMAT,
        cline.MARKDOWN,
        copilot.TEXT,
        claude_code_text.FORMAT,
        windsurf.FORMAT,
        antigravity.FORMAT,
        cursor.FORMAT,
        pasted.FORMAT,
    )
}


@dataclass(frozen=True, slots=True)
class Reading:
    format: Format
    transcripts: list[Transcript]
    # About the file as a whole, and about the conversations that had to be skipped.
    warnings: list[str]


def read_document(document: Document, preferred: Format | None = None) -> Reading:
    """`preferred` reads the document if it can, though a more particular format could too."""
    if not document.head.strip():
        raise NotATranscript("It is empty.")
    format = preferred if preferred and preferred.recognise(document) else _format_of(document)
    if format is None:
        raise NotATranscript(_why_not(document))
    found = list(format.read(document))
    transcripts = [transcript for transcript in found if transcript.messages]
    skipped = [transcript for transcript in found if not transcript.messages]
    if not transcripts:
        refusal = f"It looks like {format.label}, but holds no messages."
        raise NotATranscript(" ".join([refusal, *document.warnings]))
    warnings = document.warnings + [text for transcript in skipped for text in transcript.warnings]
    if skipped:
        warnings.append(f"Skipped conversations that hold no messages: {len(skipped)}.")
    for transcript in transcripts:
        transcript.is_titled = bool(transcript.title)
        transcript.title = title_of(transcript, document.name)
    return Reading(format, transcripts, warnings)


def _format_of(document: Document) -> Format | None:
    if format := next((each for each in FORMATS.values() if each.recognise(document)), None):
        return format
    openings = {
        name: offset
        for name, each in FORMATS.items()
        if each.opening and (offset := each.opening(document)) is not None
        if plaintext.may_open(document, offset)
    }
    return FORMATS[min(openings, key=openings.__getitem__)] if openings else None


def _why_not(document: Document) -> str:
    if document.is_json:
        return "It is JSON, but holds no chat messages in a layout that A.I.M. knows."
    if b"\r" in document.head and b"\n" not in document.head:
        return "Its lines end in a carriage return alone. Save it with LF or CRLF line ends."
    return "It is text, but has no turns of a person and an agent in a layout that A.I.M. knows."


def _says_something(prompt: str) -> bool:
    """Unlike a slash command or "continue"."""
    return not prompt.startswith(("/", "!")) and (" " in prompt or not prompt.isascii())


def title_of(transcript: Transcript, name: str) -> str:
    """Its own, or one made up from its first prompts or its file's name."""
    prompts = [message.typed for message in transcript.messages if message.is_prompt]
    briefs = (m.blocks[0].text for m in transcript.messages if m.role is Role.USER and m.blocks)
    # Some clients name an export after the chat. Ids and generated names have no spaces.
    stem = PurePath(name).stem
    title = (
        transcript.title
        or (stem if name.endswith(".md") and stem.count(" ") > 1 else "")
        or next(filter(_says_something, prompts[:TITLE_PROMPTS]), "")
        or next(iter(prompts), "")
        or (next(briefs, "") if transcript.parent_session else "")
        or stem
    )
    plain = plaintext.without_escapes(title[:1000])
    words = " ".join("".join(c if c.isprintable() or c in _JOINERS else " " for c in plain).split())
    if len(words) > TITLE_LENGTH:
        words = words[: TITLE_LENGTH - 1].rsplit(" ", 1)[0] + "…"
    return words or "Untitled"
