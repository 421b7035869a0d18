"""Store what was decided about a chat: a new conversation, a fork, or more of a stored one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from django.contrib.auth.models import User
from django.db.models import QuerySet, prefetch_related_objects

from conversations.formats import formats_sharing_ids
from conversations.formats.files import without_controls
from conversations.graveyard.decisions import inherit_decisions
from conversations.graveyard.detection import Scope
from conversations.importer.dates import date_decision
from conversations.importer.decide import Decision, Kinship
from conversations.importer.finish import HeadStart, finish_import, measure
from conversations.importer.update import update
from conversations.models import Conversation, Project, ProjectAlias, Source
from conversations.projects.projects import DEFAULT, project_for, project_named
from conversations.storage.bulk import insert, insert_rows
from conversations.storage.judgements import inherit_judgements
from conversations.storage.messages import save_first_branch
from conversations.storage.rewinds import save_rewound
from conversations.storage.tombstones import stored_session
from conversations.storage.usage import places_of, save_usage
from conversations.timeline import Timeline
from conversations.transcript import Message, Transcript


class ImportStatus(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(slots=True)
class ImportedChat:
    """The result of importing one chat."""

    conversation: Conversation
    source: Source
    status: ImportStatus
    warnings: list[str] = field(default_factory=list)
    # The transcript's own messages, with what its markers stood for put back.
    messages: Sequence[Message] = ()
    # The project to move it to, now that its working folder is known.
    belongs_in: Project | None = None

    @property
    def may_have_cuts(self) -> bool:
        """Return False for a new conversation, unless it is a fork or was cut automatically."""
        if self.status is not ImportStatus.NEW or self.conversation.forked_from_id:
            return True
        return self.conversation.project.cuts_by_itself


class ProjectChooser:
    """Chooses the projects of new conversations. It is good for one transaction."""

    def __init__(self, owner: User, chosen: str) -> None:
        self._owner, self._chosen = owner, chosen
        self._found: dict[tuple[str, str, str], Project] = {}
        self._aliases: int | None = None

    def for_new(self, conversation: Conversation, transcript: Transcript) -> Project:
        if not self._chosen and (relative := conversation.parent or conversation.forked_from):
            return relative.project
        place = conversation.folder, transcript.remote, transcript.folder_key
        return self._found.get(place) or self._find(place)

    def _find(self, place: tuple[str, str, str]) -> Project:
        if self._chosen:
            project = project_named(self._chosen, self._owner)
        else:
            project = project_for(self._owner, *place)
            # Finding it can add an alias, which may change the earlier answers.
            aliases = ProjectAlias.objects.count()
            if aliases != self._aliases:
                self._found, self._aliases = {}, aliases
        prefetch_related_objects([project], "phrases")
        self._found[place] = project
        return project


def save_stranger(
    source: Source, transcript: Transcript, projects: ProjectChooser, head_start: HeadStart
) -> ImportedChat:
    """Store a chat that resembles no other as a new conversation, and detect."""
    messages = transcript.messages
    for message in (*messages, *transcript.rewound):
        message.source_id = source.pk
    decision = Decision(Kinship.NEW, messages, messages)
    date_decision(decision, source, transcript)
    imported, scope = _save_new(decision, source, transcript, projects, head_start)
    finish_chat(imported, transcript, messages, scope, head_start)
    return imported


def finish_chat(
    imported: ImportedChat,
    transcript: Transcript,
    live: Sequence[Message],
    changed: Scope | None,
    head_start: HeadStart,
) -> None:
    """Store the usage of a chat whose `live` branch was just saved, and detect in what changed."""
    is_new = imported.status is ImportStatus.NEW
    save_usage(imported.conversation, transcript, places_of(live), is_new=is_new)
    if changed:
        finish_import(imported.conversation, changed, head_start.findings)


def save_decision(
    decision: Decision, source: Source, transcript: Transcript, project: str, head_start: HeadStart
) -> tuple[ImportedChat, Scope | None]:
    """Store the decided messages. Return the result, and what to detect in if they changed."""
    date_decision(decision, source, transcript)
    if decision.candidate is None or decision.kinship is Kinship.FORK:
        projects = ProjectChooser(source.owner, project)
        imported, scope = _save_new(decision, source, transcript, projects, head_start)
        if imported.conversation.session:
            _adopt_subagents(imported.conversation)
        return imported, scope

    conversation = Conversation.objects.select_for_update().get(pk=decision.candidate.id)
    imported = ImportedChat(conversation, source, ImportStatus.UNCHANGED, transcript.warnings)
    imported.messages = decision.unpruned
    if decision.kinship is Kinship.OLDER:
        conversation.sources.add(source)
        return imported, None

    stored = decision.candidate.messages
    changed = update(conversation, source, transcript, stored, decision.messages)
    if changed:
        imported.status = ImportStatus.UPDATED
    _fill_in_session(conversation, transcript)
    imported.belongs_in = _fill_in_folder(conversation, transcript, project)
    return imported, changed


def _save_new(
    decision: Decision,
    source: Source,
    transcript: Transcript,
    projects: ProjectChooser,
    head_start: HeadStart,
) -> tuple[ImportedChat, Scope]:
    """Store a new conversation. A fork also inherits the decisions in what it shares."""
    messages = decision.messages
    original = Conversation.objects.get(pk=decision.candidate.id) if decision.candidate else None
    scope = Scope(Timeline(messages), is_new=original is None)
    conversation = _create(source, transcript, projects, original, scope)

    original_ids = [message.id for message in messages]
    save_first_branch(conversation, messages, head_start.words_for(messages))
    if original:
        pairs = zip(original_ids, messages, strict=True)
        new_ids = {old: message.id for old, message in pairs if old and message.id}
        inherit_decisions(conversation, original, new_ids)
        inherit_judgements(conversation, original, new_ids)
    if transcript.rewound:
        save_rewound(conversation, transcript, messages)
    imported = ImportedChat(conversation, source, ImportStatus.NEW, transcript.warnings, messages)
    return imported, scope


def _create(
    source: Source,
    transcript: Transcript,
    projects: ProjectChooser,
    forked_from: Conversation | None,
    scope: Scope,
) -> Conversation:
    conversation = Conversation(
        owner=source.owner,
        title=transcript.title,
        format=source.format,
        session=stored_session(transcript.session),
        parent_session=stored_session(transcript.parent_session),
        forked_from=forked_from,
        folder=_stored_folder(transcript),
        warnings=transcript.warnings,
    )
    measure(conversation, scope)
    if conversation.parent_session:
        chats, session = _with_same_ids(conversation), conversation.parent_session
        # It may have been started in a resumed copy, which has a session of its own.
        resumed = chats.filter(copies__session=session)
        conversation.parent = chats.filter(session=session).first() or resumed.first()
    conversation.project = projects.for_new(conversation, transcript)
    insert(conversation)

    read_from = {message.source_id for message in scope.timeline.messages if message.source_id}
    links = [(conversation.pk, id) for id in sorted({source.pk, *read_from})]
    insert_rows(Conversation.sources.through, ["conversation_id", "source_id"], links)
    return conversation


def _fill_in_session(conversation: Conversation, transcript: Transcript) -> None:
    if transcript.session and not conversation.session:
        conversation.session = stored_session(transcript.session)
        conversation.save(update_fields=["session"])
        _adopt_subagents(conversation)


def _fill_in_folder(
    conversation: Conversation, transcript: Transcript, chosen_project: str
) -> Project | None:
    """Store the working folder if it was unknown. Return the project to move to, if any."""
    if conversation.folder or not (transcript.folder or transcript.remote):
        return None
    conversation.folder = _stored_folder(transcript)
    conversation.save(update_fields=["folder"])
    if chosen_project or conversation.parent_id or conversation.project.name != DEFAULT:
        return None
    return project_for(
        conversation.owner, conversation.folder, transcript.remote, transcript.folder_key
    )


def _adopt_subagents(conversation: Conversation) -> None:
    """Become the parent of this chat's subagents that were imported before it."""
    orphans = _with_same_ids(conversation).filter(parent_session=conversation.session, parent=None)
    orphans = orphans.exclude(pk=conversation.pk)
    if not orphans.exists():
        return
    # A subagent with cuts stays in the project whose graveyard file holds its entries. A shared
    # one stays with the people who were meant to read it.
    orphans.filter(cuts=None, shared_at=None).update(project=conversation.project)
    orphans.update(parent=conversation)


def _with_same_ids(conversation: Conversation) -> QuerySet[Conversation]:
    formats = formats_sharing_ids(conversation.format)
    return Conversation.objects.filter(owner_id=conversation.owner_id, format__in=formats)


def _stored_folder(transcript: Transcript) -> str:
    return without_controls(transcript.folder)[:1000]
