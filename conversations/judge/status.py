"""What the pages and `aim judge` say: what would be sent, what waits, and what was spent."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import chain

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from conversations.detect.judge.request import request_text
from conversations.formats import read_document
from conversations.formats.document import open_document
from conversations.importer.demo import FOLDER
from conversations.judge import budget
from conversations.judge.consent import NoConsent, consent_of, consented
from conversations.judge.recipients import Recipient, recipients_for
from conversations.judge.requests import judgeable, texts_due, unplanned, waiting
from conversations.judge.runs import Kind, running, scope_of, worked_in_since
from conversations.models import Conversation, JudgeCall, JudgeConsent, JudgeRequest, JudgeRun
from conversations.storage.judgements import answered
from conversations.timeline import Timeline
from conversations.transcript import estimate_tokens

# For estimates: a usual answer, the instructions, and an outline's share of its chat.
_ANSWER_TOKENS, _INSTRUCTION_TOKENS, _OUTLINE_SHARE = 600, 900, 0.05
# How many chats to read in search of one that has enough to judge.
_MOST_TRIED = 10
# Someone who answered by hand is counted on to answer again for this long.
_BY_HAND = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class Preview:
    """The texts that judging one conversation would send."""

    # None if the person has none to judge yet. The text is then for a chat of the demo.
    conversation: Conversation | None
    texts: list[str]
    # An estimate, with the route's overhead and the answers.
    tokens: int


@dataclass(frozen=True, slots=True)
class Backlog:
    """What waits, estimated without reading any conversation."""

    conversations: int
    # Those that are planned so far.
    requests: int
    tokens: int


@dataclass(frozen=True, slots=True)
class Standing:
    """Whether a person's judge is on."""

    consent: JudgeConsent | None
    # None unless the consent holds. If there is one all the same, `problem` says why not.
    recipient: Recipient | None
    problem: str = ""

    @property
    def can_run(self) -> bool:
        """Whether the server can send requests itself."""
        return self.recipient is not None and self.recipient.route is not None

    @property
    def overhead(self) -> int:
        return self.recipient.overhead if self.recipient else 0


@dataclass(frozen=True, slots=True)
class Offer:
    """Whom "Find more with" names, and whether the person has agreed to that already."""

    recipient: Recipient
    is_agreed: bool


@dataclass(frozen=True, slots=True)
class Progress:
    """How far one conversation is judged."""

    # The latest that was asked for this conversation alone.
    run: JudgeRun | None
    is_due: bool
    failure: str
    answers: int
    spans: int
    dropped: list[str]


def standing_of(user: User) -> Standing:
    try:
        consent, recipient = consented(user)
    except NoConsent as refusal:
        lapsed = consent_of(user)
        return Standing(lapsed, None, str(refusal) if lapsed else "")
    if not consent.is_halted:
        return Standing(consent, recipient)
    failed = JudgeRun.objects.filter(owner=user, state=JudgeRun.State.FAILED).first()
    cause = f" {failed.note}" if failed else ""
    return Standing(consent, recipient, f"Nothing is sent until you ask again.{cause}")


def offer_to(user: User) -> Offer:
    agreed = standing_of(user).recipient
    return Offer(agreed or recipients_for(user)[0], agreed is not None)


def progress_of(conversation: Conversation) -> Progress:
    chat = Conversation.objects.filter(pk=conversation.pk)
    run = JudgeRun.objects.filter(conversation=conversation).first()
    failure = budget.given_up(chat).values_list("failure", flat=True).first() or ""
    is_due = bool(failure) or unjudged(chat).exists()
    if is_due and run and run.state == JudgeRun.State.FAILED:
        failure = run.note
    drops = list(answered(conversation).values_list("dropped", flat=True))
    spans = conversation.spans.on_the_page().filter(found_by="judge").count() if drops else 0
    return Progress(run, is_due, failure, len(drops), spans, list(chain(*drops)))


