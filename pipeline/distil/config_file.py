"""Validate the waterfall's settings, and read and write them in `core/CONFIG.json`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from conversations.errors import Refusal
from conversations.formats.files import printable

Json = dict[str, Any]
KeyPath = tuple[str, ...]
SECTION = "memory_pipeline"
MOST_HOURS = 24 * 366
# The minimum leaves room for a few facts. Above the maximum, every client truncates the text.
LEAST_TOKENS = 200
MOST_TOKENS = 12_000
# How alike two names must be, from 0 to 1, for one to be a misspelling of the other.
_ALIKE = 0.72


class BadSettings(Refusal):
    pass


def _number(value: object) -> float:
    """Convert to a float. Return NaN for anything else, as it fails every range check."""
    try:
        is_usable = isinstance(value, int | float | str) and not isinstance(value, bool)
        return float(value) if is_usable else float("nan")  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return float("nan")


def hours(value: object) -> float:
    number = _number(value)
    if not 0 < number <= MOST_HOURS:
        raise ValueError(f"a number of hours above 0 and up to {MOST_HOURS}")
    return int(number) if number.is_integer() else number


def tokens(value: object) -> int:
    number = _number(value)
    if not LEAST_TOKENS <= number <= MOST_TOKENS:
        raise ValueError(f"a number of tokens from {LEAST_TOKENS} to {MOST_TOKENS}")
    return int(number)


def cleanup_mode(value: object) -> str:
    mode = str(value).strip().lower()
    if mode not in ("archive", "delete"):
        raise ValueError("archive or delete")
    return mode


@dataclass(frozen=True, slots=True)
class Key:
    """One setting: its path in the JSON file, its default, and the function that validates it."""

    path: KeyPath
    default: Any
    check: Callable[[object], Any]

    def __str__(self) -> str:
        return ".".join(self.path)

    def checked(self, value: object) -> Any:
        try:
            return self.check(value)
        except ValueError as error:
            raise BadSettings(f"{self} must be {error}, not {json.dumps(value)[:60]}.") from error


KEYS = {
    **{
        f"tier{tier}": Key((SECTION, "intervals", f"tier{tier}"), default, hours)
        for tier, default in enumerate((1, 12, 24, 72, 144), 1)
    },
    "cleanup_mode": Key((SECTION, "cleanup_mode"), "archive", cleanup_mode),
    "memory_budget": Key((SECTION, "memory_budget"), 2000, tokens),
}
DEFAULTS = {name: key.default for name, key in KEYS.items()}
_SECTIONS = [(SECTION,), (SECTION, "intervals")]
_KNOWN = [*_SECTIONS, *(key.path for key in KEYS.values())]


def parse(content: bytes) -> Json:
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise BadSettings(f"Line {error.lineno} is not JSON: {error.msg.lower()}.") from error
    except (ValueError, RecursionError) as error:
        raise BadSettings("It is not JSON text.") from error
    if not isinstance(document, dict):
        raise BadSettings("It must hold a JSON object.")
    return document


def values_in(document: Json, last_good: Mapping[str, Any]) -> tuple[Json, list[str]]:
    """Return the settings in the document by name, and a sentence for each mistake in it.

    A setting with a bad value keeps its value in `last_good`. So does one that is missing beside
    an unknown key, which may be a misspelling of it.
    """
    values, problems, missing = {}, [], {}
    for name, key in KEYS.items():
        try:
            section = _section(document, key)
            if key.path[-1] in section:
                values[name] = key.checked(section[key.path[-1]])
            elif name in last_good:
                missing[name] = key.path
        except BadSettings as problem:
            problems.append(str(problem))
            values |= {name: last_good[name]} if name in last_good else {}

    for path in _unknown_keys(document):
        meant = nearest_key(path[-1])
        if not meant and len(path) == 1:
            continue  # The original scripts keep other settings in this file.
        within = meant or path[:-1]
        held = [name for name, lost in missing.items() if lost[: len(within)] == within]
        values |= {name: last_good[name] for name in held}
        if meant or any(last_good[name] != DEFAULTS[name] for name in held):
            problems.append(no_such_key(path))
    return values, list(dict.fromkeys(problems))


def nearest_key(word: str) -> KeyPath | None:
    """Return the setting or section that this word misspells, or names in the wrong place."""
    word = _plain(word)
    # "tier6" is no misspelling of "tier5".
    known = {_plain(path[-1]): path for path in _KNOWN if _digits(path[-1]) == _digits(word)}
    names = get_close_matches(word, known, 1, _ALIKE) or [
        name for name in known if len(word) > 3 and name.endswith(word)
    ]
    return known[names[0]] if names else None


def no_such_key(path: KeyPath) -> str:
    """Return the sentence that names an unknown key, and the nearest right one."""
    meant = nearest_key(path[-1])
    advice = f" Did you mean {'.'.join(meant)}?" if meant else ""
    return f"There is no setting called {printable('.'.join(path))[:100]}.{advice}"


def with_values(document: Json, values: Mapping[str, Any]) -> bytes:
    """Put these settings into the document and return it as bytes. Other keys are kept."""
    for name, value in values.items():
        section, key = document, KEYS[name]
        for part in key.path[:-1]:
            if not isinstance(section.get(part), dict):
                section[part] = {}
            section = section[part]
        section[key.path[-1]] = key.checked(value)
    text = json.dumps(document, indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def _unknown_keys(section: Json, above: KeyPath = ()) -> Iterator[KeyPath]:
    for name, value in section.items():
        path = (*above, name)
        if path not in _KNOWN:
            yield path
        elif path in _SECTIONS and isinstance(value, dict):
            yield from _unknown_keys(value, path)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:100].lower())


def _digits(name: str) -> str:
    return re.sub(r"\D", "", name)


def _section(document: Json, key: Key) -> Json:
    section = document
    for depth, part in enumerate(key.path[:-1], 1):
        section = section.get(part, {})
        if not isinstance(section, dict):
            raise BadSettings(f"{'.'.join(key.path[:depth])} must be a JSON object.")
    return section
