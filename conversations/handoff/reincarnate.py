"""Reincarnate: hand a conversation over to a fresh chat. No model is called."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conversations.export.render import as_markdown
from conversations.graveyard.quarantine import changing
from conversations.handoff.pulse import LIMIT, ROOM_FOR_EDITS
from conversations.handoff.pulse.compose import compose_pulse
from conversations.handoff.pulse.edits import (
    body_of,
    edited_headings,
    framed,
    with_edits,
    without_secrets_in_pulse,
    without_section,
)
from conversations.handoff.pulse_sources import chat_of
from conversations.models import Conversation, Pulse, Workspace
from conversations.redaction.secret_filter import SecretFilter
from conversations.signals import pulse_written
from conversations.storage.messages import load_all
from conversations.storage.secrets import deriving
from conversations.timeline import Timeline
from conversations.transcript import Message, Passage
from conversations.workspaces.files import (
    FLIGHT_RECORDER,
    PULSE,
    replace_file,
    safe_folder,
    workspace_of,
)
from conversations.workspaces.leftovers import conversation_in
from conversations.workspaces.placement import prepared_folder


@dataclass(frozen=True, slots=True)
class Handoff:
    pulse: Path
    flight_recorder: Path
    # The headings under which the person's edits were kept.
    edited: tuple[str, ...] = ()

    @property
    def notice(self) -> str:
        """Return a sentence that says which edits were kept, or ""."""
        kept = f"Your edits were kept, so these parts were not renewed: {', '.join(self.edited)}."
        return kept if self.edited else ""


def handoff_files(conversation: Conversation) -> Handoff:
    """Return where the conversation's pulse and flight recorder are written."""
    return _files_in(safe_folder(workspace_of(conversation)))


def reincarnate(
    conversation: Conversation,
    intent: str | None = None,
    ticks: Mapping[str, bool] | None = None,
    edit: tuple[str, str] | None = None,
    discard_edits: bool = False,
) -> Handoff:
    """Write the conversation's pulse and flight recorder, without secrets.

    The last pulse's intent, ticks and edits are kept unless new ones are given. `ticks` says by
    span id whether to quote a Eureka. `edit` is a pulse's body before and after a person edited it.
    """
    files = _files_in(prepared_folder(workspace_of(conversation)))
    last = _last_pulse(conversation)
    intent = last.intent if intent is None else _storable(intent)
    ticks = {**last.ticks, **(ticks or {})}
    shown, typed = map(_storable, edit or ("", ""))
    # The next chat overwrites the file, and people run several at a time, so name a fallback.
    recorder = (
        f"{files.flight_recorder} (if that is no longer of conversation {conversation.pk},"
        f" run `aim export {conversation.pk} --as markdown`)"
    )
    with deriving(conversation) as secrets:
        if shown != typed:
            secrets = secrets.with_those_in(typed)
            typed = secrets.text(typed)
        secrets = secrets.with_those_in(intent)
        messages = secrets.messages(load_all(conversation))
        intent = secrets.text(intent)
        chat = chat_of(conversation, Timeline(messages), ticks, secrets)
        room = LIMIT - len(framed("", recorder))
        fresh = _storable(compose_pulse(chat, intent, room - ROOM_FOR_EDITS))
        # The pulse points at the flight recorder, so that is written first.
        replace_file(files.flight_recorder, [_trace(conversation, messages, secrets)])
        with changing(conversation):
            # Read it again, as another request may have saved an edit meanwhile.
            pulse = _last_pulse(conversation)
            body = fresh if discard_edits else _edited(pulse, shown, typed, intent, fresh)
            if len(body) > room:  # The person's additions come first.
                fresh = _storable(compose_pulse(chat, intent, room - (len(body) - len(fresh))))
                body = _edited(pulse, shown, typed, intent, fresh)
            pulse.intent, pulse.ticks, pulse.text = intent, ticks, framed(body, recorder)
            pulse.unedited = "" if body == fresh else fresh
            pulse.save()
            replace_file(files.pulse, [pulse.text.encode()])
        pulse_written.send(Pulse, pulse=pulse, path=files.pulse)
    return replace(files, edited=tuple(edits_in_pulse(pulse)))


def edits_in_pulse(pulse: Pulse) -> list[str]:
    """Return the headings under which the person has edited a pulse."""
    return edited_headings(pulse.unedited, body_of(pulse.text)) if pulse.unedited else []


def _last_pulse(conversation: Conversation) -> Pulse:
    stored = Pulse.objects.filter(conversation=conversation).first()
    return stored or Pulse(conversation=conversation)


def _storable(text: str) -> str:
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return text.encode(errors="replace").decode().strip()


def _edited(last: Pulse, shown: str, typed: str, intent: str, fresh: str) -> str:
    """Return the fresh body with the last pulse's edits, and those that made `shown` `typed`."""
    before = last.unedited or body_of(last.text)
    edited = with_edits(shown, typed, body_of(last.text))
    if intent != last.intent:  # A new intent replaces an edited one too.
        before, edited = (without_section(each, "## Intent") for each in (before, edited))
    return with_edits(before, edited, fresh)


def save_flight_recorder(conversation: Conversation) -> None:
    path = prepared_folder(workspace_of(conversation)) / FLIGHT_RECORDER
    with deriving(conversation) as secrets:
        replace_file(path, [flight_recorder(conversation, secrets)])


def flight_recorder(conversation: Conversation, secrets: SecretFilter) -> bytes:
    """Return the whole trace: quarantined turns, thinking, and what a compaction dropped."""
    return _trace(conversation, secrets.messages(load_all(conversation)), secrets)


def clean_handoff(conversation: Conversation, secrets: SecretFilter, **_: Any) -> None:
    """Remove newly found secrets from the pulse and flight recorder, in every workspace."""
    pulses = Pulse.objects.filter(conversation=conversation)
    for pulse in pulses:
        text = without_secrets_in_pulse(pulse.text, secrets.excerpt)
        intent, unedited = secrets.text(pulse.intent), secrets.excerpt(pulse.unedited)
        pulses.filter(text=pulse.text).update(text=text, intent=intent, unedited=unedited)
    workspaces = Workspace.objects.filter(owner=conversation.owner_id).select_related("project")
    for root in {root for each in workspaces for root in (each.folder, each.own_folder)}:
        if conversation_in(root, PULSE) == conversation.pk:
            text = (root / PULSE).read_bytes().decode(errors="replace")
            replace_file(root / PULSE, [without_secrets_in_pulse(text, secrets.excerpt).encode()])
        if conversation_in(root, FLIGHT_RECORDER) == conversation.pk:
            replace_file(root / FLIGHT_RECORDER, [flight_recorder(conversation, secrets)])


def _files_in(root: Path) -> Handoff:
    return Handoff(root / PULSE, root / FLIGHT_RECORDER)


def _trace(conversation: Conversation, filtered: list[Message], secrets: SecretFilter) -> bytes:
    passages = [Passage(message) for message in filtered]
    title = secrets.label(conversation.title)
    heading = f"Flight recorder of conversation {conversation.pk}: {title}"
    return as_markdown(heading, passages, thinking=True).encode()
