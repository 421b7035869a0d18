"""Import the demo. Its dated chats are written as it is loaded, so that they end just now."""

import tomllib
from contextlib import nullcontext
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from django.contrib.auth.models import User
from django.utils import timezone

from conversations.demo_loader.logs import FOLDER, ClaudeCodeLog, CodexLog, Log
from conversations.formats.files import File
from conversations.graveyard.lean import fold
from conversations.graveyard.quarantine import changing
from conversations.graveyard.totals import count_cuts
from conversations.handoff.resume import content_of_copy, offer_copy
from conversations.importer.demo import PROJECT, import_demo_files
from conversations.importer.import_file import import_file
from conversations.models import Conversation, Project
from conversations.signals import demo_loaded
from conversations.storage.messages import live_rows, prompt_rows
from conversations.transcript import Confidence, Finder, SpanKind

_SCRIPTS = Path(__file__).with_name("scripts.toml")
_LOGS = {"Claude Code": ClaudeCodeLog, "Codex": CodexLog}


def load_demo(owner: User) -> list[Conversation]:
    """Import the conversations written for the demo. Loading it again adds nothing."""
    conversations = import_demo_files(owner)
    for script in tomllib.loads(_SCRIPTS.read_text(encoding="utf-8"))["chat"]:
        session = str(uuid5(NAMESPACE_URL, f"aim-demo/{script['turn'][0]['prompt']}"))
        if not Conversation.objects.filter(owner=owner, session=session).exists():
            conversations.append(_act_out(owner, script, session))
    demo_loaded.send(Conversation, owner=owner, project=conversations[0].project)
    return conversations


def demo_project(owner: User) -> Project | None:
    """Return the project that the person's demo was loaded into, if it is still there."""
    chats = Conversation.objects.filter(owner=owner, folder=FOLDER)
    return Project.objects.filter(name=PROJECT, pk__in=chats.values("project")).first()


def _act_out(owner: User, script: dict[str, Any], session: str) -> Conversation:
    """Import one scripted chat. Where it is folded, it goes on in a real pruned copy."""
    began = timezone.now() - timedelta(hours=script["hours_ago"])
    log = _LOGS[script["client"]](session, script["model"], began)
    for turn in script["turn"]:
        if turn.get("folded_first") and isinstance(log, ClaudeCodeLog):
            conversation = _import(owner, log)
            fold(conversation)
            copy = offer_copy(conversation)
            log.switch_to(copy.session, content_of_copy(copy))
        log.add_turn(turn)
    conversation = _import(owner, log)
    if loop := script.get("loop"):
        _mark_loop(conversation, loop["from_turn"], loop["topic"])
    return conversation


def _import(owner: User, log: Log) -> Conversation:
    name = f"{log.session}.jsonl"
    file = File(name, name, lambda: nullcontext(BytesIO(log.content)))
    return import_file(owner, file, project=PROJECT)[0].conversation


def _mark_loop(conversation: Conversation, turn: int, topic: str) -> None:
    """Mark the chat from this turn on as a loop, since the demo has no judge to find it."""
    first = prompt_rows(conversation)[turn - 1]
    rows = list(live_rows(conversation).filter(position__gte=first.position))
    with changing(conversation):
        conversation.spans.create(
            kind=SpanKind.LOOP,
            confidence=Confidence.LIKELY,
            found_by=Finder.PERSON,
            adjusted=True,
            topic=topic,
            reason="Marked for the demo. In your own chats, a judge finds loops",
            first=first,
            last=rows[-1],
            tokens=sum(row.tokens for row in rows),
        )
        count_cuts(conversation)
