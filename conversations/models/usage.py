from django.db import models

from conversations.models.conversations import Conversation


class Billed(models.Model):
    """Tokens that were billed. Money is not stored, as it follows from the price list."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+", db_index=False)
    # In seconds since the epoch, which load and add up far faster than dates.
    at = models.BigIntegerField()
    model = models.CharField(max_length=100, blank=True)
    is_fast = models.BooleanField()
    # See `Usage.is_echo`.
    is_echo = models.BooleanField()
    input = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    cache_write = models.BigIntegerField()
    cache_write_hour = models.BigIntegerField()
    output = models.BigIntegerField()

    class Meta:
        abstract = True


class UsageRow(Billed):
    """One request to a model, in one conversation whose files record it."""

    # A hash of its owner and its id, which is the same in every file that repeats it.
    key = models.BigIntegerField(db_index=True)
    # Of the rows with one key, exactly one is counted.
    is_counted = models.BooleanField()
    # It was sent the live messages before this position, back to the last compaction. None if it
    # was made aside, as by a subagent.
    position = models.PositiveIntegerField(null=True)
    # The weight of those messages as it was sent them. It is less than theirs after a cut.
    sent = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["conversation", "at"])]

    def __str__(self) -> str:
        return f"Request {self.pk}"


class UsageSum(Billed):
    """The counted requests of a conversation that have one price, in one quarter of an hour.

    `at` is the start of that quarter, so it lies within one day in every time zone.
    """

    requests = models.PositiveIntegerField()
    # A size that is priced like each of the requests. See `tier_of`.
    tier = models.PositiveIntegerField()

    class Meta:
        indexes = [models.Index(fields=["conversation", "at"])]

    def __str__(self) -> str:
        return f"Usage of conversation {self.conversation_id}"
