"""Find where a subagent's own history begins. A forked one's file opens with its parent's."""

import re

from conversations.formats.jsontext import Json, as_dict, as_str

# Such an id begins with the millisecond in which it was made.
_TIMED_ID = re.compile(r"([0-9a-f]{8}-[0-9a-f]{4})-7")
START_ORDINAL = "subagent_history_start_ordinal"


def is_subagent(header: Json) -> bool:
    started_by = as_dict(header.get("source")).get("subagent")
    return bool(started_by) or header.get("thread_source") == "subagent"


def inherits(header: Json) -> bool:
    return is_subagent(header) and bool(header.get(START_ORDINAL) or header.get("forked_from_id"))


def is_own(row: Json, header: Json) -> bool:
    """Return whether this row shows that the parent's history is over.

    Earlier versions do not say where that is, and give the copied rows new times. But a copied
    turn keeps its id, which is older than the subagent's.
    """
    start, ordinal = header.get(START_ORDINAL), row.get("ordinal")
    if isinstance(start, int) and isinstance(ordinal, int):
        return ordinal >= start
    turn = _TIMED_ID.match(as_str(as_dict(row.get("payload")).get("turn_id")))
    born = _TIMED_ID.match(as_str(header.get("id")))
    return bool(turn and born and turn[1] >= born[1])
