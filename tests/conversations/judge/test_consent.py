"""Who may choose which recipient, and what the pages and commands show before and after."""

import json
import os
from html import unescape
from zipfile import ZipFile

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User

from aim_site.backup.create import create_backup
from aim_site.backup.restore import restore_backup
from aim_site.cli import main
from aim_site.doctor import judge as doctor
from conversations.errors import Refusal
from conversations.judge import recipients
from conversations.judge.consent import NoConsent, consented
from conversations.judge.recipients import Api, recipient_for, set_endpoint, stored_endpoint
from conversations.judge.routes.route import RouteFailure
from conversations.judge.runs import start_run
from conversations.judge.tasks import advance_next, turn_on
from conversations.models import JudgeCall, JudgeConsent, JudgeRequest, JudgeRun
from tests.judged import EUREKA, FACT, answer

KEY, URL = "plain-words-as-a-key", "http://127.0.0.1:9/v1"
HTMX = {"HX-Request": "true"}


def aim(*arguments, input=None):
    return CliRunner().invoke(main, ["judge", *map(str, arguments)], input, catch_exceptions=False)


def work():
    while advance_next():
        pass


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The one folder on the PATH that can hold a client. None of them is ever run."""
    folders = os.environ["PATH"].split(os.pathsep)
    clean = [each for each in folders if not {"claude", "codex"} & set(_listed(each))]
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), *clean]))
    return tmp_path


def _listed(folder):
    return os.listdir(folder) if os.path.isdir(folder) else []  # noqa: PTH112, PTH208


@pytest.fixture
def chat(bring_chat):
    return bring_chat("alpha")


@pytest.mark.parametrize("route", ["claude", "codex", "command"])
def test_only_the_installations_owner_can_have_a_program_run(owner, client, route):
    recipients.set_command(owner, "cat")
    second = User.objects.create_superuser("second")
    client.force_login(second)
    form = {"route": route, "fingerprint": recipient_for(owner, route).fingerprint}
    answered = client.post("/judge/consent/", form | {"daily_budget": 50_000}, follow=True)
    assert "Only the installation" in answered.text and not JudgeConsent.objects.exists()
    turn_on(second, recipient_for(owner, route))
    with pytest.raises(NoConsent):
        consented(second)
    with pytest.raises(Refusal):
        recipients.set_command(second, "true")


def test_a_changed_command_needs_new_consent(owner):
    assert aim("on", "--command", "cat", "--yes").exit_code == 0
    recipients.set_command(owner, "tac")
    with pytest.raises(NoConsent, match="tac"):
        consented(owner)


def test_only_an_administrator_sets_the_endpoint_and_its_allowance(owner, outsider, client):
    client.force_login(outsider)
    form = {"api": "openai", "model": "m", "url": URL, "allowance": 10**9}
    assert client.post("/judge/endpoint/", form).status_code == 403 and not stored_endpoint()
    set_endpoint(owner, Api.OPENAI, "m", URL, KEY, allowance=50_000)
    with pytest.raises(Refusal, match="50,000"):
        turn_on(outsider, recipient_for(outsider, "endpoint"), daily_budget=50_001)
    assert turn_on(outsider, recipient_for(outsider, "endpoint")).daily_budget == 50_000
    set_endpoint(owner, Api.OPENAI, "m", URL, None, allowance=20_000)
    assert consented(outsider)[0].daily_budget == 20_000


def test_a_key_stays_only_with_its_address_and_is_never_shown(page, home):
    form = {"api": "openai", "model": "m", "url": URL, "allowance": 5}
    pages = [page.post("/judge/endpoint/", form | {"key": KEY}, follow=True)]
    pages.append(page.post("/judge/endpoint/", form | {"model": "n"}, follow=True))
    assert stored_endpoint().key == KEY and KEY not in repr(stored_endpoint())
    assert (home / "judge/endpoint.json").stat().st_mode & 0o077 == 0
    pages.append(page.post("/judge/endpoint/", form | {"url": "no address", "key": KEY}))
    pages += [page.get("/judge/endpoint/"), page.get("/judge/consent/?route=endpoint")]
    assert not [each for each in pages if KEY in each.text or each.status_code != 200]
    page.post("/judge/endpoint/", form | {"url": "http://127.0.0.1:10/v1"})
    assert stored_endpoint().key == ""


@pytest.mark.django_db(transaction=True)
def test_a_backup_holds_no_key_or_command_and_a_restore_sends_nothing(owner, chat, model, tmp_path):
    set_endpoint(owner, Api.OPENAI, "m", URL, KEY)
    assert aim("on", "--command", f"cat {KEY}", "--yes").exit_code == 0
    turn_on(owner, recipient_for(owner, "endpoint"))
    start_run(owner)
    create_backup(tmp_path / "backup.zip", lambda *_: None)
    with ZipFile(tmp_path / "backup.zip") as backup:
        assert not [name for name in backup.namelist() if KEY.encode() in backup.read(name)]
    restore_backup(tmp_path / "backup.zip", True, lambda *_: None)
    work()
    assert not model.prompts and not JudgeConsent.objects.exists()
    assert JudgeRun.objects.get().state == "stopped"


def test_the_offer_names_an_installed_client(page, programs, bring_chat):
    assert "Find more with a model" in page.get("/").text
    (programs / "claude").touch(mode=0o700)
    assert "Find more with Claude Code" in page.get("/").text
    assert "one from the demo" in page.get("/judge/consent/?route=claude").text
    assert "Find more with Claude Code" in page.get(bring_chat("alpha").get_absolute_url()).text


def test_from_consent_to_the_result_on_the_pages(model, page, chat, owner):
    address = f"/conversations/{chat.pk}/judge/"
    assert "The judge is off" in page.post(address, headers=HTMX).text
    form = {"route": "endpoint", "conversation": chat.pk}
    shown = unescape(page.get("/judge/consent/", form).text)
    form |= {"daily_budget": 50_000, "fingerprint": "of an earlier endpoint"}
    assert "has changed" in page.post("/judge/consent/", form).text
    assert not JudgeConsent.objects.exists()

    form["fingerprint"] = recipient_for(owner, "endpoint").fingerprint
    assert "is reading this chat" in page.post("/judge/consent/", form, follow=True).text
    assert not JudgeRequest.objects.exists() and JudgeConsent.objects.get().new_since is None
    model.script = [answer(EUREKA, facts=[FACT | {"quote": "Words that nobody said"}])]
    work()
    assert model.prompts[0] in shown and "127.0.0.1:9" in shown
    assert "points at 1 span." in page.get(address, headers=HTMX).text
    (note,) = JudgeRequest.objects.get().dropped
    assert note in unescape(page.get("/judge/").text)


def test_an_administrator_sees_spending_but_nothing_of_the_chat(model, page, outsider, bring_chat):
    chat = bring_chat("alpha", user=outsider)
    turn_on(outsider, recipient_for(outsider, "endpoint"))
    model.script = [RouteFailure("It choked on zebu.", billed_tokens=4321, is_temporary=True)]
    run = start_run(outsider, chat)
    work()
    lists = ["/admin/conversations/judgerun/", "/admin/conversations/judgecall/"]
    rows = [f"{lists[0]}{run.pk}/change/", f"{lists[1]}{JudgeCall.objects.get().pk}/change/"]
    for text in (page.get(address).text for address in [*lists, *rows]):
        assert "4321" in text.replace(",", "") and "zebu" not in text and chat.title not in text
    page.post(lists[0], {"action": "stop", "_selected_action": run.pk})
    assert JudgeRun.objects.get().state == "stopped"


def test_the_commands_ask_first_and_then_run_within_the_budget(bring_chat, model):
    bring_chat("alpha"), bring_chat("beta")
    assert "The judge is off" in aim("run").stderr
    asked = aim("on")
    assert asked.exit_code == 1 and "--yes" in asked.stderr and "127.0.0.1:9" in asked.stdout
    assert not json.loads(aim("status", "--json").stdout)["on"]

    aim("on", "--yes", "--budget", 11_000)
    first = aim("run", "--json")
    assert first.exit_code == 1 and "renewed at midnight" in first.stderr
    assert json.loads(first.stdout)["done"] == 1 and model.prompts[0] in asked.stdout
    status = json.loads(aim("status", "--json").stdout)
    assert (status["spent_today"], status["waiting_conversations"]) == (2000, 1)

    aim("budget", 50_000)
    model.script = ["No."] * 3
    assert "--retry" in aim("run", "--project", "shop").stderr
    assert "Gave up on conversation" in aim("status").stdout
    assert aim("run", "--retry").exit_code == 0
    aim("off")
    assert not JudgeConsent.objects.exists()


def test_ctrl_c_stops_the_run_and_books_its_call(chat, model, judge_on):
    model.script = [KeyboardInterrupt()]
    assert aim("run", chat.pk).exit_code == 1
    assert (JudgeRun.objects.get().state, JudgeCall.objects.get().state) == (
        "stopped",
        "interrupted",
    )


def test_the_doctor_notices_a_judge_that_cannot_work(owner, programs, home):
    def verdict():
        (result,) = doctor.check()
        return f"{result.status}: {result.detail}"

    assert verdict().startswith("ok")
    (programs / "codex").touch(mode=0o700)
    aim("on", "--yes")
    assert verdict().startswith("ok") and "Codex" in verdict()
    (programs / "codex").unlink()
    assert verdict().startswith("fault") and "PATH" in verdict()
    aim("on", "--command", programs / "gone", "--yes")
    assert JudgeConsent.objects.get().route == "codex"
    aim("endpoint", "openai", "m", "--url", URL, "--key", input=f"{KEY}\n")
    aim("on", "endpoint", "--yes", "--budget", 100)
    assert stored_endpoint().key == KEY and "covers no request" in verdict()
    (home / "judge/endpoint.json").write_text("{")
    assert verdict().startswith("fault") and "cannot be read" in verdict()


@pytest.mark.parametrize("address", ["/judge/terms/", "/judge/consent/"])
def test_refused_terms_keep_what_was_typed(judge_on, page, address):
    typed = {"daily_budget": "9" * 14, "route": "endpoint", "fingerprint": judge_on.fingerprint}
    text = page.post(address, typed).text
    assert "The daily budget must be" in text and f'value="{"9" * 14}"' in text
    assert 'name="judges_new" >' in text
