from django.db import models

from conversations.detect.judge.answer import Answer
from conversations.detect.judge.findings import Judgement
from conversations.models.conversations import Conversation


class JudgeRequestQuerySet(models.QuerySet["JudgeRequest"]):
    def outlines(self) -> "JudgeRequestQuerySet":
        """Keep the requests about a conversation's turns, and leave out the questions."""
        return self.filter(asker="")


class JudgeRequest(models.Model):
    """Something that a judge is asked, and its checked answer.

    It is about some turns of a conversation, or else a question: see `judge.questions`. Its text
    is not stored, but written afresh whenever it is needed.
    """

    class State(models.TextChoices):
        WAITING = "waiting"
        # The chat grew, and a newer request covers it. Whoever has its text may still answer.
        SUPERSEDED = "superseded"
        ANSWERED = "answered"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="judge_requests")
    state = models.CharField(max_length=12, choices=State, default=State.WAITING, db_index=True)
    # For a question: the name of its asker, and what that needs to write the text.
    asker = models.CharField(max_length=20, blank=True)
    question = models.JSONField(null=True)
    # The message id of each turn's prompt, and the number of the first of these turns.
    prompts = models.JSONField(default=list)
    first_turn = models.PositiveIntegerField(default=0)
    # The tokens that the answer in its last turn had. If that grows much, it is judged again.
    last_answer_tokens = models.PositiveIntegerField(default=0)
    # An estimate for the text that is sent.
    tokens = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    # The calls that may have been billed since it was last asked for by hand, and why one failed.
    attempts = models.PositiveSmallIntegerField(default=0)
    failure = models.TextField(blank=True)
    # A reply that was paid for, kept only until it is checked, so that a crash does not lose it.
    reply = models.TextField(blank=True)

    # What passed the checks, and a note on each part that did not.
    answer = models.JSONField(null=True)
    dropped = models.JSONField(default=list)
    answered_at = models.DateTimeField(null=True)
    # The answer came through `aim judge answer`, and the judge has not been turned off since.
    by_hand = models.BooleanField(default=False)

    objects = JudgeRequestQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Request {self.pk}"

    @property
    def title(self) -> str:
        if self.asker:
            return f"The {self.asker.capitalize()}'s question in {self.conversation.project}"
        return self.conversation.title

    @property
    def counts(self) -> dict[str, int]:
        """How many items of each kind its answer has."""
        answer = self.answer or {}
        names = ("episodes", "facts", *(answer if self.asker else ()))
        return {name: len(answer.get(name, ())) for name in names}

    @property
    def receipt(self) -> str:
        """A sentence that says what was stored of its answer."""
        kept = sorted(each for each in self.counts.items() if each[0] in (self.answer or {}))
        counts = ", ".join(f"{name}: {count}" for name, count in kept)
        whose = f"the {self.asker.capitalize()}" if self.asker else None
        return (
            f"Stored the answer for {whose or f'conversation {self.conversation_id}'} ({counts})."
        )

    @property
    def judgement(self) -> Judgement:
        """An outline's answer as plain values. It must have one."""
        prompts = dict(enumerate(self.prompts, self.first_turn))
        return Judgement(prompts, Answer.from_json(self.answer or {}))
