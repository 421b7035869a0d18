"""Keep each conversation's tallies up to date: its waste, and its real and possible savings.

They take a reading of the whole chat, so no import or page waits for them. The worker makes them,
and so does whoever asks for figures that are behind.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.metadata import version
from itertools import takewhile

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from conversations.cuts.plan import Plan
from conversations.detect.replay import replay
from conversations.errors import Refusal
from conversations.ledger.requests import WASTE, Entry, Measure, Request, Scales, estimated_requests
from conversations.ledger.savings import Pruning, prunings, saved
from conversations.ledger.waste import Cause, wasted
from conversations.models import Conversation, Ledger, Span, Tally, UsageRow
from conversations.runtime.tasks import enqueue, keep_schedule, shutdown
from conversations.runtime.transactions import paced, writing_for
from conversations.storage.bulk import insert_rows
from conversations.storage.covers import plans_of, positions_of, spots_of
from conversations.storage.messages import live_rows, load_all
from conversations.storage.usage import COUNTS, QUARTER, add_stored_usage, storable
from conversations.transcript import Message, Role, SpanKind, Spot, Usage, blocks_in
from conversations.upkeep.usage import read_missing_usage

logger = logging.getLogger(__name__)

# Raise this when the ledger or the policy gives other figures, and all chats are tallied again.
_RULES = 1
# The worker looks this often, and leaves a chat alone that has grown since.
_MINUTES = 5
# After so long, the task lets the others in the queue have their turn.
_SECONDS = 2


def behind(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Keep the conversations whose tallies are missing or out of date."""
    is_current = Q(ledger__revision=F("revision"), ledger__rules=_rules(), lacks_usage=False)
    return conversations.exclude(is_current)


def catch_up(conversations: QuerySet[Conversation], seconds: float | None = None) -> bool:
    """Tally those that are behind, the latest first. Return False if the time ran out."""
    began = time.monotonic()
    ids = list(behind(conversations).values_list("id", flat=True))
    for id in paced(ids):
        tally(id)
        is_late = seconds is not None and time.monotonic() - began > seconds
        if (is_late or shutdown.is_set()) and id != ids[-1]:
            return False
    return True


def schedule_tallies() -> None:
    keep_schedule("Tallies", tally_quiet_chats, minutes=_MINUTES, next_run=timezone.now())


def tally_quiet_chats() -> None:
    """Tally for a short while, and queue the rest. This is a scheduled task."""
    now = timezone.now()
    quiet = Conversation.objects.exclude(active_at__range=(now - timedelta(minutes=_MINUTES), now))
    if not catch_up(quiet, _SECONDS):
        enqueue(tally_quiet_chats)


def tally(conversation_id: int) -> None:
    """Replace a conversation's tallies. If it changes meanwhile, they are behind again."""
    read_missing_usage(conversation_id)
    found = Conversation.objects.filter(pk=conversation_id)
    conversation = found.select_related("project").first()
    if conversation is None:
        return
    try:
        rows = _rows(conversation, _entries(conversation))
    except Refusal as refusal:
        logger.warning("%s could not be tallied: %s", conversation, refusal)
        rows = []
    with writing_for(conversation.owner_id):
        if found.exists():
            Tally.objects.filter(conversation=conversation).delete()
            insert_rows(Tally, _COLUMNS, rows)
            Ledger(conversation=conversation, revision=conversation.revision, rules=_rules()).save()


@cache
def _rules() -> str:
    return f"{_RULES}/{version('genai-prices')}"


_COLUMNS = ("conversation_id", "at", "measure", "span", "model", "is_estimate", "tokens", "cost")


def _rows(conversation: Conversation, entries: Iterable[Entry]) -> list[tuple[object, ...]]:
    """Add up the entries by quarter of an hour. Only what was not recorded keeps its model."""
    groups = defaultdict(list)
    for entry in entries:
        request, at = entry.request, int(entry.request.at.timestamp())
        model = request.usage.model if entry.measure is Measure.UNRECORDED else ""
        key = at - at % QUARTER, entry.measure.value, entry.span, storable(model)
        groups[*key, request.is_estimate].append(entry)
    rows: list[tuple[object, ...]] = []
    for group, each in groups.items():
        costs = [entry.cost for entry in each if entry.cost is not None]
        tokens = sum(entry.tokens for entry in each)
        if tokens or any(costs):
            rows.append((conversation.pk, *group, tokens, sum(costs) if costs else None))
    return rows


