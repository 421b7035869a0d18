"""Signal receivers that update memory when conversations, projects or engrams change."""

from collections.abc import Collection, Iterable
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from conversations import signals
from conversations.models import Conversation, Membership, Project, Workspace
from conversations.workspaces.files import MEMORY, safe_folder
from pipeline.engrams.cartridge_files import settle_files
from pipeline.engrams.content import EngramKind
from pipeline.engrams.models import Engram, Visibility
from pipeline.engrams.share import engram_handed_over
from pipeline.engrams.store import engram_changed
from pipeline.memory.facts import review_citations
from pipeline.memory.files import queue_files, remove_files
from pipeline.memory.sayings import recheck, redate
from pipeline.memory.transfer import copy_facts, merge_facts, remove_conversation
from pipeline.models import Fact, Harvest, Stage, Waterfall
from pipeline.waterfall.items import add_to_totals, locked, waterfall_for
from pipeline.waterfall.schedules import request_run


@receiver(signals.conversation_imported)
def _review_after_import(conversation: Conversation, is_new: bool, **_: Any) -> None:
    if not is_new:  # No fact cites a new conversation yet.
        review_citations(conversation)


@receiver(signals.spans_quarantined)
@receiver(signals.spans_restored)
@receiver(signals.eureka_accepted)
@receiver(signals.span_dismissed)
@receiver(signals.span_reopened)
@receiver(signals.span_adjusted)
@receiver(signals.spans_detected)
@receiver(signals.conversation_reread)
def _review_after_span_change(conversation: Conversation, **_: Any) -> None:
    """Withdraw or bring back facts, since the dead ends that they came from may have changed."""
    review_citations(conversation)


@receiver(signals.conversation_redated)
def _follow_dates(conversation: Conversation, **_: Any) -> None:
    for waterfall in _waterfall_of(conversation):
        redate(waterfall, conversation)


@receiver(signals.conversation_reread)
def _recheck_sayings(conversation: Conversation, **_: Any) -> None:
    for waterfall in _waterfall_of(conversation):
        recheck(waterfall, conversation)


@receiver(signals.conversation_deleting)
def _forget_conversation(conversation: Conversation, **_: Any) -> None:
    for waterfall in _waterfall_of(conversation):
        with locked(waterfall):
            remove_conversation(waterfall, conversation)


@receiver(signals.conversation_moved)
def _move_facts(conversation: Conversation, left: Project, **_: Any) -> None:
    """Move its facts to the new project now. Items still in the waterfall are harvested again."""
    for old in Waterfall.objects.filter(project=left, owner_id=conversation.owner_id):
        new = waterfall_for(conversation.project_id, conversation.owner_id)
        with locked(old), locked(new):
            copy_facts(conversation, old, new)
            remove_conversation(old, conversation)
            Harvest.objects.filter(conversation=conversation).delete()


@receiver(signals.projects_merging)
def _merge_waterfalls(target: Project, others: Collection[Project], **_: Any) -> None:
    for old in Waterfall.objects.filter(project__in=others).select_related("project"):
        new = waterfall_for(target.pk, old.owner_id)
        with locked(old), locked(new):
            new.first_pass &= old.first_pass
            new.knowledge_items |= old.knowledge_items
            new.save(update_fields=["first_pass", "knowledge_items"])
            for related in (old.items, old.commits, old.runs):
                related.update(waterfall=new)
            for stage, *totals in old.clocks.values_list(
                "stage", "consumed", "produced", "changes"
            ):
                add_to_totals(new, Stage(stage), *totals)
            merge_facts(old, new)
            # Remove the old files first, because the new ones may have the same paths.
            remove_files(old)
            queue_files(new)


@receiver(signals.demo_loaded)
def _distil_demo(owner: User, project: Project, **_: Any) -> None:
    """Run every stage now, so that the demo's Memory page is not empty until the next schedule."""
    request_run(waterfall_for(project.pk, owner.pk), Stage)


@receiver(post_save, sender=Workspace)
def _rewrite_after_link(instance: Workspace, update_fields: Iterable[str] | None, **_: Any) -> None:
    if update_fields is not None and "repository" in update_fields:
        _rewrite(Waterfall.objects.filter(project=instance.project_id, owner=instance.owner_id))


@receiver(signals.workspace_settled)
def _move_misplaced_files(workspace: Workspace, **_: Any) -> None:
    """Move the memory file and the cartridges, if the workspace now keeps them elsewhere."""
    path = safe_folder(workspace, MEMORY) / MEMORY.examples[0]
    for waterfall in Waterfall.objects.filter(project=workspace.project, owner=workspace.owner_id):
        if waterfall.memory_path != path and waterfall.memory_path.exists():
            queue_files(waterfall)
    settle_files(workspace)


@receiver([post_save, post_delete], sender=Membership)
def _rewrite_for_member(instance: Membership, **_: Any) -> None:
    _rewrite(Waterfall.objects.filter(project=instance.project_id, owner=instance.user_id))


@receiver(engram_changed)
def _rewrite_for_readers(engram: Engram, **_: Any) -> None:
    """Rewrite the memory files that may show a fact that was shared, retracted or outdated."""
    if engram.kind == EngramKind.FACT:
        readers = Waterfall.objects.filter(project=engram.project_id)
        is_private = engram.reached == Visibility.PRIVATE
        _rewrite(readers.filter(owner=engram.owner_id) if is_private else readers)


@receiver(engram_handed_over)
def _link_fact_to_copy(engram: Engram, copy: Engram, **_: Any) -> None:
    """Point a former member's fact at their copy, so it cannot change the project's engram."""
    Fact.objects.filter(engram=engram).update(engram=copy)


def _rewrite(waterfalls: QuerySet[Waterfall]) -> None:
    for waterfall in waterfalls:
        queue_files(waterfall)


def _waterfall_of(conversation: Conversation) -> QuerySet[Waterfall]:
    return Waterfall.objects.filter(project=conversation.project_id, owner=conversation.owner_id)
