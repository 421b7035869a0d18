"""Read what Claude Code keeps beside a log: a name, and output that was too long to send."""

import re
from pathlib import Path

from conversations.formats.beside import add_saved_outputs, json_in
from conversations.formats.jsontext import as_str
from conversations.transcript import Transcript

_SAVED = re.compile(r"\s*<persisted-output>\s*[^\n]*? saved to: ([^\n]+)")


def read_beside(transcript: Transcript, log: Path) -> None:
    # A session's folder is named after its log, and holds the logs of its subagents too.
    subagents = next((each for each in log.parents[:3] if each.name == "subagents"), None)
    session = subagents.parent if subagents else log.with_suffix("")
    if not session.is_dir():
        return
    root = session.parent
    if subagents:
        name = json_in(log.parent, f"{log.stem}.meta.json").get("description")
    else:
        name = json_in(root, session.name, "custom-title.json").get("customTitle")
    transcript.title = as_str(name) or transcript.title
    add_saved_outputs(transcript, _SAVED, root, session.name, "tool-results")
