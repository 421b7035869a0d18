"""Remove newly found secrets from the items, facts and engrams derived from a conversation."""

from dataclasses import replace
from typing import Any

from django.db.models import Q

from conversations.models import Conversation
from conversations.redaction.secret_filter import SecretFilter
from pipeline.distil.deltas import Achievement, Delta, Line, Saying
from pipeline.engrams.facts import accept_wording, discard_fact, withdraw_fact
from pipeline.engrams.forge import clean_engram
from pipeline.engrams.models import Engram
from pipeline.harvest.terms import is_only_secret
from pipeline.memory.facts import committing
from pipeline.memory.files import queue_files
from pipeline.models import Change, Citation, Commit, CommitLine, Fact, Harvest, Item, Waterfall
from pipeline.waterfall.items import locked, replace_change
from pipeline.waterfall.questions import clean_questions


def clean_derived(conversation: Conversation, secrets: SecretFilter, **_: Any) -> None:
    for engram in Engram.objects.filter(forgings__conversation=conversation).distinct():
        clean_engram(engram, secrets)
    marks = Harvest.objects.filter(conversation=conversation)
    if not (marks.exists() or Citation.objects.filter(conversation=conversation).exists()):
        return
    # Done before taking the lock, as it reads all of the conversation's prompts.
    title = secrets.label(conversation.title)
    mine = Waterfall.objects.filter(project=conversation.project_id, owner=conversation.owner_id)
    for waterfall in mine:
        with locked(waterfall):
            for rule in marks.values_list("last_rule", flat=True):
                marks.update(last_rule=secrets.excerpt(rule))
            cleaner = _Cleaner(waterfall, conversation, secrets, title)
            cleaner.clean_reports()
            cleaner.clean_batches()
            cleaner.clean_facts()
            clean_questions(waterfall, secrets)


