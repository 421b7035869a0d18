"""Remove the marks that stand in a text but are no part of its words."""

import re

# A terminal's control sequences: colours and cursor moves, links and titles, character sets.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0B])")
# ChatGPT draws a widget in place of these. One for an entity stands for the entity's name.
_ENTITY = re.compile(
    r'\ue200(?:product_)?entity\ue202\["[^"\n]*+", ?"([^"\n]*+)"[^\ue200\ue201]*+\ue201'
)
_CITATION = re.compile(
    r" ?(?:\ue200[^\ue200\ue201]*+\ue201"
    r"|【[^【】†\n]{1,200}†[^【】\n]{0,200}】"
    r"|:?contentReference\[oaicite:\d+\]\{index=\d+\}"
    r"|\b(?:file)?cite(?:turn\d+[a-z]+\d+)+"
    r"|\[cite: ?\d[\d, -]*+\])"
    r"|[\ue203\ue204\ue206]|\[cite_start\]"
)
_CITED = re.compile(r'<((?:\w+:)?cite) index="[^"<>]*+">([^<]*+)</\1>')
_MEMORY_CITATION = "\n<oai-mem-citation>"


def without_escapes(text: str) -> str:
    """Remove a terminal's colour codes."""
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def without_citations(text: str) -> str:
    """Remove the marks by which a model tells its client where to show a source."""
    if text.endswith("</oai-mem-citation>") and _MEMORY_CITATION in text:
        text = text.rpartition(_MEMORY_CITATION)[0].rstrip()
    if not any(sign in text for sign in ("cite", "†", "\ue200", "\ue203", "\ue206")):
        return text
    return _CITATION.sub("", _CITED.sub(r"\2", _ENTITY.sub(r"\1", text)))
