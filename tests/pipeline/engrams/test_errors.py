"""Pasting an error finds its engram, or else the chat that had it."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.protocol import call_tool
from conversations.graveyard.quarantine import quarantine_range
from conversations.index.index import the_index
from conversations.models import Conversation
from pipeline.engrams import search
from pipeline.engrams.models import Engram
from tests.stories import Exchange, claude_code, shell

KEY = "ghp_" + "a1B2c3D4e5F6" * 3
ERROR = "OperationalError: the basket table is locked by another worker"
FRAMES = "".join(f'  File "/srv/app/step{n}.py", line {n}, in run\n    go()\n' for n in range(900))
REPLY = f"The importer held a transaction open, with token {KEY}."


def found(text):
    return search.search(Engram.objects.all(), text)


def asked(user, query=ERROR, session="", **arguments):
    return call_tool(Caller(user, "", session), "search_engrams", {"query": query, **arguments})


@pytest.mark.parametrize(
    ("error", "values"),
    [
        ("AuthError: token {} was revoked", [KEY, "xoxb-abc-def-ghi", "[secret]"]),
        ("LookupError: no account for '{}'", ["ann.lee@corp.io", "bo@mail.shop.net"]),
        ("SMTPError: recipient {} refused by the relay host", ["ann.lee@mail.corp.io", "[e-mail]"]),
    ],
)
def test_a_redacted_value_may_be_anything(write, error, values):
    engram = write(error=error.format(values[0]), share="project")
    assert values[0] not in engram.text
    assert [found(error.format(value)) for value in values] == [[engram.pk]] * len(values)
    assert not found("AuthError: token abc was not given") and not found("secret")


def test_what_was_indexed_with_its_redaction_is_indexed_again(write):
    engram = write(error="AuthError: token [secret] was revoked")
    Engram.objects.update(clues="token secret was revoked")
    import_module("pipeline.engrams.migrations.0009_index_without_redactions").index_again(
        apps, None
    )
    assert found(f"AuthError: token {KEY} was revoked") == [engram.pk]


def test_a_long_traceback_finds_it_by_every_way(write, owner, client):
    write(error=ERROR, title="Lock held")
    client.force_login(owner)
    assert "Lock held" in client.get("/engrams/", {"q": FRAMES + ERROR}).text
    assert "Lock held" in asked(owner, FRAMES + ERROR)


@pytest.fixture
def chat(bring):
    failing = shell("make import", f"Traceback\n{ERROR}", True)
    steps = [Exchange("Run the nightly import", REPLY, [failing])]
    return bring(claude_code(steps, session="night"), project="shop").conversation


def test_without_an_engram_the_persons_own_chat_is_offered(chat, owner, editor, client):
    for user in (owner, editor):
        client.force_login(user)
        for answer in (client.get("/engrams/", {"q": ERROR}).text, asked(user)):
            assert ("held a transaction open" in answer) == (user == owner) and KEY not in answer
    assert "nightly" not in asked(owner, "OperationalError: the basket table does not exist")


def test_an_agent_gets_no_other_project_no_dead_end_and_not_its_own_chat(chat, owner, bring):
    bring(claude_code([Exchange("Hello")], session="blog"), "blog", project="blog")
    assert "nightly" not in asked(owner, project="blog") + asked(owner, session="night")
    quarantine_range(chat, 0, chat.message_count - 1)
    assert "held a transaction" not in asked(owner)


def test_an_answer_that_did_not_help_is_not_passed_on(bring, owner):
    bring(claude_code([Exchange(ERROR, REPLY), Exchange("Still broken")]))
    answer = asked(owner)
    assert "earlier chats had this error" in answer and "transaction" not in answer


def test_an_answer_about_something_else_is_not_passed_on(bring, owner):
    log = "".join(f"GET /basket/{n} took a while\n" for n in range(200))
    other = "Truncate the sessions table, as old rows slow every query down."
    bring(claude_code([Exchange(f"{ERROR}\n{log}Why is it slow?", other)]))
    answer = asked(owner)
    assert "earlier chats had this error" in answer and "Truncate" not in answer


def test_of_an_error_met_on_the_way_the_next_words_are_passed_on(bring, owner):
    failing = Exchange("Add a VAT column", REPLY, [shell("make", f"Traceback\n{ERROR}", True)])
    closing = {"role": "assistant", "content": "The invoice now has a VAT column for each line."}
    *lines, last = claude_code([failing]).splitlines()
    after = json.loads(last)
    after |= {"parentUuid": after["uuid"], "uuid": "closing", "message": closing}
    bring("\n".join([*lines, last, json.dumps(after), ""]))
    assert "held a transaction open" in asked(owner)


def test_chats_are_offered_before_the_worker_has_rebuilt_the_index(chat, run):
    the_index().clear()
    Conversation.objects.update(lacks_index=True)
    assert "held a transaction open" in run("engram", "search", ERROR).stdout


def test_json_keeps_chats_apart_from_engrams(chat, run):
    result = run("engram", "search", ERROR, "--json")
    assert result.stdout == "" and f"conversation {chat.pk}" in result.stderr
    row = json.loads(run("engram", "search", ERROR, "--json", "--chats").stdout)
    assert row["conversation"] == chat.pk and "[secret]" in row["reply"]
