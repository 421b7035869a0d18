"""Import a chat that a hook reported, and leave notices for the person where action pays off."""

from pathlib import Path
from typing import Any

from django.utils import timezone

from aim_site.accounts.owner import the_owner
from aim_site.home import aim_home
from aim_site.hooks import mailbox
from aim_site.hooks.answer import eureka_notice, reincarnate_command
from conversations.cuts.policy import is_soon_repaid
from conversations.graveyard.costs import costs_in
from conversations.graveyard.lean import apply_policy
from conversations.handoff import reincarnate, resume
from conversations.handoff.superseded import remove_superseded
from conversations.models import Conversation, Project, Span
from conversations.storage.messages import prompt_rows
from conversations.transcript import Confidence, SpanKind
from conversations.workspaces.files import workspace_of
from conversations.workspaces.placement import settle
from pipeline.engrams import forge

# Suggestions that are not sure are mentioned from this size on, and again each time it doubles.
_MIN_TOKENS_TO_MENTION = 10_000
# The judge reads a chat when it is quiet, so a loop that goes on has some prompts after its end.
_MOST_PROMPTS_SINCE_LOOP = 3


def follow_up(job: dict[str, Any]) -> None:
    """Do a hook's job: import the chat, write its files, and leave notices for the next turn."""
    path, client = job["path"], job["client"]
    conversation = resume.conversation_of(the_owner(), Path(path))
    # In Claude Code the plugin asks the policy, and without the plugin no cut would take effect.
    if job["kind"] == "stop" and client != "claude" and conversation.can_resume:
        apply_policy(conversation, timezone.now())
    if job.get("copy"):
        resume.write_copy(conversation, job["copy"])
    settle(workspace_of(conversation))
    # Keyed by conversation and not by path, as a conversation can continue in several files.
    record = mailbox.box("told", aim_home(), str(conversation.pk))
    told = mailbox.read(record)
    # Only the transcript shows whether Gemini CLI went through with a compression.
    compacted = client == "gemini" and conversation.context_start > told.get("context_start", 0)
    if job["kind"] == "compaction" or compacted:
        reincarnate.save_flight_recorder(conversation)
    told["context_start"] = conversation.context_start
    if job["kind"] == "stop" and conversation.project.mode != Project.Mode.OFF:
        _advise(conversation, job, told)
    mailbox.post(record, told)
    # Make the engrams now: there may be no worker, and the prompt hook recalls only stored ones.
    forge.catch_up(conversation.owner)
    remove_superseded()


def notify_once(path: str, text: str) -> None:
    """Leave a notice of a problem for this transcript, unless it is the same as the last one."""
    told = mailbox.read(mailbox.box("told", path))
    if told.get("problem") != text:
        mailbox.post(mailbox.box("notices", path, "problem"), {"text": text})
        mailbox.post(mailbox.box("told", path), told | {"problem": text})


def switch_advice(copy: resume.Resumed) -> str:
    """Return the words that tell the person how to open the copy."""
    in_place = f"type {copy.switch}, or " if copy.switch else ""
    return f"{in_place}leave this chat and run: {copy.command}"


def _advise(conversation: Conversation, job: dict[str, Any], told: dict[str, Any]) -> None:
    """Leave any new notices. `told` records what this chat was told, and is updated in place."""
    notices = {
        "eureka": {"text": _reincarnation_notice(conversation, job, told)},
        "loop": {"text": _loop_notice(conversation, job, told)},
    }
    if conversation.can_resume:
        notices["suggestions"] = {"text": _suggestions_notice(conversation, told)}
        notices["cuts"] = _cuts_notice(conversation, job, told)
    for subject, notice in notices.items():
        if notice.get("text"):
            mailbox.post(mailbox.box("notices", job["path"], subject), notice)


