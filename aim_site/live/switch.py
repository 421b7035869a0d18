"""Decide whether a running chat should switch to a pruned copy, and write that copy."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from django.contrib.auth.models import User
from django.utils import timezone

from aim_site.live import session_files
from aim_site.live.protocol import Answer, Memo, Question
from conversations.cuts.policy import Reason
from conversations.errors import Refusal, WasDeleted
from conversations.graveyard.effects import restored_note
from conversations.graveyard.lean import PolicyResult, apply_policy
from conversations.graveyard.quarantine import restore_named
from conversations.handoff import resume
from conversations.handoff.superseded import remove_unopened
from conversations.models import Conversation, Copy, Project

# In seconds. The policy must be asked after the cache has expired, and not at that moment.
_MARGIN = 1
_LATER = "This chat catches up when the next turn ends."


def decide(owner: User, question: Question) -> Answer:
    """Answer the plugin's question. A failure leaves the chat as it is, with a notice."""
    if question.missed and question.memo.copy:
        _discard(owner, question.memo.copy)
    try:
        if question.unprune is None:
            return _after_turn(owner, question)
        return _unprune(owner, question, question.unprune)
    except (Refusal, OSError) as error:
        if question.unprune is not None:
            return Answer(_retry_memo(replace(question, unprune=None)), str(error))
        if isinstance(error, WasDeleted) and not question.is_asked_for:
            return Answer()
        return _failed(question, error)


def _after_turn(owner: User, question: Question) -> Answer:
    path = Path(question.transcript)
    if not (
        question.transcript
        and question.last
        and session_files.wait_for_message(path, question.last)
    ):
        return Answer(_retry_memo(question))
    conversation = resume.conversation_of(owner, path)
    if not (question.is_asked_for or conversation.project.cuts_by_itself):
        return Answer()
    if question.is_asked_for:
        # The copy that /unprune asked for should not come with new cuts.
        return _offer(conversation, question)
    is_owed = question.missed or question.memo.is_put_off
    may_switch = is_owed or conversation.project.mode == Project.Mode.LEAN
    # Someone who opens an earlier file of a chat means to see that file.
    if question.is_idle and not (may_switch and resume.has_latest_turn(conversation, path)):
        return Answer(_retry_memo(question))
    return _follow_policy(conversation, question)


def _follow_policy(conversation: Conversation, question: Question) -> Answer:
    """Make the cuts that are due and offer a copy, or say when to ask again."""
    now, memo = timezone.now(), question.memo
    result = apply_policy(conversation, now, is_resumed=True)
    # If a prompt came before the switch, it has paid for a new cache. A switch now would lose that.
    is_waiting = (question.missed and memo.is_for_cold_cache) or (
        memo.is_put_off and memo.transcript == question.transcript
    )
    if is_waiting:
        gauge, entries = conversation.gauge, _entries(conversation)
        if gauge.at and not gauge.is_cold(now.timestamp()) and entries == memo.entries:
            put_off = Memo(question.transcript, entries, is_put_off=True)
            return Answer(put_off, wake_at=gauge.at + gauge.cache.life + _MARGIN)
        question = replace(question, memo=Memo(problem=memo.problem))
    answer = _offer(conversation, question, result)
    is_cold = result.verdict.reason is Reason.EXPIRED or (is_waiting and question.is_idle)
    changes_at = result.verdict.changes_at
    return replace(
        answer,
        memo=replace(answer.memo, is_for_cold_cache=is_cold),
        wake_at=changes_at.timestamp() + _MARGIN if changes_at else None,
    )


def _unprune(owner: User, question: Question, which: str) -> Answer:
    """Restore what /unprune names, and offer a copy that has those turns again."""
    path = Path(question.transcript)
    if not (question.last and path.is_file()):
        raise Refusal("This chat has no saved turns, so there is nothing to restore.")
    is_saved = session_files.wait_for_message(path, question.last)
    conversation = resume.conversation_of(owner, path)
    restored = restored_note(restore_named(conversation, which.strip()))
    if not is_saved:
        return Answer(_retry_memo(question), f"{restored} {_LATER}")
    try:
        offer = _offer(conversation, question)
    except (Refusal, OSError) as error:
        offer = _failed(question, error)
    return replace(offer, notice=f"{restored} {offer.notice}".strip())


def _entries(conversation: Conversation) -> list[int]:
    return list(conversation.cuts.filter(restored_at=None).values_list("id", flat=True))


def _offer(
    conversation: Conversation, question: Question, result: PolicyResult | None = None
) -> Answer:
    """Write a copy for the plugin to open, unless the chat already reflects the graveyard.

    Each change to the graveyard gets at most one copy, so that copies do not multiply.
    """
    path, memo = Path(question.transcript), question.memo
    entries = _entries(conversation)
    is_known = (memo.transcript, memo.entries) == (question.transcript, entries)
    if is_known or not conversation.cuts.exists() or resume.is_current(conversation, path):
        return Answer(Memo(question.transcript, entries))
    started = timezone.now()
    copy = resume.write_copy(conversation)
    if Path(copy.path).parent != path.parent:
        raise Refusal(f"Claude Code would not find the copy at {copy.path}.")
    new_copy_id = copy.pk if copy.created_at >= started else None
    memo = Memo(copy.path, entries, copy=new_copy_id, asked_in=question.asked_in)
    why = f" {result.note}" if result and result.cuts else ""
    return Answer(memo, session=copy.session, opened=_summary(conversation) + why)


def _summary(conversation: Conversation) -> str:
    """Return the notice to show once the copy is open."""
    cuts = conversation.cuts.filter(restored_at=None)
    latest = cuts.select_related("span").first()
    if latest is None:
        return "Every turn is back in this chat."
    others = cuts.count() - 1
    more = f" and {others} more" if others else ""
    return f"Quarantined: {latest.span.topic}{more}. /unprune brings the latest back."


def _failed(question: Question, error: Exception) -> Answer:
    """Report a failure. The switch is retried after each turn, but a problem is shown only once."""
    problem = f"This chat stays as it is. {error}"
    memo = replace(_retry_memo(question), problem=problem)
    return Answer(memo, "" if problem == question.memo.problem else problem)


def _retry_memo(question: Question) -> Memo:
    """Return a memo that makes the next turn try again."""
    return Memo(asked_in=question.asked_in, problem=question.memo.problem)


def _discard(owner: User, copy_id: int) -> None:
    """Delete a copy that was never opened, as it would clutter the client's list of chats."""
    if copy := Copy.objects.filter(conversation__owner=owner, pk=copy_id).first():
        with suppress(OSError):
            remove_unopened(copy)
