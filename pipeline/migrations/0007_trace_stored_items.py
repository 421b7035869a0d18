"""Work out, from the items that were kept, what is now recorded as they are made."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any

from django.db import migrations

HARVESTER, PROPOSER, CONSOLIDATOR = 1, 2, 4


def trace_items(apps: Any, schema_editor: Any) -> None:
    harvests = apps.get_model("pipeline", "Harvest").objects
    citations = apps.get_model("pipeline", "Citation").objects
    for waterfall in apps.get_model("pipeline", "Waterfall").objects.all():
        by_stage = defaultdict(list)
        for item in waterfall.items.prefetch_related("changes"):
            by_stage[item.stage].append(item)
        for stage in range(PROPOSER, CONSOLIDATOR + 1):
            _link(by_stage[stage], by_stage[stage - 1])
        _link_commits(waterfall, by_stage[CONSOLIDATOR])

        # Where proposals were purged, each citation still proves one change.
        kept = sum(len(item.changes.all()) for item in by_stage[PROPOSER])
        changes = max(kept, citations.filter(fact__waterfall=waterfall).count())
        waterfall.clocks.filter(stage=PROPOSER).update(changes=changes)

        removals: dict[int, list[Any]] = defaultdict(list)
        for report in by_stage[HARVESTER]:
            removals[report.conversation_id] += (
                line for line in report.lines if line["kind"] == "forget"
            )
        for conversation, lines in removals.items():
            if lines:
                harvests.filter(conversation=conversation).update(removals=lines)


def _link(items: list[Any], inputs: list[Any]) -> None:
    """Link items to inputs. A stage consumed its inputs right after it had stored its items."""
    consumed = defaultdict(list)
    for each in inputs:
        if each.consumed_at:
            consumed[each.consumed_at].append((each, _traces(each)))
    times = sorted(consumed)
    for item in items:
        own, index = _traces(item), bisect_left(times, item.created_at)
        taken = consumed[times[index]] if index < len(times) else []
        sources = [each for each, traces in taken if each.pk < item.pk and own & traces]
        item.made_from.set(sources)
        item.input_count = len(sources)
        item.save(update_fields=["input_count"])


def _traces(item: Any) -> set[tuple[str, int]]:
    said = [line["saying"] for line in item.lines]
    said += (saying for change in item.changes.all() for saying in change.data["sayings"])
    chats = [item.conversation_id, *(each["conversation"] for each in item.achievements)]
    return {("message", each["message"]) for each in said} | {("work", id) for id in chats if id}


def _link_commits(waterfall: Any, milestones: list[Any]) -> None:
    commits = waterfall.commits.filter(author="archivist").order_by("created_at")
    for item in milestones:
        if item.consumed_at and item.changes.all():
            item.commit = commits.filter(
                created_at__range=(item.created_at, item.consumed_at)
            ).last()
            item.save(update_fields=["commit"])


class Migration(migrations.Migration):
    dependencies = [
        ("pipeline", "0006_provenance"),
    ]

    operations = [
        migrations.RunPython(trace_items, migrations.RunPython.noop),
    ]
