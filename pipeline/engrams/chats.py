"""Find the chats in which an error was dealt with, for when no engram is about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from conversations.detect.eurekas.matter import errors_told, is_told, words_of
from conversations.detect.eurekas.stance import Stance
from conversations.detect.eurekas.title import is_telling
from conversations.index.index import the_index
from conversations.index.query import parse
from conversations.index.snippets import Snippet
from conversations.models import Conversation, MessageRow
from conversations.search.for_agents import is_echo
from conversations.search.ranking import ranked
from conversations.search.refill import BEFORE_A_SEARCH, refill
from conversations.storage.messages import load, load_around
from conversations.storage.secrets import filter_of
from conversations.text import one_line, shortened
from conversations.transcript import BlockKind, Message
from pipeline.engrams.clues import Paste, clue_of, words_in
from pipeline.engrams.library import as_prose
from pipeline.engrams.search import excerpt

MOST_CHATS = 3
_MOST_ERRORS = 3
_MOST_READ = 40
_LONGEST_ERROR = 300
_LONGEST_REPLY = 500
# In characters. An error that a prompt goes on from for longer may be just a line of a log.
_PROMPT_END = 2000


@dataclass(frozen=True, slots=True)
class Mention:
    """Where a chat last had the error. Its texts hold none of the chat's secrets."""

    conversation: Conversation
    title: str
    message: Message
    # What the agent said of it. Empty if that is in the graveyard, or did not help.
    reply: str

    @property
    def snippet(self) -> Snippet:
        return excerpt(self.reply, "", _LONGEST_REPLY)

    @property
    def url(self) -> str:
        page = reverse("conversation", args=[self.conversation.pk])
        return f"{page}?at={self.message.id}#m{self.message.id}"

    def as_json(self) -> dict[str, Any]:
        return {
            "conversation": self.conversation.pk,
            "title": self.title,
            "project": self.conversation.project.name,
            "message": self.message.id,
            "line": self.message.line,
            "reply": self.reply,
        }


def chats_with_error(conversations: QuerySet[Conversation], text: str) -> list[Mention]:
    """Return the chats that have the error in this text. Those where it was typed come first."""
    refill(conversations, BEFORE_A_SEARCH)
    errors = _errors(text)
    clues = list(dict.fromkeys(filter(None, map(clue_of, errors))))[-_MOST_ERRORS:]
    scope = MessageRow.objects.filter(conversation__in=conversations, position__isnull=False)
    queries = [parse(" ".join(words_in(clue))) for clue in clues]
    ids = {id for query in queries for id in ranked(the_index(), query, scope, _MOST_READ)}
    rows = list(scope.filter(pk__in=ids).select_related("conversation__project").order_by("id"))
    best: dict[int, tuple[tuple[bool, float, int], MessageRow, Message]] = {}
    for row, message in zip(rows, load(rows), strict=True):
        for is_typed, strength in _matches(message, clues):
            rank = is_typed, strength, row.pk
            if row.conversation_id not in best or rank > best[row.conversation_id][0]:
                best[row.conversation_id] = rank, row, message
    found = sorted(best.values(), key=lambda each: each[0], reverse=True)
    return [_mention(row, message, errors, clues) for _, row, message in found[:MOST_CHATS]]


def _errors(text: str) -> list[str]:
    """Return the text's errors. A short line may be one that does not say so."""
    line = text.strip()
    is_one_line = "\n" not in line and len(line) <= _LONGEST_ERROR
    return errors_told(text) or ([line] if is_one_line else line.splitlines()[-1:])


def _matches(message: Message, clues: Sequence[str]) -> Iterator[tuple[bool, float]]:
    """For each prompt or output with the error, yield whether it was typed and its strength."""
    for block in message.blocks:
        is_output = block.kind is BlockKind.RESULT and not is_echo(block)
        # A file that was read may hold the message that the error is raised with.
        text = block.typed or ("\n".join(errors_told(block.text)) if is_output else "")
        if text and (strength := Paste(text).strength(clues)):
            yield bool(block.typed), strength


def _mention(
    row: MessageRow, message: Message, errors: Sequence[str], clues: Sequence[str]
) -> Mention:
    conversation, position = row.conversation, row.position or 0
    timeline, offset = load_around(conversation, position, position)
    cuts = conversation.cuts.filter(restored_at=None)
    hidden = {block for cut in cuts for block in cut.covered}
    prompt = timeline.prompt_at(position - offset)
    replies = [
        block.text
        for (at, index), block in (timeline.replies(prompt) if prompt >= 0 else ())
        if at > position - offset and (timeline.messages[at].id, index) not in hidden
    ]
    if prompt + 1 < len(timeline.exchanges) and Stance(timeline, prompt + 1).insistence is not None:
        replies = []
    secrets = filter_of(conversation)
    reply = as_prose(secrets.text(_reply_about(replies, message.typed, errors, clues)))
    title = secrets.label(conversation.title)
    return Mention(conversation, title, message, shortened(one_line(reply), _LONGEST_REPLY))


def _reply_about(
    replies: Sequence[str], typed: str, errors: Sequence[str], clues: Sequence[str]
) -> str:
    """Return the reply that is about the error, or "". The others may settle something else."""
    telling = [each for each in replies if is_telling(each)]
    for reply in reversed(telling):
        if any(is_told(error, words_of(reply)) for error in errors[-_MOST_ERRORS:]):
            return reply
    if not telling:
        return ""
    if not typed:  # The agent met it by itself, and its closing words are about its task.
        return telling[0]
    return telling[-1] if Paste(typed[-_PROMPT_END:]).strength(clues) else ""
