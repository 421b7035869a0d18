"""What a copy must get right for the client's compactions, past and to come."""

from collections.abc import Mapping

from conversations.formats.jsontext import Json, as_dict, as_list, as_str

_PRESERVED = ("preservedSegment", "preservedMessages")
# Thinking was carried over a compaction, or the API has refused it before.
_SPOILT_THINKING = (*(f'"{key}"'.encode() for key in _PRESERVED), b'"thinking_stripped"')


def is_boundary(row: Json) -> bool:
    return row.get("subtype") == "compact_boundary"


def spoils_thinking(rows: bytes) -> bool:
    return any(sign in rows for sign in _SPOILT_THINKING)


def with_preserved(boundary: Json, written: Mapping[str, bool]) -> Json:
    """A boundary names earlier rows that are still sent. Here it names only those that stayed.

    `written` has the rows before it in order, each with whether it stayed.
    """
    about = dict(as_dict(boundary.get("compactMetadata")))
    segment, listed = (as_dict(about.pop(key, None)) for key in _PRESERVED)
    if not (segment or listed):
        return boundary
    order = list(written)
    head, tail = as_str(segment.get("headUuid")), as_str(segment.get("tailUuid"))
    if segment and head not in written and tail not in written and not listed:
        return boundary  # they follow it
    first = order.index(head) if head in written else len(order)
    between = order[first : order.index(tail) + 1 if tail in written else None]

    def staying(uids: list[str]) -> list[str]:
        return [uid for uid in uids if written.get(as_str(uid))]

    if kept := staying(as_list(listed.get("uuids")) or between):
        if segment:
            about["preservedSegment"] = segment | {"headUuid": kept[0], "tailUuid": kept[-1]}
        if listed:
            lists = {key: staying(uids) for key, uids in listed.items() if isinstance(uids, list)}
            about["preservedMessages"] = listed | lists
    return boundary | {"compactMetadata": about}


def with_smaller_usage(message: Json, saved: int) -> Json:
    """The client compacts by the size that the latest reply reports, which a cut has outdated."""
    usage = {key: value for key, value in as_dict(message["usage"]).items() if key != "iterations"}
    for key in ("cache_read_input_tokens", "cache_creation_input_tokens", "input_tokens"):
        if isinstance(tokens := usage.get(key), int):
            usage[key], saved = max(0, tokens - saved), max(0, saved - tokens)
    return message | {"usage": usage}
