"""Store the requests that a chat's files record, so that each is counted once.

A request is repeated by the rows of its reply, by re-exports, and by copies and forks. Every
conversation that holds it has a row, and one of those rows is counted.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from django.db.models import F, Q

from conversations.formats.files import printable
from conversations.models import Conversation, UsageRow, UsageSum
from conversations.storage.bulk import insert_rows, select_rows, update
from conversations.transcript import Message, Role, Transcript, Usage
from conversations.usage.gauge import Gauge
from conversations.usage.prices import tier_of

QUARTER = 900
COUNTS = ("input", "cache_read", "cache_write", "cache_write_hour", "output")

# Where a message lies: its source's id, its offset there, and its part of that record.
Place = tuple[int | None, int, int]


class _Row(NamedTuple):
    conversation_id: int
    key: int
    is_counted: bool
    position: int | None
    sent: int | None
    at: int
    model: str
    is_fast: bool
    is_echo: bool
    input: int
    cache_read: int
    cache_write: int
    cache_write_hour: int
    output: int

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_hour

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Order the versions of a request, the truest last.

        The output grows as a reply is streamed, and a pruned copy understates the input.
        """
        return not self.is_echo, self.context, self.output

    def with_counts_of(self, other: "_Row") -> "_Row":
        return self._replace(**{name: getattr(other, name) for name in ("is_echo", *COUNTS)})


def places_of(messages: Sequence[Message], offset: int = 0) -> dict[Place, int]:
    """Map the live messages from position `offset` on to their positions."""
    return {(m.source_id, m.start, m.part): n for n, m in enumerate(messages, offset)}


def save_usage(
    conversation: Conversation,
    transcript: Transcript,
    places: Mapping[Place, int],
    is_tail: bool = False,
    is_new: bool = False,
) -> None:
    """Store a file's requests, and its gauge if the conversation ends with that file.

    With `is_tail`, the transcript begins at the last prompt that was stored before. `is_new`
    says that the conversation has no usage yet, which saves some queries.
    """
    gauge = Gauge()
    if is_tail:
        if not conversation.gauges:
            return  # `read_missing_usage` will read all of its files
        gauge = replace(Gauge(**conversation.gauges["turn"]), model=conversation.gauge.model)
    messages, rows = transcript.messages, _Rows(conversation)
    last_prompt = next((m for m in reversed(messages) if m.is_prompt), None)
    turn, position = replace(gauge), None
    for message in messages:
        if message is last_prompt:
            turn = replace(gauge)
        position = places.get((message.source_id, message.start, message.part))
        gauge.add(message)
        rows.at = message.at or rows.at
        if message.usage:
            rows.add(message.usage, gauge.model, position, gauge.sent)
    # The live branch can begin with turns that the file lacks.
    shift = None if position is None else position + 1 - len(messages)
    for message in transcript.rewound:
        if message.usage:
            fork = None if shift is None else max(0, (message.rewound_at or 0) + shift)
            rows.add(message.usage, gauge.model, fork)
    for usage in transcript.other_requests:
        rows.add(usage, gauge.model)
    _store(rows.by_key, is_new)

    if position is not None and position == max(places.values()):
        conversation.gauges = {"now": _as_json(gauge), "turn": _as_json(turn)}
        update(conversation, ["gauges"])


class _Rows:
    """Collects one row for each request of a file."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        # The time of the latest message, for a request that has none.
        self.at = conversation.active_at
        self.by_key: dict[int, _Row] = {}

    def add(
        self, usage: Usage, model: str, position: int | None = None, sent: int | None = None
    ) -> None:
        if not usage.context:
            return
        name = f"{self.conversation.owner_id}/{usage.request}".encode(errors="replace")
        key = int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)
        row = _Row(
            self.conversation.pk,
            key,
            True,
            position,
            sent,
            int((usage.at or self.at).timestamp()),
            storable(usage.model or model),
            usage.is_fast,
            usage.is_echo,
            usage.input,
            usage.cache_read,
            usage.cache_write,
            usage.cache_write_hour,
            usage.output,
        )
        first = self.by_key.setdefault(key, row)
        if first is not row and row.rank > first.rank:
            self.by_key[key] = first.with_counts_of(row)


@lru_cache(maxsize=64)
def storable(name: str) -> str:
    return printable(name[:100])


def _as_json(gauge: Gauge) -> dict[str, Any]:
    return asdict(gauge) | {"model": storable(gauge.model), "request": storable(gauge.request)}


def _store(incoming: Mapping[int, _Row], is_new: bool) -> None:
    """Add one conversation's rows, or improve the stored ones, and keep the sums right."""
    stored = _stored_with_keys(list(incoming))
    fresh: list[_Row] = []
    changed: dict[int | None, _Row] = {}
    for key, row in incoming.items():
        if key not in stored:
            fresh.append(row)
            continue
        settled = _settled(stored[key], row)
        if None in settled:
            fresh.append(settled.pop(None))
        changed |= {id: each for id, each in settled.items() if each != stored[key][id]}
    insert_rows(UsageRow, _Row._fields, fresh)
    if is_new and not changed:
        _insert_sums(row for row in fresh if row.is_counted)
    else:
        _save_changes(changed, fresh)


