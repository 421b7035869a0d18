"""Read what Gemini CLI keeps beside its chats: their folder, and output too long to send."""

import re
from pathlib import Path

from conversations.formats.beside import add_saved_outputs, text_in
from conversations.transcript import Transcript

_SAVED = re.compile(
    r"(?:<tool_output_masked>\s*)?Output too large\.[^\n]*?\s+For full output see: ([^\n]+)"
)


def read_beside(transcript: Transcript, log: Path) -> None:
    project = next((each.parent for each in log.parents[:2] if each.name == "chats"), None)
    if project is None:
        return
    transcript.folder = transcript.folder or text_in(project, ".project_root").strip()
    session = (transcript.parent_session or transcript.session).partition("/")[0]
    add_saved_outputs(transcript, _SAVED, project, "tool-outputs", f"session-{session}")
    add_saved_outputs(transcript, _SAVED, project, "tool-outputs")