def _reincarnation_notice(
    conversation: Conversation, job: dict[str, Any], told: dict[str, Any]
) -> str:
    """Return a notice that suggests reincarnating, if the chat has a new Eureka."""
    eurekas = conversation.spans.standing().filter(kind=SpanKind.EUREKA).count()
    is_new = eurekas > told.get("eurekas", 0)
    told["eurekas"] = eurekas
    # If the reply ended in the Eureka tag, the hook has already shown this notice.
    if not (is_new and conversation.ready_to_reincarnate) or job["eureka"]:
        return ""
    return eureka_notice(job["client"])


def _loop_notice(conversation: Conversation, job: dict[str, Any], told: dict[str, Any]) -> str:
    """Return a notice of a loop that is going on, unless the chat was told of it.

    It leaves out the loop's topic and reason, which are a judge's own words.
    """
    spans = conversation.spans.filter(withdrawn=False).exclude(state=Span.State.DISMISSED)
    problems = spans.filter(kind__in=[SpanKind.LOOP, SpanKind.EUREKA]).on_the_page()
    loop = problems.order_by("last__position", "-kind").last()
    if loop is None or loop.kind != SpanKind.LOOP or not loop.in_context:
        return ""
    first, last = loop.positions
    if prompt_rows(conversation).filter(position__gt=last).count() > _MOST_PROMPTS_SINCE_LOOP:
        return ""
    # A loop that grows is stored anew, so it is known by the stretch that it overlaps.
    is_new = first > told.get("loop_end", -1)
    told["loop_end"] = last
    if not is_new:
        return ""
    return (
        f"this chat has spent about {loop.real_tokens:,} tokens on one problem that is still"
        f" unsolved. {reincarnate_command(job['client'])} hands it to a fresh chat, for another"
        " approach."
    )


def _suggestions_notice(conversation: Conversation, told: dict[str, Any]) -> str:
    """Return a notice of suggested cuts, if there is a new sure one or they have come to pay."""
    sure = conversation.spans.open().filter(confidence=Confidence.SURE, kind=SpanKind.FLIPFLOP)
    # The person has just decided against one that they restored.
    newest = max(sure.filter(cuts=None).values_list("id", flat=True), default=0)
    tokens = conversation.rough_to_win
    has_doubled = tokens >= max(_MIN_TOKENS_TO_MENTION, 2 * told.get("tokens", 0))
    if not (tokens and (has_doubled or newest > told.get("span", 0))):
        return ""
    id, costs = conversation.pk, costs_in([conversation.pk])
    # In lean mode, the policy cuts old output when it pays.
    is_asked = conversation.project.mode != Project.Mode.LEAN
    if has_doubled and is_asked and is_soon_repaid(costs.of(*conversation.spans.open())):
        told.update(span=newest, tokens=tokens)
        command = f"aim prune {id} --all"
    elif newest > told.get("span", 0) and (tokens := costs.of(*sure).saves) > 0:
        told.update(span=newest)
        command = f"aim prune {id}"
    else:
        return ""
    return (
        f"about {tokens:,} tokens of this chat could be set aside. Review them in the dashboard,"
        f" or run `{command}`; then `aim resume {id}`."
    )


def _cuts_notice(
    conversation: Conversation, job: dict[str, Any], told: dict[str, Any]
) -> dict[str, str]:
    """In auto and lean mode, return a notice of new cuts, with the id of the copy to write."""
    cuts = list(conversation.cuts.filter(restored_at=None).values_list("id", flat=True))
    is_new = cuts != told.get("cuts", [])
    told["cuts"] = cuts
    # In Claude Code the plugin switches by itself.
    if job["client"] == "claude" or not conversation.project.cuts_by_itself:
        return {}
    # A copy that this job wrote has these cuts, and the person has just been told of it.
    if job.get("copy") or not (cuts and is_new):
        return {}
    saved = conversation.gauge.real(conversation.tokens - conversation.active_tokens)
    if saved <= 0 or resume.is_current(conversation, job["path"]):
        return {}
    # The person reads this after the next turn, which a copy written now would lack. So only
    # reserve its session id; the next job writes it.
    copy = resume.promise_copy(conversation)
    text = f"about {saved:,} tokens are set aside. To go on without them, {switch_advice(copy)}"
    return {"text": text, "copy": copy.session_id}
