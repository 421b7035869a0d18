"""Transcript formats, recognised by content. Each client has a module or a package."""

from dataclasses import dataclass
from pathlib import Path, PurePath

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
    cursor_editor,
    cursor_jsonl,
    cursor_text,
    gemini_array,
    gemini_cli,
    kiro_cli,
    message_array,
    opencode,
    pasted,
    pi,
    plaintext,
    qwen_code,
    specstory,
    vibe,
    windsurf,
)
from conversations.formats.base import Format
from conversations.formats.document import Document
from conversations.formats.injected import around_pastes
from conversations.formats.unread import unread_content
from conversations.marks import without_escapes
from conversations.transcript import Role, Transcript

TITLE_LENGTH = 120
TITLE_PROMPTS = 5
# Not printable, but part of emoji and of Persian and Indic words.
_JOINERS = "\u200c\u200d"

# The first format that recognises a file reads it, so the more specific ones come first.
FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        qwen_code.FORMAT,
        claude_code.FORMAT,
        codex.FORMAT,
        gemini_cli.FORMAT,
        antigravity_jsonl.FORMAT,
        cursor_editor.FORMAT,
        cursor_jsonl.FORMAT,
        copilot.CLI,
        pi.FORMAT,
        kiro_cli.FORMAT,
        vibe.FORMAT,
        opencode.FORMAT,
        chatgpt.FORMAT,
        claude_ai.FORMAT,
        copilot.CHAT,
        copilot.LOG,
        cline.HISTORY,
        gemini_array.FORMAT,
        message_array.FORMAT,
        cursor_text.FORMAT,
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
_RANKS = {name: -index for index, name in enumerate(FORMATS)}
# Cursor writes a chat in any of these under the same id. Deletions are stored under the first.
_CURSORS = (cursor_jsonl.FORMAT.name, cursor_editor.FORMAT.name, cursor_text.FORMAT.name)


def rank_of(name: str) -> int:
    """Return a number that is higher for the format that tells more of the same chat."""
    return _RANKS[name]


def formats_sharing_ids(name: str) -> tuple[str, ...]:
    """Return the formats, this one included, in which one session id means one chat."""
    return _CURSORS if name in _CURSORS else (name,)


@dataclass(frozen=True, slots=True)
class ParsedFile:
    """The result of parsing a file: its format and its conversations."""

    format: Format
    transcripts: list[Transcript]
    # About the file as a whole, and about the conversations that had to be skipped.
    warnings: list[str]


def read_document(
    document: Document, preferred: Format | None = None, location: Path | None = None
) -> ParsedFile:
    """Recognise a document's format and parse it. Raise NotATranscript if it holds no chat.

    `preferred` is used if it recognises the document, even when a more specific format does too.
    With the file's `location`, what its client keeps beside it is read as well.
    """
    if not document.head.strip():
        raise NotATranscript("It is empty.")
    format = preferred if preferred and preferred.recognise(document) else _format_of(document)
    if format is None:
        raise NotATranscript(_rejection_reason(document))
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
        if location and format.read_beside:
            format.read_beside(transcript, location)
        transcript.warnings += unread_content(transcript)
        transcript.is_titled = bool(transcript.title)
        transcript.title = title_of(transcript, document.name)
    return ParsedFile(format, transcripts, warnings)


def _format_of(document: Document) -> Format | None:
    """Return the first format that recognises the document, or None.

    Text formats can quote one another so that none claims the file. Then the one whose chat starts
    earliest is chosen.
    """
    for format in FORMATS.values():
        if format.recognise(document):
            return format
    openings = {}
    for name, format in FORMATS.items():
        offset = format.opening(document) if format.opening else None
        if offset is not None and plaintext.may_open(document, offset):
            openings[name] = offset
    if not openings:
        return None
    return FORMATS[min(openings, key=openings.__getitem__)]


def _rejection_reason(document: Document) -> str:
    """Return the message that explains why no format recognises the document."""
    if document.is_json:
        return "It is JSON, but holds no chat messages in a layout that A.I.M. knows."
    if b"\r" in document.head and b"\n" not in document.head:
        return "Its lines end in a carriage return alone. Save it with LF or CRLF line ends."
    return "It is text, but has no turns of a person and an agent in a layout that A.I.M. knows."


def _is_descriptive(prompt: str) -> bool:
    """Return whether a prompt could serve as a title, unlike a slash command or "continue"."""
    return not prompt.startswith(("/", "!")) and (" " in prompt or not prompt.isascii())


def title_of(transcript: Transcript, name: str) -> str:
    """Return the transcript's own title, or make one from its first prompts or its file name."""
    prompts = [around_pastes(each.typed) for each in transcript.messages if each.is_prompt]
    user_texts = (m.blocks[0].text for m in transcript.messages if m.role is Role.USER and m.blocks)
    # Some clients name an export after the chat. Ids and generated names have no spaces.
    stem = PurePath(name).stem
    title = (
        transcript.title
        or (stem if name.endswith(".md") and stem.count(" ") > 1 else "")
        or next(filter(_is_descriptive, prompts[:TITLE_PROMPTS]), "")
        or next(iter(prompts), "")
        or (next(user_texts, "") if transcript.parent_session else "")
        or stem
    )
    plain = without_escapes(title[:1000])
    printable = "".join(c if c.isprintable() or c in _JOINERS else " " for c in plain)
    words = " ".join(printable.split())
    if len(words) > TITLE_LENGTH:
        words = words[: TITLE_LENGTH - 1].rsplit(" ", 1)[0] + "…"
    return words or "Untitled"
