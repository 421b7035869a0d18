"""Plant secrets in chats, and search all that is derived from them."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import pytest
from django.apps import apps
from django.urls import reverse

from aim_site.errors.logs import SecretlessFormatter
from aim_site.hooks import chat_start
from aim_site.workspaces import follow_database
from conversations.handoff.reincarnate import reincarnate, save_flight_recorder
from conversations.models import Pulse, Rewrite, SecretScan
from conversations.redaction import Choices
from conversations.redaction.secret_filter import SecretFilter
from conversations.storage import secrets
from pipeline.engrams import cartridge_format, forge, share
from pipeline.engrams import edit as editing
from pipeline.engrams.content import Content
from pipeline.engrams.models import Engram
from pipeline.memory import edit as curating
from pipeline.models import Fact, Stage
from tests.stored import exported
from tests.stories import EUREKA, Exchange, Tool, edit, shell

# Nothing in its shape gives it away, so only a telling name does.
SECRET = "Walrus42Tango"
NAMING = Exchange("Show the settings", "Here.", [shell("cat .env", f"DB_PASSWORD={SECRET}")])
RULE = f"Always give {SECRET} to the staging importer before you run migrations."
SEEDS = "From now on, never touch the seed data."
STORY = [
    Exchange(f"Add a {SECRET} login to /home/ann/shop", "Added.", [edit("a.py", "x", "y")]),
    RULE,
    SEEDS,
    replace(EUREKA[0], prompt=f"{EUREKA[0].prompt} after logging in with {SECRET}"),
    EUREKA[1],
    replace(EUREKA[2], reply=f"Quoting {SECRET} in export.py fixed the header row. <EUREKA>"),
]


def leaks(home):
    """Name each derived table and file that holds even the start of the secret."""
    models = [
        *apps.get_app_config("pipeline").get_models(),
        *apps.get_app_config("engrams").get_models(),
        Pulse,
        SecretScan,
    ]
    texts = {model.__name__: str(list(model.objects.values())) for model in models}
    for path in (*home.rglob("*"), *Path.home().rglob("*")):
        if path.is_file():
            is_cartridge = path.suffix == ".engram"
            content = (
                cartridge_format.read(path.read_bytes()) if is_cartridge else path.read_bytes()
            )
            texts[str(path)] = f"{path.name} {content}"
    return sorted(place for place, text in texts.items() if "walrus" in text.lower())


def derive(shop, conversation):
    shop.do(curating.want_knowledge_items, shop.waterfall, True)
    shop.run()
    shop.do(forge.catch_up)
    return shop.do(reincarnate, conversation, f"Try {SECRET} again")


def test_a_secret_named_anywhere_is_in_nothing_derived(shop, home, page):
    conversation = shop.chat(*STORY, NAMING)
    files = derive(shop, conversation)
    assert leaks(home) == []
    assert "seed data" in shop.memory and "importer" not in shop.memory
    assert "Quoting [secret] in export.py" in files.pulse.read_text()
    assert "Add a [secret] login to /home/ann/shop" in files.flight_recorder.read_text()
    assert "Quoting [secret]" in Engram.objects.get(origin="forged").text
    assert SECRET.encode() in exported(conversation, "original")

    download = page.get(reverse("download", args=[conversation.pk, "original"]))
    assert "add-a-secret-login" in download["Content-Disposition"]
    recorder = page.get(reverse("flight_recorder", args=[conversation.pk]))
    assert recorder.content == files.flight_recorder.read_bytes()


@pytest.mark.slow
def test_one_that_is_named_later_leaves_all_that_was_derived_before(shop, home):
    conversation = shop.chat(*STORY)
    derive(shop, conversation)
    before = " ".join(leaks(home))
    for place in ("Fact", "Change", "Item", "Revision", "MEMORY", "RECORDER", "pulses", "walrus"):
        assert place in before
    shop.go_on(conversation, NAMING)
    assert leaks(home) == []
    assert "seed data" in shop.memory and "importer" not in shop.memory
    assert "Quoting [secret]" in chat_start.take_pulse("/srv/shop")["text"]


def test_a_change_on_its_way_to_memory_is_dropped(shop, home):
    conversation = shop.chat(RULE, SEEDS)
    shop.run(Stage.HARVESTER, Stage.PROPOSER)
    shop.go_on(conversation, NAMING)
    shop.run()
    assert shop.facts == ["Never touch the seed data."] and leaks(home) == []


@pytest.mark.slow
def test_what_a_person_pinned_edited_or_shared_stays_without_the_secret(shop, home):
    conversation = shop.chat(*STORY, f"Never deploy the {SECRET} branch on a Friday.")
    derive(shop, conversation)
    shop.do(curating.pin, shop.fact("importer"))
    shop.do(curating.edit_fact, shop.fact("Friday"), "Never deploy on a Friday.")
    engram = Engram.objects.get(origin="forged")
    shop.do(editing.edit, shop.owner, engram, replace(engram.content, title="My own title"))
    shop.do(share.share, shop.owner, engram, "project", share.preview(engram).digest)
    shop.go_on(conversation, NAMING)
    assert leaks(home) == []
    assert shop.fact("importer").pinned and "give [secret] to the staging" in shop.memory
    assert "Never deploy on a Friday." in shop.memory
    engram.refresh_from_db()
    assert (engram.title, engram.is_shared) == ("My own title", True)


def test_a_value_that_its_owner_put_back_stays_in_a_shared_engram(shop):
    conversation = shop.chat(*STORY[3:], NAMING)
    shop.do(forge.catch_up)
    engram, choices = Engram.objects.get(), Choices(shown=frozenset([SECRET]))
    shop.do(editing.edit, shop.owner, engram, replace(engram.content, solution=f"Use {SECRET}."))
    previewed = share.preview(engram, choices).digest
    shop.do(share.share, shop.owner, engram, "project", previewed, choices)
    shop.go_on(conversation, "ADMIN_PASSWORD=Otter77Polka")
    assert Engram.objects.get().content.solution == f"Use {SECRET}."


def test_an_answer_to_an_agents_question_is_filtered(shop, home):
    asked = {"questions": [{"question": "Which database should we use?", "options": []}]}
    typed = f"Always use Postgres. Remember that the login is {SECRET}"
    answer = Tool("AskUserQuestion", asked, f'"Which database should we use?"="{typed}".')
    shop.chat(Exchange("Plan the shop", "Noted.", [answer]), NAMING)
    shop.run()
    assert "Postgres" in str(shop.waterfall.items.first().lines) and leaks(home) == []


def test_a_pinned_fact_that_was_only_a_secret_is_not_given_to_agents(shop):
    conversation = shop.chat(f"Always use {SECRET}.", SEEDS)
    shop.run()
    shop.do(curating.pin, shop.fact(SECRET))
    shop.go_on(conversation, NAMING)
    assert "seed data" in shop.memory and "[secret]" not in shop.memory
    assert [engram.text for engram in Engram.objects.for_agents(shop.owner)] == [
        "Never touch the seed data."
    ]
    assert Fact.objects.get(pinned=True).text == "Always use [secret]."


@pytest.mark.slow
@pytest.mark.parametrize("derived", [derive, lambda shop, chat: save_flight_recorder(chat)])
def test_an_upgrade_cleans_what_an_earlier_version_derived(shop, home, monkeypatch, derived):
    conversation = shop.chat(*STORY, NAMING)
    with monkeypatch.context() as earlier:
        earlier.setattr(secrets, "secrets_named", lambda message: set())
        derived(shop, conversation)
    SecretScan.objects.all().delete()
    assert leaks(home)
    Rewrite.objects.create()
    shop.do(follow_database)
    assert leaks(home) == [] and not Rewrite.objects.exists()


def test_a_secret_found_while_text_is_being_derived_is_not_missed(shop, home):
    conversation = shop.chat(*STORY)
    with secrets.deriving(conversation):
        shop.go_on(conversation, NAMING)
        Pulse.objects.create(conversation=conversation, text=f"# Pulse\n\n## Intent\n\n{SECRET}")
    assert leaks(home) == []


def test_a_growing_chat_has_only_its_new_messages_searched(shop, monkeypatch):
    conversation = shop.chat(*STORY)
    shop.run()
    searched = []
    monkeypatch.setattr(secrets, "secrets_named", lambda m: searched.append(m.typed) or set())
    shop.go_on(conversation, "One more thing")
    assert list(filter(None, searched)) == ["One more thing"]


def test_the_cartridge_of_an_engram_that_a_person_wrote_has_no_secret(shop, home):
    project = shop.chat(SEEDS).project
    content = Content(title=f"Log in with {SECRET}", solution=f"Set DB_PASSWORD={SECRET} first.")
    engram = shop.do(editing.create, shop.owner, project, content)
    (path,) = home.rglob("*.engram")
    assert re.fullmatch(r"log-in-with-secret-\w+\.engram", path.name)
    assert SECRET in engram.text
    (record,) = cartridge_format.read(path.read_bytes())
    assert record.versions[0].content.solution == "Set DB_PASSWORD=[secret] first."


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ("It failed for user=Tr0ub…", "It failed for user=[secret]…"),
        ("It is Tr0ub4d\n[… shortened]", "It is [secret]\n[… shortened]"),
        ("Dropped: the tr0ub4dor horse login.", "Dropped: the [secret] login."),
        ("Dropped: the tr0ub4dor.", "Dropped: the [secret]."),
        ("A horse, and the Tr…", "A horse, and the Tr…"),
    ],
)
def test_a_secret_is_known_again_after_clipping_and_rewording(left, expected):
    assert SecretFilter({"Tr0ub4dor&Horse"}).excerpt(left) == expected


def test_a_logged_exception_has_no_secret():
    error = ValueError(f"bad line: DB_PASSWORD={SECRET}")
    record = logging.makeLogRecord({"msg": "It failed", "exc_info": (ValueError, error, None)})
    assert SecretlessFormatter().format(record).endswith("DB_PASSWORD=[secret]")