def unjudged(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Return those that wait for an answer, or that nobody has looked at since they changed."""
    asked = budget.unanswered(conversations).values("conversation")
    return conversations.filter(Q(pk__in=unplanned(conversations).values("pk")) | Q(pk__in=asked))


def has_judge(user: User, conversations: QuerySet[Conversation]) -> bool:
    """Return whether requests about these conversations can expect an answer."""
    chats = judgeable(conversations)
    if standing_of(user).recipient:
        return chats.exists()
    lately = JudgeRequest.objects.filter(by_hand=True, answered_at__gt=timezone.now() - _BY_HAND)
    return lately.filter(conversation__in=chats).exists()


def about_to_be_judged(user: User, conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Return those whose outline waits for an answer, and those that the judge will come to."""
    if not has_judge(user, conversations):
        return conversations.none()
    coming = Q(pk__in=[])
    for run in running().filter(owner=user).exclude(kind=Kind.NEW):
        coming |= Q(pk__in=scope_of(run).values("pk"))
    standing = standing_of(user)
    if standing.recipient and standing.consent and standing.consent.new_since:
        coming |= Q(pk__in=worked_in_since(conversations, standing.consent.new_since).values("pk"))
    # Without a second prompt there is seldom anything to judge.
    to_plan = unplanned(conversations).filter(coming, prompt_count__gt=1).values("pk")
    asked = budget.unanswered(conversations).filter(asker="").values("conversation")
    return conversations.filter(Q(pk__in=to_plan) | Q(pk__in=asked))


def backlog_of(conversations: QuerySet[Conversation], overhead: int = 0) -> Backlog:
    sizes = {"count": Count("pk"), "tokens": Coalesce(Sum("tokens"), 0)}
    planned = budget.unanswered(conversations).aggregate(**sizes)
    asked = waiting(conversations).values("conversation")
    rest = unplanned(conversations).exclude(pk__in=asked).aggregate(**sizes)
    texts = planned["tokens"] + rest["count"] * _INSTRUCTION_TOKENS
    texts += int(rest["tokens"] * _OUTLINE_SHARE)
    calls = (planned["count"] + rest["count"]) * (overhead + _ANSWER_TOKENS)
    return Backlog(unjudged(conversations).count(), planned["count"], texts + calls)


def preview_of(
    conversations: QuerySet[Conversation], overhead: int, first: Conversation | None = None
) -> Preview:
    """Return what would be sent for `first`, or else for the newest that has something to judge."""
    preferred = judgeable(conversations.filter(pk=first.pk if first else 0))
    tried = chain(preferred, unjudged(conversations)[:_MOST_TRIED])
    found = ((each, texts_due(each)) for each in tried)
    conversation, texts = next((each for each in found if each[1]), (None, [_example()]))
    tokens = sum(estimate_tokens(text) + overhead + _ANSWER_TOKENS for text in texts)
    return Preview(conversation, texts, tokens)


@cache
def _example() -> str:
    path = FOLDER / "receipt-mail.md"
    with path.open("rb") as stream, open_document(stream, path.name) as document:
        timeline = Timeline(read_document(document).transcripts[0].messages)
    return request_text(timeline, range(len(timeline.exchanges)), [], str)


def with_figures(runs: QuerySet[JudgeRun]) -> QuerySet[JudgeRun]:
    """Give each run its `tokens`, and how many of its calls were `answered` and `failed`."""
    return runs.order_by("-id").annotate(
        tokens=Coalesce(Sum("calls__tokens"), 0),
        answered=Count("calls", filter=Q(calls__state=JudgeCall.State.ANSWERED)),
        failed=Count("calls", filter=Q(calls__state=JudgeCall.State.FAILED)),
    )


def spent_in_all(user: User) -> int:
    return JudgeCall.objects.filter(owner=user).aggregate(tokens=Sum("tokens"))["tokens"] or 0


def with_drops(conversations: QuerySet[Conversation]) -> QuerySet[JudgeRequest]:
    """Return the requests of whose answers something failed the checks, the latest first."""
    requests = JudgeRequest.objects.filter(conversation__in=conversations).exclude(dropped=[])
    return requests.order_by("-answered_at")
