import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
import time_machine
from click.testing import CliRunner

from aim_site.cli import lookup, main
from pipeline.models import Fact, Stage
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.run import run_now
from tests.reading import jsonl
from tests.stories import claude_rows, story

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def dated(steps, session, at, cwd="/srv/shop"):
    rows = claude_rows(story(*steps), session=session, cwd=cwd)
    for number, row in enumerate(rows):
        if "timestamp" in row:
            row["timestamp"] = (at + timedelta(seconds=number)).isoformat()
    return jsonl(*rows)


class Shop:
    """A project in which the owner chats, with callbacks run as if each step had committed."""

    def __init__(self, owner, bring, committing):
        self.owner, self.bring, self.committing = owner, bring, committing
        self.days, self.chats = count(), {}

    def chat(self, *steps, day=None, **options):
        number = next(self.days)
        at = START + timedelta(days=number if day is None else day)
        return self._bring(list(steps), f"chat-{number}", at, options)

    def go_on(self, conversation, *steps):
        earlier, session, at, options = self.chats[conversation.pk]
        return self._bring([*earlier, *steps], session, at, options)

    def _bring(self, steps, session, at, options):
        with self.committing():
            arrival = self.bring(dated(steps, session, at), f"{session}.jsonl", **options)
        self.chats[arrival.conversation.pk] = steps, session, at, options
        return arrival.conversation

    @property
    def waterfall(self):
        return waterfalls(self.owner.pk).get(project__name="shop")

    def run(self, *stages):
        """What each stage consumed and produced."""
        with self.committing():
            tallies = [tally for _, tally in run_now(self.waterfall, stages or Stage)]
        assert not [failure for tally in tallies for failure in tally.failures]
        return [(tally.consumed, tally.produced) for tally in tallies]

    def do(self, action, *arguments):
        with self.committing():
            return action(*arguments)

    @property
    def facts(self):
        return list(self.waterfall.facts.current().values_list("text", flat=True))

    def fact(self, word):
        return Fact.objects.with_sources().get(waterfall=self.waterfall, text__contains=word)

    @property
    def memory(self):
        path = self.waterfall.memory_path
        return path.read_text() if path.exists() else ""


@pytest.fixture
def shop(owner, bring, django_capture_on_commit_callbacks):
    return Shop(owner, bring, lambda: django_capture_on_commit_callbacks(execute=True))


@pytest.fixture
def command(owner, monkeypatch):
    """Run `aim` in this process, with --json."""

    def command(*arguments, status=0):
        done = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return done.stderr if status else [json.loads(line) for line in done.stdout.splitlines()]

    monkeypatch.setattr(lookup, "start_django", lambda *_: None)
    return command


@pytest.fixture
def clock():
    with time_machine.travel(START, tick=False) as traveller:
        yield traveller
