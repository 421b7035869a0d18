"""The person and chat that call a tool.

Tools fetch every object through `Caller`, which finds only that person's own. Conversations that
teammates shared are kept apart, as they may only be given out redacted.
"""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.errors import Refusal
from conversations.models import Conversation, Cut, MessageRow, Project, Span
from conversations.projects.members import accepted_projects
from conversations.projects.projects import known_projects, project_at
from conversations.sharing.read import is_readable
from conversations.sharing.share import shared_with

EVERY_PROJECT = "*"
_MAX_NAMES_LISTED = 30


@dataclass(frozen=True, slots=True)
class Reach:
    """The conversations that a tool looks in: the caller's own, and those shared with them."""

    conversations: QuerySet[Conversation]
    shared: QuerySet[Conversation]
    name: str
    # A sentence that tells the agent how to widen the scope, if it can.
    wider: str = ""


@dataclass(frozen=True, slots=True)
class Caller:
    user: User
    # The client's working folder, if it is on this machine.
    folder: str = ""
    # The client's id for the chat that calls, if the client gives one.
    session: str = ""

    @property
    def conversations(self) -> QuerySet[Conversation]:
        return Conversation.objects.filter(owner=self.user).select_related("project")

    @property
    def shared(self) -> QuerySet[Conversation]:
        return shared_with(self.user).filter(project__in=accepted_projects(self.user))

    def this_chat(self) -> Conversation | None:
        """Return the conversation of the calling chat, if it is known."""
        if not self.session:
            return None
        named = self.conversations.filter(session=self.session)
        return named.first() or self.conversations.filter(copies__session=self.session).first()

    def scope(self, project: str = "", conversation: int | None = None) -> Reach:
        """Return the scope for a tool's `project` and `conversation` arguments."""
        if conversation is not None:
            shared = self.shared.filter(pk=conversation)
            if not shared.exists():
                self.conversation(conversation)  # refuses an id that is not the caller's
            one = self.conversations.filter(pk=conversation)
            wider = "Omit conversation to look further."
            return Reach(one, shared, f"conversation {conversation}", wider)
        found = self.project(project)
        if found is None:
            return Reach(self.conversations, self.shared, "any project")
        wider = f'Pass project="{EVERY_PROJECT}" to look in all projects.'
        own = self.conversations.filter(project=found)
        shared = self.shared.filter(project=found)
        return Reach(own, shared, f"project {found}", wider)

    def conversation(self, id: int) -> Conversation:
        if found := self.conversations.filter(pk=id).first():
            return found
        if self.shared.filter(pk=id).exists():
            raise Refusal(f"Conversation {id} is a teammate's. It can only be searched and read.")
        raise Refusal(f"There is no conversation {id}. search_history gives the ids.")

    def message(self, id: int) -> MessageRow:
        if found := MessageRow.objects.filter(conversation__owner=self.user, pk=id).first():
            return found
        raise Refusal(f"There is no message {id}. search_history gives the ids.")

    def shared_message(self, id: int) -> MessageRow | None:
        found = MessageRow.objects.filter(conversation__in=self.shared, pk=id).first()
        return found if found and is_readable(found) else None

    def span(self, id: int) -> Span:
        if found := Span.objects.filter(conversation__owner=self.user, pk=id).first():
            return found
        raise Refusal(f"There is no span {id}. list_spans gives the ids.")

    def entry(self, id: int) -> Cut:
        if found := Cut.objects.filter(conversation__owner=self.user, pk=id).first():
            return found
        raise Refusal(f"There is no entry {id}. search_graveyard gives the ids.")

    def project(self, name: str) -> Project | None:
        """Return the named project, or by default the current one. None means all projects."""
        name = name.strip()
        if name == EVERY_PROJECT:
            return None
        if not name:
            chat = self.this_chat()
            return chat.project if chat else project_at(self.user, self.folder)
        projects = known_projects(self.user)
        if found := projects.filter(name=name).first():
            return found
        known = ", ".join([*(each.name for each in projects[:_MAX_NAMES_LISTED]), EVERY_PROJECT])
        raise Refusal(f"There is no project called {name}. Choose from: {known}.")
