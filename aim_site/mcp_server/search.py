"""Tools that search: the history, and the graveyard."""

from pydantic import Field

from aim_site.mcp_server.answers import (
    answer,
    cite_conversation,
    cite_message,
    label_entry,
    page,
    speaker_line,
)
from aim_site.mcp_server.caller import Caller, Reach
from aim_site.mcp_server.shared import (
    closest_first,
    interleave,
    latest_shared_entries,
    shared_graveyard,
    shared_history,
)
from aim_site.mcp_server.tool import Offset, OptionalId, ProjectName, Tool
from conversations.graveyard.entries import opening_of
from conversations.models import Cut, MessageRow
from conversations.search.for_agents import Excerpt, entries_in, recall, recall_entries
from conversations.search.refill import BEFORE_A_SEARCH, refill

_ENTRIES_PER_PAGE = 6
_EXCERPTS_PER_ENTRY = 5
_READ_MORE_HINT = "read_message shows any of these messages in full, with those around it."


class SearchHistory(Tool):
    """Search the person's chats with coding agents, and those that teammates shared, best match
    first. Use it to learn what was decided, or how an error was solved before. Quarantined dead
    ends are left out."""

    name = "search_history"

    query: str = Field(
        min_length=1,
        max_length=4000,
        description='Keywords, an error message or a plain question. "Quotes" require a phrase.',
    )
    project: ProjectName = ""
    conversation: OptionalId = Field(None, description="Search only this conversation.")
    limit: int = Field(8, ge=1, le=20)
    offset: Offset = Field(0, le=1000)

    def run(self, caller: Caller) -> str:
        scope = caller.scope(self.project, self.conversation)
        # Fetch one extra, to learn whether there is another page.
        wanted = self.offset + self.limit + 1
        gap = _finish_index(scope)
        hits = recall(scope.conversations, self.query, wanted)
        shared = shared_history(scope, self.query, wanted)
        source = f"history of {scope.name}"
        if not (hits or shared):
            hint = "What was quarantined is found by search_graveyard."
            return answer(source, f"Nothing in {scope.name} matches. {hint} {scope.wider}", gap)
        rows = MessageRow.objects.select_related("conversation__project").in_bulk(
            [hit.message.id for hit in hits]
        )
        items = [
            (
                hit.closeness,
                f"In {cite_conversation(rows[hit.message.id].conversation)}:\n{_line(hit)}",
            )
            for hit in hits
        ]
        shown = page(interleave(items, shared), self.offset, "matches", self.limit)
        return answer(source, *shown, f"{_READ_MORE_HINT} {scope.wider}", gap)


class SearchGraveyard(Tool):
    """Look inside the turns that were quarantined from a chat, without restoring them. Use it when
    a SYSTEM NOTE says that turns were quarantined and you need a detail from them, as in "what
    was the hex code we tried?". A DEAD END is withdrawn work or failed attempts."""

    name = "search_graveyard"

    question: str = Field(
        "", max_length=4000, description="A plain question or keywords. Omit it to list entries."
    )
    project: ProjectName = ""
    conversation: OptionalId = Field(None, description="Look only in this conversation.")
    offset: Offset = 0

    def run(self, caller: Caller) -> str:
        scope = caller.scope(self.project, self.conversation)
        source = f"graveyard of {scope.name}"
        if not any(entries_in(each).exists() for each in (scope.conversations, scope.shared)):
            return answer(source, f"Nothing is quarantined in {scope.name}. {scope.wider}")
        chat = caller.this_chat()
        gap = _finish_index(scope)
        found = recall_entries(scope.conversations, self.question)
        shared = shared_graveyard(scope, self.question)
        if found or shared:
            # Put the calling chat's entries first. The sort is stable, so the ranking stays.
            cuts = sorted(found, key=lambda cut: cut.conversation != chat)
            own = [(found[cut][0].closeness, _describe_match(cut, found[cut])) for cut in cuts]
            items = closest_first(own + shared)
            lead = "These entries match. They stay quarantined."
        else:
            most = self.offset + _ENTRIES_PER_PAGE + 1
            items = [*self._latest(scope), *latest_shared_entries(scope, most)]
            missed = "No entry has those words. " if self.question.strip() else ""
            lead = f"{missed}These are the latest entries, by how each begins."
        shown = page(items, self.offset, "entries", _ENTRIES_PER_PAGE)
        return answer(source, lead, *shown, f"{_READ_MORE_HINT} {scope.wider}", gap)

    def _latest(self, scope: Reach) -> list[str]:
        """Describe the caller's latest entries, each by its first lines."""
        cuts = entries_in(scope.conversations)[: self.offset + _ENTRIES_PER_PAGE + 1]
        return [
            "\n".join(
                [
                    f"{_heading(entry.cut)}, from message {entry.cut.message_ids[0]} on:",
                    *(speaker_line(quote.speaker, quote.snippet) for quote in entry.quotes),
                ]
            )
            for entry in opening_of(cuts)
        ]


def _finish_index(scope: Reach) -> str:
    """Go on rebuilding the index after an upgrade, and return a warning if it is not done."""
    if left := refill(scope.conversations, BEFORE_A_SEARCH):
        return f"The index is being rebuilt, and lacks {left} older conversations. Ask again soon."
    return ""


def _describe_match(cut: Cut, excerpts: list[Excerpt]) -> str:
    """Describe an entry by its best excerpts, in the order of the conversation."""
    order = {id: place for place, id in enumerate(cut.message_ids)}
    best = sorted(excerpts[:_EXCERPTS_PER_ENTRY], key=lambda each: order[each.message.id or 0])
    lines = [f"{_heading(cut)}:", *map(_line, best)]
    if others := excerpts[_EXCERPTS_PER_ENTRY:]:
        ids = ", ".join(str(each.message.id) for each in others[:10])
        lines.append(f"Left out: {len(others)} more matching, such as message {ids}.")
    return "\n".join(lines)


def _heading(cut: Cut) -> str:
    return f"{label_entry(cut)}, in {cite_conversation(cut.conversation)}"


def _line(excerpt: Excerpt) -> str:
    return f"[{cite_message(excerpt.message)}] {speaker_line(excerpt.speaker, excerpt.snippet)}"
