"""Put a stored chat's requests before the ledger: its waste, and its real and possible savings."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from datetime import UTC, datetime
from itertools import takewhile

from django.contrib.auth.models import User

from conversations.copies.clients import CLIENTS
from conversations.cuts.plan import Plan
from conversations.detect.replay import Savings, replay
from conversations.ledger.requests import WASTE, Entry, Measure, Request, Scales, estimated_requests
from conversations.ledger.savings import Pruning, prunings, saved
from conversations.ledger.waste import Cause, wasted
from conversations.models import Conversation, Project, Span, UsageRow
from conversations.storage.covers import plans_of, positions_of, spots_of
from conversations.storage.messages import live_rows, load_all
from conversations.storage.usage import COUNTS, add_stored_usage
from conversations.transcript import Message, Role, SpanKind, Spot, Usage, blocks_in

# The offer of lean mode replays this many of a project's latest chats.
_MOST_REPLAYED = 20


class Books:
    """A conversation's requests, each with what the cuts had taken out of it."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        messages = self._messages = load_all(conversation)
        add_stored_usage(conversation, messages, 0)
        if UsageRow.objects.filter(conversation=conversation).exists():
            self._requests = _recorded_requests(conversation, messages)
        else:
            self._requests = list(estimated_requests(messages, _shared_messages(conversation)))
        self._scales = Scales(messages)
        history = _history_of_cuts(conversation, messages)
        self._pruned = prunings(self._scales, self._requests, history)
        _give_back_cut_tokens(self._scales, self._requests, self._pruned)

    def entries(self) -> Iterator[Entry]:
        for request in self._requests:
            if request.is_estimate and request.is_counted:
                tokens = request.usage.input + request.usage.output
                yield Entry(request, Measure.UNRECORDED, tokens, None)
        sent = self._scales, self._requests, self._pruned
        yield from saved(*sent)
        yield from wasted(*sent, *_waste_in(self._conversation, self._messages))
        for request, bill in self.replayed():
            cost = bill.dollars if request.prices else None
            yield Entry(request, Measure.LEAN, bill.before.tokens - bill.after.tokens, cost)

    def replayed(self) -> Iterator[tuple[Request, Savings]]:
        """Yield each request that this chat counts, with its bills uncut and in lean mode."""
        # Lean mode can save only where the client goes on with a pruned copy.
        if not self._conversation.can_resume:
            return
        phrases = self._conversation.project.own_phrases()
        bills = replay(self._messages, phrases, is_quick=True).by_request
        for request, pruning in zip(self._requests, self._pruned, strict=True):
            bill = bills.get(request.position)
            if not (bill and request.is_counted and request.sent is not None):
                continue
            # Leave out a request that could be sent only thanks to the cuts that were made.
            if not pruning.spots or bill.before.tokens <= self._scales.limit:
                yield request, bill


def offer_for(project: Project, owner: User) -> tuple[int, Savings]:
    """Replay a person's latest chats in a project. Return how many, and their savings together."""
    resumable = project.conversations.filter(owner=owner, parent_session="", format__in=CLIENTS)
    chats = resumable.order_by("-active_at")[:_MOST_REPLAYED]
    bills = Savings.of(bill for chat in chats for _, bill in Books(chat).replayed())
    return len(chats), bills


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