def _entries(conversation: Conversation) -> Iterator[Entry]:
    messages = load_all(conversation)
    add_stored_usage(conversation, messages, 0)
    requests = _recorded_requests(conversation, messages)
    if not requests and not UsageRow.objects.filter(conversation=conversation).exists():
        requests = list(estimated_requests(messages, _shared_messages(conversation)))
        for request in requests:
            if request.is_counted:
                tokens = request.usage.input + request.usage.output
                yield Entry(request, Measure.UNRECORDED, tokens, None)
    scales = Scales(messages)
    pruned = prunings(scales, requests, _history_of_cuts(conversation, messages))
    yield from saved(scales, requests, pruned)
    _give_back_cut_tokens(scales, requests, pruned)
    yield from wasted(scales, requests, pruned, *_waste_in(conversation, messages))
    # Lean mode can save only where the client goes on with a pruned copy.
    if conversation.can_resume:
        bills = replay(messages, conversation.project.own_phrases()).by_request
        for request in requests:
            bill = bills.get(request.position)
            if bill and request.is_counted and request.sent is not None:
                cost = bill.dollars if request.prices else None
                yield Entry(request, Measure.LEAN, bill.before.tokens - bill.after.tokens, cost)


def _recorded_requests(conversation: Conversation, messages: Sequence[Message]) -> list[Request]:
    """Return the requests that were sent this chat's messages, in order."""
    rows = UsageRow.objects.filter(
        conversation=conversation, is_echo=False, position__lte=len(messages)
    ).order_by("position", "at", "id")
    names = "position", "sent", "is_counted", "at", "model", "is_fast", *COUNTS
    found = list(rows.values_list(*names))
    requests = []
    for number, (position, sent, is_counted, seconds, model, is_fast, *counts) in enumerate(found):
        at = datetime.fromtimestamp(seconds, UTC)
        usage = replace(Usage("", model, at, *counts), is_fast=is_fast)
        # A row keeps its `sent` when its reply is rewound, and then a later one takes its place.
        is_replaced = number + 1 < len(found) and found[number + 1][0] == position
        is_live = not is_replaced and position < len(messages)
        is_live = is_live and messages[position].role is Role.ASSISTANT
        requests.append(Request(position, at, usage, sent if is_live else None, is_counted))
    return requests


def _shared_messages(conversation: Conversation) -> int:
    """Return how many messages a fork has in common with the chat that it left."""
    if not conversation.forked_from:
        return 0
    own, original = (
        live_rows(each).values_list("role", "tokens", "fingerprint")
        for each in (conversation, conversation.forked_from)
    )
    pairs = zip(own, original, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _history_of_cuts(conversation: Conversation, messages: Sequence[Message]) -> list[list[Plan]]:
    """Return the cuts that stood after each quarantine and each restore, in order."""
    cuts = [(cut, plan) for cut in conversation.cuts.all() for plan in plans_of([cut], messages)]
    times = {at for cut, _ in cuts for at in (cut.quarantined_at, cut.restored_at) if at}
    return [
        [
            plan
            for cut, plan in cuts
            if cut.quarantined_at <= at and not (cut.restored_at and cut.restored_at <= at)
        ]
        for at in sorted(times)
    ]


def _give_back_cut_tokens(
    scales: Scales, requests: Sequence[Request], pruned: Sequence[Pruning]
) -> None:
    """Make the messages' usage that of a chat without cuts, as the messages themselves are.

    Otherwise a gauge takes a cut for output that the client cleared, and a replay cuts it twice.
    """
    for request, pruning in zip(requests, pruned, strict=True):
        reply = scales.messages[request.position] if request.sent is not None else None
        if reply and reply.usage and pruning.weight:
            reply.usage.cache_read += scales.real(pruning.weight)


def _waste_in(
    conversation: Conversation, messages: Sequence[Message]
) -> tuple[dict[Cause, Set[Spot]], set[Spot]]:
    """Return the blocks of each dead end, and the results that the person said are not stale."""
    positions = positions_of(messages)
    dead_ends: dict[Cause, Set[Spot]] = {}
    wanted: set[Spot] = set()
    for span in conversation.spans.filter(kind__in=WASTE, withdrawn=False).on_the_page():
        spots = set(spots_of(span.blocks, positions))
        if span.kind == SpanKind.LOOP:
            first, last = span.positions
            within = blocks_in(messages, range(first, min(last + 1, len(messages))))
            spots = {spot for spot, block in within if not block.typed}
        is_dismissed = span.state == Span.State.DISMISSED
        if span.kind == SpanKind.STALE and is_dismissed:
            wanted |= spots
        elif span.kind != SpanKind.STALE and not is_dismissed:
            dead_ends[Cause(Measure(span.kind), span.pk)] = spots
    return dead_ends, wanted
