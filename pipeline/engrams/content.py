"""The content of an engram: its fields, their limits, and their text forms. Plain Python."""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from hashlib import sha256
from typing import Any

import orjson

from conversations.errors import Refusal
from conversations.text import one_line, shortened

LONGEST_TITLE = 200
LONGEST_TEXT = 200_000
LONGEST_TAG = 40
LONGEST_ITEM = 1000
MOST_ITEMS = 50
_TEXTS = ("title", "problem", "solution", "error", "check")
_LISTS = ("files", "tags", "dead_ends")
# PostgreSQL stores no NUL, and UTF-8 no lone surrogate.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TAG = re.compile(r" ?</?EUREKA ?/?>")


class EngramKind(StrEnum):
    FIX = "fix"
    FACT = "fact"
    DOCUMENT = "document"


@dataclass(frozen=True, slots=True)
class Content:
    kind: EngramKind = EngramKind.FIX
    title: str = ""
    problem: str = ""
    # A fact or a document has its whole text here.
    solution: str = ""
    error: str = ""
    check: str = ""
    files: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # Attempts that failed. People see them, but they are not in `text` and are never indexed.
    dead_ends: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """The text that is searched and given to agents. It omits the dead ends."""
        if self.kind is not EngramKind.FIX:
            return self.solution
        parts = {
            "Problem": self.problem,
            "Error": "" if self.error in self.problem else self.error,
            "Solution": self.solution,
            "Files changed": ", ".join(self.files),
            "Check that passed": self.check,
        }
        return "\n\n".join(f"{label}: {text}" for label, text in parts.items() if text)

    @property
    def digest(self) -> str:
        return sha256(orjson.dumps(self.as_json())).hexdigest()

    @property
    def pieces(self) -> list[str]:
        """Every string in every field."""
        texts = [getattr(self, name) for name in _TEXTS]
        return texts + [item for name in _LISTS for item in getattr(self, name)]

    def mapped(self, change: Callable[[str], str]) -> "Content":
        """Return a copy with `change` applied to every string, so that no field is missed."""
        changed: dict[str, Any] = {
            name: tuple(map(change, value)) if isinstance(value, tuple) else change(value)
            for name, value in asdict(self).items()
            if name != "kind"
        }
        return replace(self, **changed)

    def tidy(self) -> "Content":
        """Return the content in its stored form, or refuse it. Tidying twice changes nothing."""
        clean = self.mapped(storable)
        if not clean.solution.strip():
            raise Refusal(
                f"An engram needs its {'solution' if self.kind is EngramKind.FIX else 'text'}."
            )
        for name in _TEXTS:
            if len(getattr(clean, name)) > LONGEST_TEXT:
                raise Refusal(f"An engram's {name} has at most {LONGEST_TEXT:,} characters.")
        title = one_line(clean.title) or one_line(clean.problem) or one_line(clean.solution)
        return replace(
            clean,
            title=shortened(title, LONGEST_TITLE),
            files=_items(clean.files),
            tags=_items(map(as_tag, clean.tags)),
            dead_ends=_items(clean.dead_ends),
        )

    def as_markdown(self) -> str:
        if self.kind is not EngramKind.FIX:
            is_titled = self.kind is EngramKind.FACT or self.solution.startswith("#")
            return ("" if is_titled else f"# {self.title}\n\n") + f"{self.solution}\n"
        sections = {
            "Problem": self.problem,
            "Error": _fenced(self.error),
            "Solution": self.solution,
            "Files changed": "\n".join(f"- {file}" for file in self.files),
            "Check that passed": _fenced(self.check),
            "Did not work": "\n".join(f"- {attempt}" for attempt in self.dead_ends),
        }
        parts = (f"## {name}\n\n{text.strip()}" for name, text in sections.items() if text)
        tags = [f"Tags: {', '.join(self.tags)}"] if self.tags else []
        return "\n\n".join([f"# {self.title}", *parts, *tags]) + "\n"

    def in_full(self) -> str:
        """Return every field that holds anything, under its label."""
        fields = {
            "Title": self.title,
            "Problem": self.problem,
            "Error": self.error,
            "Solution" if self.kind is EngramKind.FIX else "Text": self.solution,
            "Files changed": "\n".join(self.files),
            "Check that passed": self.check,
            "Did not work": "\n".join(self.dead_ends),
            "Tags": ", ".join(self.tags),
        }
        return "\n\n".join(f"{label}: {text}" for label, text in fields.items() if text)

    def as_json(self) -> dict[str, Any]:
        texts = {name: getattr(self, name) for name in _TEXTS}
        lists = {name: list(getattr(self, name)) for name in _LISTS}
        return {"kind": self.kind.value, **texts, **lists}

    @classmethod
    def from_json(cls, given: object) -> "Content":
        """Read content from JSON. Missing keys are empty, and unknown keys are ignored."""
        if not isinstance(given, dict):
            raise Refusal("An engram's content must be a JSON object.")
        kind = given.get("kind", EngramKind.FIX)
        if kind not in list(EngramKind):
            raise Refusal(f"An engram's kind must be one of {', '.join(EngramKind)}.")
        found: dict[str, Any] = {name: text_at(given, name) for name in _TEXTS}
        found |= {name: texts_at(given, name) for name in _LISTS}
        return cls(EngramKind(kind), **found)


def text_at(given: dict[str, Any], key: str) -> str:
    value = given.get(key, "")
    if not isinstance(value, str):
        raise Refusal(f"An engram's {key} must be text.")
    return value


def texts_at(given: dict[str, Any], key: str) -> tuple[str, ...]:
    value = given.get(key, ())
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise Refusal(f"An engram's {key} must be a list of texts.")
    return tuple(value)


def storable(text: str) -> str:
    """Replace the characters that the database cannot store."""
    return _UNSTORABLE.sub("\ufffd", text)


def without_tag(text: str) -> str:
    """Remove the Eureka tag, since an agent that reads it tends to repeat it."""
    return _TAG.sub("", text)


def as_tag(text: str) -> str:
    return "-".join(text.lower().replace(",", " ").split()).lstrip("#")[:LONGEST_TAG]


def _items(texts: Iterable[str]) -> tuple[str, ...]:
    """Return a list field in its stored form: short, distinct, non-empty lines."""
    lines = (shortened(one_line(text), LONGEST_ITEM) for text in texts)
    return tuple(dict.fromkeys(filter(None, lines)))[:MOST_ITEMS]


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text else ""
