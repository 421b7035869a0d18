"""Follow a correction of messages' dates, in the sayings that cite them and in the facts."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from django.db.models.functions import Coalesce

from conversations.models import Conversation
from pipeline.distil.deltas import Delta, Saying
from pipeline.memory.facts import committing
from pipeline.memory.files import queue_files
from pipeline.models import Change, Citation, Commit, Harvest, Waterfall
from pipeline.waterfall.items import locked, replace_change

Dates = Mapping[int, datetime | None]


def redate(waterfall: Waterfall, conversation: Conversation) -> None:
    """Give each saying from the conversation its message's date, and see which facts now hold."""
    citations = Citation.objects.filter(conversation=conversation, fact__waterfall=waterfall)
    if not (Harvest.objects.filter(conversation=conversation).exists() or citations.exists()):
        return
    with locked(waterfall):
        dates = dict(conversation.messages.values_list("id", Coalesce("at", "estimated_at")))
        for report in waterfall.items.filter(conversation=conversation):
            lines = (replace(line, saying=_dated(line.saying, dates)) for line in report.report)
            report.lines = [line.to_json() for line in lines]
            report.save(update_fields=["lines"])
        for change in Change.objects.filter(item__waterfall=waterfall):
            replace_change(change, [_with_dates(change.delta, dates)])

        outdated = [each for each in citations if each.saying != _dated(each.saying, dates)]
        if not outdated:
            return
        with committing(waterfall, Commit.Author.SOURCE):
            for citation in outdated:
                citation.data = _dated(citation.saying, dates).to_json()
            Citation.objects.bulk_update(outdated, ["data"], batch_size=200)
        queue_files(waterfall)  # MEMORY.md shows the dates


def _dated(saying: Saying, dates: Dates) -> Saying:
    return replace(saying, at=dates.get(saying.message) or saying.at)


def _with_dates(delta: Delta, dates: Dates) -> Delta:
    sayings = tuple(_dated(saying, dates) for saying in delta.sayings)
    overruled = tuple(_with_dates(each, dates) for each in delta.overruled)
    return replace(delta, sayings=sayings, overruled=overruled)
