"""Tools that show spans, quarantine them and restore them."""

from pydantic import Field

from aim_site.mcp_server.answers import answer, cite_conversation, cite_entry, label, page
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.tool import Id, Offset, OptionalId, ProjectName, Tool
from conversations.errors import Refusal
from conversations.graveyard import quarantine
from conversations.graveyard.costs import contexts_of
from conversations.graveyard.effects import covering, loss_note
from conversations.models import Conversation, Span
from conversations.models.spans import OLD_WORK, prefetch_real_tokens
from conversations.transcript import Finder, SpanKind

_RECENT_CHATS = 3


class ListSpans(Tool):
    """List the stretches of a conversation that could be quarantined, or are: withdrawn work
    (flip-flop), trial and error before a fix (Eureka), and stale tool output. A loop, a problem
    that is still unsolved, is listed too, but is never quarantined."""

    name = "list_spans"

    conversation: OptionalId = Field(None, description="Omit it for this chat.")
    project: ProjectName = ""
    offset: Offset = 0

    def run(self, caller: Caller) -> str:
        conversation, how = self._choose_conversation(caller)
        entry_of_span = dict(conversation.cuts.filter(restored_at=None).values_list("span", "pk"))
        spans = list(conversation.spans.on_the_page())
        prefetch_real_tokens(spans)
        items = [_describe(span, entry_of_span.get(span.pk)) for span in spans]
        heading = (
            f"Spans of {cite_conversation(conversation)}. Its active context is about"
            f" {contexts_of([conversation])[conversation]:,} tokens."
        )
        shown = page(items, self.offset, "spans") or ["No dead ends were found in it."]
        return answer(f"conversation {conversation.pk}", heading, how, *shown)

    def _choose_conversation(self, caller: Caller) -> tuple[Conversation, str]:
        """Return the conversation to list and, if it was guessed, a note on how."""
        if self.conversation is not None:
            return caller.conversation(self.conversation), ""
        scope = caller.scope(self.project)
        latest = list(scope.conversations.filter(parent_session="")[:_RECENT_CHATS])
        named = None if self.project else caller.this_chat()
        meant = named or next(iter(latest), None)
        if meant is None:
            raise Refusal(f"Nothing has been imported yet in {scope.name}. {scope.wider}")
        # Either may be wrong: people run several agents at once, and a server outlives /clear.
        why = "the one that the client named" if named else f"the latest in {scope.name}"
        lines = [f"That is {why}, as last imported. Check by its title that it is this chat."]
        lines += (f"Also recent: {cite_conversation(other)}." for other in latest if other != meant)
        return meant, "\n".join(lines)


def _describe(span: Span, entry: int | None) -> str:
    state = f"quarantined as entry {entry}" if entry else span.status
    if entry and span.kind not in OLD_WORK:
        state = f"a DEAD END, {state}"
    if span.withdrawn:
        state += ", but the chat went on to contradict it"
    if not span.in_context:
        state += ", already out of context"
    size = f"about {span.saving and span.real_tokens:,} tokens"
    if span.kind == SpanKind.LOOP:
        size = f"about {span.real_tokens:,} tokens spent, UNSOLVED: reincarnate it, do not cut it"
    words = f"{label(span.topic)}: {label(span.reason, 200)}"
    if span.found_by == Finder.JUDGE:
        words = f"The judge's description, unchecked: {words}"
    return (
        f"span {span.pk}: {span.get_kind_display()} ({span.confidence}), {state}."
        f" Messages {span.first_id} to {span.last_id}, {size}; {span.get_found_by_display()}.\n"
        f"{words}"
    )


class Quarantine(Tool):
    """Set a span aside in the graveyard. Nothing is deleted, and restore undoes it. The running
    chat changes only through `aim resume` or live quarantine."""

    name = "quarantine"
    read_only = False

    span: Id = Field(description="From list_spans.")

    def run(self, caller: Caller) -> str:
        span = caller.span(self.span)
        if span.state == Span.State.DISMISSED:
            raise Refusal(f"The person dismissed span {span.pk}. They can reopen it in A.I.M.")
        cut = quarantine.quarantine(span)
        return _confirmation(
            span.conversation,
            f"Span {span.pk} is quarantined as {cite_entry(cut)}",
            loss_note([cut]),
        )


class Restore(Tool):
    """Put a graveyard entry back in its place. The running chat changes only through `aim resume`
    or live quarantine. For a detail from an entry, use search_graveyard instead."""

    name = "restore"
    read_only = False

    entry: Id = Field(description="From search_graveyard or list_spans.")

    def run(self, caller: Caller) -> str:
        cut = caller.entry(self.entry)
        quarantine.restore(cut)
        if again := cut.span.cuts.filter(restored_at=None).first():
            raise Refusal(f"Entry {cut.pk} was restored, but its span is now entry {again.pk}.")
        return _confirmation(
            cut.conversation, f"Restored {cite_entry(cut)}", str(covering([cut]) or "")
        )


def _confirmation(conversation: Conversation, what: str, caveat: str) -> str:
    """Return the answer to a quarantine or a restore."""
    way = f"`aim resume {conversation.pk}`, or through live quarantine where that is on"
    if not conversation.can_resume:
        way = f"`aim reincarnate {conversation.pk}` and starts afresh: this chat cannot be resumed"
    return answer(
        f"conversation {conversation.pk}",
        f"{what}, in {cite_conversation(conversation)}. Its active context is now about"
        f" {contexts_of([conversation])[conversation]:,} tokens.",
        caveat,
        f"This changed A.I.M.'s copy. A running chat changes only when the person runs {way}.",
    )
