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


class Ledger(models.Model):
    """What a conversation's tallies were made from. If either has changed, they are behind."""

    conversation = models.OneToOneField(
        Conversation, models.CASCADE, primary_key=True, related_name="ledger"
    )
    revision = models.PositiveIntegerField()
    # The versions of the ledger's rules and of the price list.
    rules = models.CharField(max_length=100)

    def __str__(self) -> str:
        return f"Ledger of conversation {self.conversation_id}"


class Tally(models.Model):
    """One `Measure` of a conversation's requests in one quarter of an hour. It is derived."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+", db_index=False)
    at = models.BigIntegerField()
    measure = models.CharField(max_length=10)
    # The id of the dead end that it is due to, which may be gone if the tallies are behind.
    span = models.BigIntegerField(null=True)
    model = models.CharField(max_length=100, blank=True)
    # The chat records no usage, so this was estimated from its text.
    is_estimate = models.BooleanField()
    tokens = models.BigIntegerField()
    # In US dollars at API prices. None if none of the requests has a price.
    cost = models.FloatField(null=True)

    class Meta:
        indexes = [models.Index(fields=["conversation", "measure", "at"])]
        verbose_name_plural = "tallies"

    def __str__(self) -> str:
        return f"Tally of conversation {self.conversation_id}"
