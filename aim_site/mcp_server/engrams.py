"""Tools for the team's engrams."""

from collections.abc import Iterator

from django.db.models import Q
from pydantic import Field

from aim_site.mcp_server.answers import ROOM, answer, cite_message, label, page
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.tool import Id, Offset, ProjectName, Tool
from conversations.errors import Refusal
from pipeline.engrams import briefs, forge, search
from pipeline.engrams.chats import chats_with_error
from pipeline.engrams.content import LONGEST_TEXT, EngramKind
from pipeline.engrams.models import Engram, EngramQuerySet

_LONGEST_BRIEF = 2400
_MAX_OFFSET = 100


class SearchEngrams(Tool):
    """Find how the person or their team solved a problem before, and facts about the project. Call
    it before debugging, with the error as it was printed: paths, line numbers and ids may differ.
    If no engram matches, it names the person's chats that had the error."""

    name = "search_engrams"

    query: str = Field(
        min_length=1,
        max_length=LONGEST_TEXT,
        description="An error message or stack trace, or a few keywords.",
    )
    project: ProjectName = Field(
        "", description="Only this project. Default: fixes from all, and facts of the one at hand."
    )
    limit: int = Field(3, ge=1, le=10)
    offset: Offset = Field(0, le=_MAX_OFFSET)

    def run(self, caller: Caller) -> str:
        engrams = _for_agents(caller)
        if project := caller.project(self.project.strip()):
            # Unless a project is named, other projects give everything but their facts.
            elsewhere = Q(pk=None) if self.project.strip() else ~Q(kind=EngramKind.FACT)
            engrams = engrams.filter(Q(project=project) | elsewhere)
        # Fetch one extra, to learn whether there is another page.
        ids = search.search(engrams, self.query)[: self.offset + self.limit + 1]
        if not ids:
            return answer("engrams", *self._chats(caller))
        items = [briefs.brief(each, self.query, _LONGEST_BRIEF) for each in search.in_order(ids)]
        return answer("engrams", *page(items, self.offset, "engrams", self.limit))

    def _chats(self, caller: Caller) -> Iterator[str]:
        """Yield what to say when no engram matches."""
        own = caller.scope(self.project).conversations
        # The chat that asks has the error too, and no answer to it.
        if this_chat := caller.this_chat():
            own = own.exclude(pk=this_chat.pk)
        mentions = chats_with_error(own, self.query)
        if not mentions:
            yield "No engram matches. search_history looks in whole chats."
            return
        yield (
            "No engram matches, but earlier chats had this error. What was tried there may not"
            " have worked: read_message shows how each went on."
        )
        for each in mentions:
            where = f"Conversation {each.conversation.pk} “{label(each.title)}”"
            ending = f"\nThe agent answered: {each.reply}" if each.reply else ""
            yield f"{where}, {cite_message(each.message)}.{ending}"


class ReadEngram(Tool):
    """Read the whole of an engram that was shown shortened."""

    name = "read_engram"

    engram: Id
    offset: Offset = 0

    def run(self, caller: Caller) -> str:
        found = _for_agents(caller).filter(pk=self.engram).first()
        if found is None:
            raise Refusal(f"There is no engram {self.engram}. search_engrams gives the ids.")
        text = briefs.whole_text(found)
        end = self.offset + ROOM
        more = ""
        if end < len(text):
            more = f"The rest was left out. Call again with offset={end} for it."
        return answer(f"engram {found.pk}", briefs.heading(found), text[self.offset : end], more)


def _for_agents(caller: Caller) -> EngramQuerySet:
    forge.catch_up(caller.user)
    return Engram.objects.for_agents(caller.user)