def _settled(stored: Mapping[int | None, _Row], row: _Row) -> dict[int | None, _Row]:
    """Return the rows of one request by id, once a file has repeated it. A new one has no id."""
    rows = dict(stored)
    own = next((id for id in rows if rows[id].conversation_id == row.conversation_id), None)
    mine = rows.get(own) or row._replace(is_counted=False)
    if row.position is not None:
        sent = row.sent if mine.sent is None else mine.sent
        mine = mine._replace(position=row.position, sent=sent)
    rows[own] = mine
    counted = next((each for each in stored.values() if each.is_counted), None)
    if counted is None or (counted.is_echo and not row.is_echo):
        rows = {id: each._replace(is_counted=id == own) for id, each in rows.items()}
    best = max(*stored.values(), row, key=lambda each: each.rank)
    if not row.is_echo:
        rows[own] = rows[own].with_counts_of(best)
    return {
        id: each.with_counts_of(best) if each.is_echo == best.is_echo else each
        for id, each in rows.items()
    }


def _stored_with_keys(keys: Sequence[int]) -> dict[int, dict[int | None, _Row]]:
    """Return the stored rows by key and id, the oldest first."""
    found: defaultdict[int, dict[int | None, _Row]] = defaultdict(dict)
    for id, *values in sorted(select_rows(UsageRow, ["id", *_Row._fields], "key", keys)):
        row = _Row._make(values)
        found[row.key][id] = row
    return found


def _save_changes(changed: Mapping[int | None, _Row], fresh: Iterable[_Row] = ()) -> None:
    """Save changed rows. Sum their conversations again from the first change or new row on."""
    UsageRow.objects.bulk_create(
        [UsageRow(pk=id, **row._asdict()) for id, row in changed.items()],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=["is_counted", "position", "sent", "is_echo", *COUNTS],
    )
    since: dict[int, int] = {}
    for row in (*changed.values(), *fresh):
        since[row.conversation_id] = min(row.at, since.get(row.conversation_id, row.at))
    for id, at in since.items():
        later = {"conversation": id, "at__gte": at - at % QUARTER}
        UsageSum.objects.filter(**later).delete()
        rows = UsageRow.objects.filter(**later, is_counted=True).values_list(*_Row._fields)
        _insert_sums(map(_Row._make, rows))


def _insert_sums(rows: Iterable[_Row]) -> None:
    groups = defaultdict(list)
    for row in rows:
        price = row.model, row.is_fast, tier_of(row.context)
        groups[row.conversation_id, row.at - row.at % QUARTER, *price, row.is_echo].append(row)
    sums = (
        (*group, len(each), *map(sum, zip(*(row[-len(COUNTS) :] for row in each), strict=True)))
        for group, each in groups.items()
    )
    names = ("conversation_id", "at", "model", "is_fast", "tier", "is_echo", "requests", *COUNTS)
    insert_rows(UsageSum, names, sums)


def add_stored_usage(conversation: Conversation, messages: Sequence[Message], offset: int) -> None:
    """Give the live messages from position `offset` on their usage, if their records lack it.

    Most clients record it beside the replies, so a message that is read back alone has none.
    """
    if any(message.usage and message.usage.context for message in messages):
        return
    rows = UsageRow.objects.filter(conversation=conversation, position__gte=offset)
    # A request that was rewound has no `sent`.
    found = rows.exclude(sent=None).values_list("position", "key", "model", *COUNTS)
    window = conversation.gauge.stated_window
    requests = {
        position: replace(Usage(str(key), model, None, *counts), window=window)
        for position, key, model, *counts in found
    }
    usage = None
    for position, message in enumerate(messages, offset):
        usage = requests.get(position, usage)
        if message.role is Role.ASSISTANT:
            message.usage = usage or message.usage
        elif message.is_prompt:
            usage = None


def hand_over_usage(leaving: Sequence[int]) -> None:
    """Count elsewhere the requests that other conversations share with these, which are deleted."""
    counted = UsageRow.objects.filter(conversation__in=leaving, is_counted=True)
    shared = UsageRow.objects.filter(key__in=counted.values("key"), is_counted=False)
    heirs: dict[int, tuple[int | None, _Row]] = {}
    for id, *values in (
        shared.exclude(conversation__in=leaving)
        .order_by("is_echo", "id")
        .values_list("id", *_Row._fields)
    ):
        row = _Row._make(values)
        heirs.setdefault(row.key, (id, row._replace(is_counted=True)))
    _save_changes(dict(heirs.values()))
    # A new revision has them tallied again. A fork without usage inherits its estimates.
    is_heir = Q(pk__in={row.conversation_id for _, row in heirs.values()})
    Conversation.objects.filter(is_heir | Q(forked_from__in=leaving)).update(
        revision=F("revision") + 1
    )