class _Cleaner:
    """Removes one conversation's secrets from one waterfall.

    A statement that held a secret is dropped, as the Harvester would never have passed it on. One
    that a person has edited or acted on is kept, with the secret hidden.
    """

    def __init__(
        self, waterfall: Waterfall, conversation: Conversation, secrets: SecretFilter, title: str
    ) -> None:
        self.waterfall = waterfall
        self.conversation = conversation
        self.secrets = secrets
        self.clean = secrets.excerpt
        self.title = title

    def clean_reports(self) -> None:
        for item in self.waterfall.items.filter(conversation=self.conversation):
            lines = [self._line(line).to_json() for line in item.report]
            Item.objects.filter(pk=item.pk).update(title=self._title(item.title)[:200], lines=lines)
        for progress in Harvest.objects.filter(conversation=self.conversation):
            progress.removals = [self._line(line).to_json() for line in progress.removal_lines]
            progress.save(update_fields=["removals"])

    def clean_batches(self) -> None:
        items = self.waterfall.items.filter(conversation=None)
        changes = Change.objects.filter(item__waterfall=self.waterfall)
        # With no known secret values to look for, only this conversation's own statements can
        # change, and their JSON holds its id.
        if not self.secrets.known:
            naming = f'"conversation": {self.conversation.pk}'
            items = items.filter(achievements__icontains=naming)
            changes = changes.filter(data__icontains=naming)
        for change in changes:
            replace_change(change, self._delta(change.delta))
        for item in items.only("title", "achievements"):
            before = [Achievement.from_json(each) for each in item.achievements]
            after = [self._achievement(each) for each in before]
            title = self.secrets.remains(item.title)[:200]
            if (title, after) != (item.title, before):
                item.title = title
                item.achievements = [each.to_json() for each in after]
                item.save(update_fields=["title", "achievements"])

    def clean_facts(self) -> None:
        cited = Citation.objects.filter(conversation=self.conversation).values("fact")
        facts = self.waterfall.facts.filter(Q(pk__in=cited) | Q(is_added=True))
        changed = [fact for fact in facts.select_related("engram") if self._clean_fact(fact)]
        if changed:
            self.waterfall.commits.filter(lines=None, reverts=None).delete()
            # Commit, so that any fact that a dropped one had replaced becomes current again.
            with committing(self.waterfall, Commit.Author.SOURCE):
                queue_files(self.waterfall)

    def _clean_fact(self, fact: Fact) -> bool:
        """Hide the secrets in a fact, or delete it. Return whether it changed."""
        is_curated = fact.is_curated
        self._clean_history(fact)
        if fact.engram:
            clean_engram(fact.engram, self.secrets)
        text = self.clean(fact.text)
        subject = self.clean(fact.subject)[:200]
        wordings = [self.clean(each) for each in fact.wordings]
        if (text, subject, wordings) == (fact.text, fact.subject, fact.wordings):
            return False
        if text != fact.text and not is_curated:
            if fact.engram:
                discard_fact(fact.engram)
            fact.delete()
            return True
        fact.text = text
        fact.subject = subject
        fact.wordings = wordings
        fact.compared = False
        fact.save(update_fields=["text", "subject", "wordings", "compared"])
        if fact.engram:
            accept_wording(fact.engram, text, [fact.kind, subject])
            if is_only_secret(text):
                withdraw_fact(fact.engram)
        return True

    def _clean_history(self, fact: Fact) -> None:
        for line in CommitLine.objects.filter(fact=fact):
            text = self.clean(line.text)
            before, after = self._decided(line.before), self._decided(line.after)
            if (text, before, after) != (line.text, line.before, line.after):
                CommitLine.objects.filter(pk=line.pk).update(text=text, before=before, after=after)
        for citation in fact.citations.filter(conversation=self.conversation):
            if (saying := self._saying(citation.saying)) != citation.saying:
                fact.citations.filter(pk=citation.pk).update(data=saying.to_json())

    def _decided(self, values: dict[str, Any]) -> dict[str, Any]:
        values = dict(values)
        if "text" in values:
            values["text"] = self.clean(values["text"])
        if "wordings" in values:
            values["wordings"] = [self.clean(each) for each in values["wordings"]]
        return values

    def _saying(self, saying: Saying) -> Saying:
        return replace(saying, quote=self.clean(saying.quote)) if saying.quote else saying

    def _title(self, title: str) -> str:
        return self.title if title == self.conversation.title else self.secrets.label(title)

    def _line(self, line: Line) -> Line:
        text = self.clean(line.text)
        saying = line.saying if text == line.text else replace(line.saying, needs=0)
        return Line(line.kind, text, self.clean(line.subject), self._saying(saying))

    def _delta(self, delta: Delta) -> list[Delta]:
        """Return the cleaned delta or, if it must be dropped, the deltas that it had overruled."""
        overruled = tuple(left for each in delta.overruled for left in self._delta(each))
        # Another conversation's change can quote a fact of this one.
        delta = replace(delta, against=self.secrets.remains(delta.against), overruled=overruled)
        if all(saying.conversation != self.conversation.pk for saying in delta.sayings):
            return [delta]
        text = self.clean(delta.text)
        if text != delta.text and not delta.wordings:
            return list(overruled)
        cleaned = replace(
            delta,
            text=text,
            sayings=tuple(map(self._saying, delta.sayings)),
            subject=self.clean(delta.subject),
            against=self.clean(delta.against),
            wordings=tuple(map(self.clean, delta.wordings)),
        )
        return [cleaned]

    def _achievement(self, achievement: Achievement) -> Achievement:
        if achievement.conversation != self.conversation.pk:
            return achievement
        # An achievement with files uses its conversation's title as its text.
        text = self._title(achievement.text) if achievement.files else self.clean(achievement.text)
        files = tuple(map(self.clean, achievement.files))
        return Achievement(achievement.conversation, text, self.clean(achievement.subject), files)
