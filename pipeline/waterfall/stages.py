"""The five stages. Each takes its input from the database and stores its output there.

The logic is plain Python elsewhere: the Harvester's in `pipeline.harvest`, and that of the other
stages in `pipeline.distil`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from django.db.models import Count, F, Q, QuerySet

from conversations.models import Conversation, JudgeRequest
from conversations.redaction.secret_filter import SecretFilter
from conversations.storage.secrets import deriving
from pipeline.distil.deltas import Batch
from pipeline.distil.match_facts import Known
from pipeline.distil.refine import consolidate, refine
from pipeline.memory.facts import committing, known_in, review_citations
from pipeline.memory.removals import apply_removals, note_removals
from pipeline.memory.rulings import archive
from pipeline.models import Commit, CommitLine, Harvest, Item, Stage, Waterfall
from pipeline.waterfall import questions
from pipeline.waterfall.config import Config
from pipeline.waterfall.items import add_to_totals, consume, input_of, locked, save_batch
from pipeline.waterfall.provenance import link_to_inputs
from pipeline.waterfall.reports import ConversationReader


@dataclass(slots=True)
class Tally:
    """How many items a run has consumed and produced, and what failed."""

    consumed: int = 0
    produced: int = 0
    # Each is (where it happened, as a prefix for the message; the error).
    failures: list[tuple[str, Exception]] = field(default_factory=list)


def unread(waterfall: Waterfall, progress: str = "message_count") -> QuerySet[Conversation]:
    """Return the conversations with new answers of the judge, or a new value of `progress`."""
    answered = Q(judge_requests__state=JudgeRequest.State.ANSWERED, judge_requests__asker="")
    counted = waterfall.conversations.alias(answers=Count("judge_requests", filter=answered))
    read = counted.filter(harvest__answers=F("answers"), **{f"harvest__{progress}": F(progress)})
    return waterfall.conversations.exclude(pk__in=read.values("pk"))


def held_for_judge(waterfall: Waterfall) -> QuerySet[Conversation]:
    """Return the conversations that the Harvester leaves until the judge has answered."""
    from conversations.judge.status import about_to_be_judged  # Slow, and few commands need it.

    coming = about_to_be_judged(waterfall.owner, waterfall.conversations)
    return unread(waterfall).filter(pk__in=coming.values("pk"))


def _may_wait(waterfall: Waterfall, stage: Stage) -> bool:
    return waterfall.clocks.filter(stage=stage, without_judge=False).exists()


def harvester(waterfall: Waterfall, config: Config) -> Tally:
    """Write a report on the new part of each conversation that has changed."""
    tally = Tally()
    changed = unread(waterfall, "revision")
    if _may_wait(waterfall, Stage.HARVESTER):
        changed = changed.exclude(pk__in=held_for_judge(waterfall).values("pk"))
    for conversation in changed.order_by("active_at", "id"):
        try:
            with deriving(conversation) as secrets:
                _harvest(waterfall, conversation, secrets, tally)
        except Exception as error:
            # It is no failure if the conversation was deleted or moved meanwhile.
            if waterfall.conversations.filter(pk=conversation.pk).exists():
                tally.failures.append((f"Conversation {conversation.pk}: ", error))
    return tally


def _harvest(
    waterfall: Waterfall, conversation: Conversation, secrets: SecretFilter, tally: Tally
) -> None:
    stored_progress = Harvest.objects.filter(conversation=conversation)
    progress = stored_progress.first() or Harvest(conversation=conversation)
    seen = progress.pk, progress.revision, progress.answers
    conversation.refresh_from_db()
    # A cut that was made while the Archivist ran may have missed the new facts.
    review_citations(conversation)
    # Reading is slow, so it is done without the lock, and discarded if another run finished first.
    reader = ConversationReader(conversation, progress, secrets)
    lines = reader.lines()
    title = reader.title[:200] if lines else ""
    consumed = int(bool(reader.exchanges or lines))
    produced = int(bool(lines))
    with locked(waterfall):
        is_ours = waterfall.conversations.filter(pk=conversation.pk).exists()
        stored = stored_progress.values_list("pk", "revision", "answers").first()
        is_unchanged = (stored or (None, 0, 0)) == seen
        if not (is_ours and is_unchanged and reader.is_still_valid()):
            return
        note_removals(progress, lines)
        progress.save()
        add_to_totals(waterfall, Stage.HARVESTER, consumed, produced)
        if lines:
            waterfall.items.create(
                stage=Stage.HARVESTER,
                conversation=conversation,
                title=title,
                lines=[line.to_json() for line in lines],
            )
    tally.consumed += consumed
    tally.produced += produced


Work = Callable[[Sequence[Item], Known], Sequence[Batch]]


def proposer(waterfall: Waterfall, config: Config) -> Tally:
    """Turn the waiting reports into a proposal of changes to memory, asking the judge if any.

    Reports that arrive while it waits for an answer get a question of their own afterwards.
    """
    stage = Stage.PROPOSER
    may_wait = _may_wait(waterfall, stage)
    with locked(waterfall):
        if may_wait and questions.awaited(waterfall):
            return Tally()
        asked = list(questions.open_questions(waterfall))
        answers = questions.answers_to(asked)
        questions.close(waterfall)

        def propose(reports: Sequence[Item], known: Known) -> list[Batch]:
            return [questions.proposal_of(waterfall, reports).batch(known, answers)]

        ids = {id for request in asked for id in questions.reports_in(request)}
        settled = _pass_on(waterfall, config, stage, propose, Q(pk__in=ids))
        if may_wait and questions.ask(waterfall):
            return settled
        answers = []
        rest = _pass_on(waterfall, config, stage, propose)
    return Tally(settled.consumed + rest.consumed, settled.produced + rest.produced)


def refiner(waterfall: Waterfall, config: Config) -> Tally:
    """Merge the waiting proposals into one Daily State."""

    def work(proposals: Sequence[Item], known: Known) -> list[Batch]:
        return [refine([item.batch for item in proposals], known)]

    return _pass_on(waterfall, config, Stage.REFINER, work)


def consolidator(waterfall: Waterfall, config: Config) -> Tally:
    """Merge the waiting Daily States into one milestone for each subject."""

    def work(days: Sequence[Item], known: Known) -> list[Batch]:
        return consolidate([item.batch for item in days], known)

    return _pass_on(waterfall, config, Stage.CONSOLIDATOR, work)


def _pass_on(
    waterfall: Waterfall, config: Config, stage: Stage, work: Work, only: Q | None = None
) -> Tally:
    """Pass a stage's waiting items to `work` and store its batches, in one transaction."""
    with locked(waterfall):
        items = list(input_of(waterfall, stage).filter(only or Q()))
        if not items:
            return Tally()
        made = list(filter(None, work(items, known_in(waterfall, stage))))
        link_to_inputs([save_batch(waterfall, stage, batch) for batch in made], items)
        consume(waterfall, items, config)
        changes = sum(len(batch.deltas) for batch in made)
        add_to_totals(waterfall, stage, len(items), len(made), changes)
    return Tally(len(items), len(made))


_OPS_THAT_ADD_A_FACT = (CommitLine.Op.ADD, CommitLine.Op.CONTRADICT)


def archivist(waterfall: Waterfall, config: Config) -> Tally:
    """Apply the waiting milestones to memory as one commit, updating engrams and files too."""
    with locked(waterfall):
        milestones = list(input_of(waterfall, Stage.ARCHIVIST))
        if not milestones:
            return Tally()
        deltas = [delta for item in milestones for delta in item.batch.deltas]
        with committing(waterfall, Commit.Author.ARCHIVIST) as draft:
            known = set(draft.facts)
            archive(draft, deltas)
            settled = {saying.message for delta in deltas for saying in delta.sayings}
            apply_removals(draft, [fact for fact in draft.facts if fact not in known], settled)
        if draft.commit.pk:
            draft.commit.milestones.set(item for item in milestones if item.changes.all())
        consume(waterfall, milestones, config)
        tally = Tally(len(milestones), sum(line.op in _OPS_THAT_ADD_A_FACT for line in draft.lines))
        add_to_totals(waterfall, Stage.ARCHIVIST, tally.consumed, tally.produced)
        if draft.lines:
            waterfall.first_pass = False
            waterfall.save(update_fields=["first_pass"])
    return tally
