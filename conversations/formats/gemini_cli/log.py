"""Replay Gemini CLI's log of changes.

The log describes the model's context, which is less than the chat's history: a compaction removes
turns from it, and writes those that it keeps again under new ids. So both are tracked.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from conversations.formats.base import located
from conversations.formats.gemini_cli.rows import entries_of, is_message
from conversations.formats.identity import untype
from conversations.formats.injected import GEMINI_AFTER_SUMMARY
from conversations.formats.json_records import Record
from conversations.formats.jsontext import Json, as_dict, as_list, as_str
from conversations.transcript import BlockKind, Message, Role

RowMessages = list[Message]

# On resuming, the client drops prompts with these prefixes from the context. They stay in the
# history, because the person did not rewind them.
_DROPPED_ON_RESUME = ("/", "?", "<hook_context>")


class Log:
    """The state of a session, built up one row at a time."""

    def __init__(self) -> None:
        self.about: Json = {}
        self._history: dict[str, RowMessages] = {}
        # For each id in the context, the id in the history of the message that it is or repeats.
        self._context: dict[str, str] = {}
        # For each summary, the earlier messages that stayed in the context with it.
        self._kept: dict[str, list[str]] = {}
        self._rewound: dict[str, RowMessages] = {}
        self._unknown_rows = 0
        self._lost_rewinds = 0

    def add(self, record: Record) -> None:
        row = record.value
        entries = entries_of(row)
        found = [message for _, entry in entries for message in entry]
        list(located(found, record.start, record.end, record.line))
        if "$rewindTo" in row:
            self._rewind(as_str(row["$rewindTo"]))
        elif "$patch" in row:
            self._patch(as_dict(row["$patch"]), entries)
        elif is_message(row):
            key = as_str(row.get("id")) or f"@{record.start}"
            original = self._context.setdefault(key, key)
            _keep_usage(self._history.get(original, []), found)
            self._history[original] = found
        elif "$set" in row or "sessionId" in row:
            fields = as_dict(row.get("$set", row))
            self.about |= {key: value for key, value in fields.items() if key != "messages"}
            if entries:
                self._replace_context(dict(entries))
        else:
            self._unknown_rows += 1

    def messages(self) -> list[Message]:
        """Return the live history, with each compaction marked where its context starts."""
        for summary, kept in self._kept.items():
            if not self._history.get(summary):
                continue
            # The context starts again at the first turn that the summary does not cover.
            entries = [self._history[key] for key in (*kept, summary) if self._history.get(key)]
            for message in self._history[summary]:
                message.compacts = False
                untype(message.blocks)
            entries[0][0].compacts = True
        return [message for entry in self._history.values() for message in entry]

    def rewound(self) -> list[Message]:
        gone = (entry for key, entry in self._rewound.items() if key not in self._history)
        return [message for entry in gone for message in entry]

    def warnings(self) -> list[str]:
        counts = {
            "Skipped records of an unknown kind": self._unknown_rows,
            "Ignored rewinds to a message that is missing": self._lost_rewinds,
        }
        return [f"{what}: {count}." for what, count in counts.items() if count]

    def _rewind(self, target: str) -> None:
        original = self._context.get(target, target)
        if original not in self._history:
            self._lost_rewinds += 1
            return
        while target in self._context:
            self._context.popitem()
        later = []
        while original in self._history:
            later.append(self._history.popitem())
        self._rewound.update(reversed(later))
        # A summary is written after the turns that it precedes in the context.
        self._history.update(item for item in reversed(later) if item[0] in self._context)

    def _patch(self, patch: Json, updates: list[tuple[str, RowMessages]]) -> None:
        for key, entry in updates:
            self._update_text(key, entry)
        if removed := {as_str(key) for key in as_list(patch.get("removeIds"))}:
            compactions = len(self._kept)
            gone = self._drop_from_context(removed)
            if len(self._kept) == compactions:
                for key in gone:
                    if not _is_dropped_on_resume(self._history.get(key, [])):
                        self._rewound[key] = self._history.pop(key, [])
        if order := [as_str(key) for key in as_list(patch.get("orderIds"))]:
            self._reorder(order)

    def _reorder(self, order: list[str]) -> None:
        """Put the context in this order. A prompt outside it moves with the message after it."""
        in_context, waiting = set(self._context.values()), []
        moving: dict[str, list[str]] = {}
        for key in self._history:
            waiting.append(key)
            if key in in_context:
                moving[key], waiting = waiting, []
        for key in order:
            if key in self._context:
                # Inserting a key again moves it to the end.
                original = self._context.pop(key)
                self._context[key] = original
                if not self._kept:
                    for each in moving.get(original, ()):
                        self._history[each] = self._history.pop(each)

    def _update_text(self, key: str, update: RowMessages) -> None:
        """Apply an update that changes the text of a prompt or a reply.

        Most updates only restate a message or mask its tool output. Those are ignored.
        """
        entry = self._history.get(key, [])
        if len(entry) != 1 or len(update) != 1 or _words(entry) == _words(update):
            return
        (old,), (new,) = entry, update
        if _call_ids(entry) or not (old.is_prompt or old.role is Role.ASSISTANT):
            return
        new.role, new.at, new.usage = old.role, old.at, old.usage
        if not old.is_prompt:
            untype(new.blocks)
        self._history[key] = update

    def _replace_context(self, snapshot: dict[str, RowMessages]) -> None:
        """Make a snapshot the context, adding to the history only the messages that it lacks."""
        for key, entry in snapshot.items():
            if key not in self._context:
                self._context[key] = key
                self._history.setdefault(key, entry)
        self._drop_from_context(self._context.keys() - snapshot.keys())

    def _drop_from_context(self, keys: set[str]) -> list[str]:
        """Remove these ids from the context, and record a compaction if there was one.

        Return the history ids of the removed messages, except those that came back under a new id.
        """
        order = list(self._context)
        last = max((index for index, key in enumerate(order) if key in keys), default=len(order))
        gone = [self._context.pop(key) for key in order if key in keys]
        newer = [key for key in order[last + 1 :] if self._context[key] == key]
        if summary := self._summary_among(newer):
            newer = newer[newer.index(summary) :]
        repeated = self._merge_repeats(gone, newer)
        if summary and summary not in self._kept:
            fresh = set(newer)
            # The session's opening note stays too, but the context does not start there.
            earlier = (key for key in self._context.values() if key not in fresh)
            self._kept[summary] = [key for key in earlier if _is_turn(self._history.get(key, []))]
        return [key for key in gone if key not in repeated]

    def _summary_among(self, keys: list[str]) -> str:
        for key, following in pairwise([*keys, ""]):
            flagged = any(message.compacts for message in self._history.get(key, []))
            if flagged or _words(self._history.get(following, [])) == GEMINI_AFTER_SUMMARY:
                return key
        return ""

    def _merge_repeats(self, gone: list[str], newer: list[str]) -> set[str]:
        """Map new messages that copy removed ones to their originals. Return the originals' ids."""
        originals: dict[str, list[str]] = defaultdict(list)
        for key in gone:
            for fingerprint in _fingerprints(self._history.get(key, [])):
                originals[fingerprint].append(key)
        repeated = set()
        # From the end, since people repeat themselves and a compaction keeps the latest turns.
        for key in reversed(newer):
            entry = self._history.get(key, [])
            if _words(entry) == GEMINI_AFTER_SUMMARY:
                continue
            candidates = map(originals.get, _fingerprints(entry))
            matches = next(filter(None, candidates), None)
            if matches:
                self._context[key] = matches.pop()
                repeated.add(self._context[key])
                del self._history[key]
        return repeated


def _keep_usage(old: RowMessages, new: RowMessages) -> None:
    """Give a reply's new version the usage of its old one. The client may write it without."""
    for before, after in zip(old, new, strict=False):
        if before.usage and before.usage.context:
            after.usage = before.usage


def _words(entry: RowMessages) -> str:
    found = (block for message in entry for block in message.blocks)
    return "".join(block.text for block in found if block.kind is BlockKind.TEXT).strip()


def _call_ids(entry: RowMessages) -> list[str]:
    return [block.call_id for message in entry for block in message.blocks if block.call_id]


def _is_dropped_on_resume(entry: RowMessages) -> bool:
    return any(message.is_prompt for message in entry) and _words(entry).startswith(
        _DROPPED_ON_RESUME
    )


def _is_turn(entry: RowMessages) -> bool:
    return any(message.is_prompt or message.role is Role.ASSISTANT for message in entry)


def _fingerprints(entry: RowMessages) -> Iterator[str]:
    """Yield what a message shares with its copy, whose tool output may have been shortened."""
    for fingerprint in filter(None, dict.fromkeys([*_call_ids(entry), _words(entry)])):
        yield f"{entry[0].role} {fingerprint}"
