from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from conversations.graveyard.quarantine import prune
from conversations.handoff.resume import conversation_of
from conversations.importer.uploads import receive
from conversations.models import Conversation, Copy, Project
from tests.conversations.usage.logs import WORK, recorded
from tests.reading import jsonl
from tests.sessions import WRITERS
from tests.stories import CLOSING, EVERYTHING, claude_code, cursor


@pytest.fixture
def original():
    return WRITERS["claude_code"].start(EVERYTHING)


def press(page, conversation, **options):
    address = f"/conversations/{conversation.pk}/resume/"
    return page.post(address, follow=True, **{"HTTP_HOST": "localhost"} | options)


def test_the_button_writes_the_copy_and_shows_the_command(page, owner, original):
    shown = press(page, conversation_of(owner, original))
    (copy,) = set(original.parent.iterdir()) - {original}
    assert f"cd /srv/shop &amp;&amp; claude --resume {copy.stem}" in shown.text
    assert "Refresh" not in shown


@pytest.mark.parametrize(
    "sign", [{"REMOTE_ADDR": "192.0.2.7"}, {"headers": {"X-Forwarded-For": "192.0.2.7"}}]
)
def test_from_another_machine_it_is_downloaded_and_still_continues(
    page, owner, original, tmp_path, sign
):
    conversation = conversation_of(owner, original)
    prune(conversation)
    press(page, conversation, **sign)
    shown = press(page, conversation, **sign)
    assert "~/.claude/projects/-srv-shop" in shown.text
    assert list(original.parent.iterdir()) == [original]
    download = page.get(shown["Refresh"].partition("url=")[2])
    assert f"{Copy.objects.get().session}.jsonl" in download["Content-Disposition"]
    (path := tmp_path / "elsewhere").write_bytes(download.content)
    WRITERS["claude_code"].add(path, CLOSING)
    assert conversation_of(owner, path) == conversation


def test_a_download_that_is_out_of_date_is_refused(page, owner, original):
    conversation = conversation_of(owner, original)
    shown = press(page, conversation, data={"download": ""})
    prune(conversation)
    late = page.get(shown["Refresh"].partition("url=")[2], follow=True)
    assert "has changed since that copy was made" in late.text


def test_nothing_is_written_or_read_here_for_another_person(client, outsider, original):
    outsider.is_superuser = True
    outsider.save()
    receive(outsider, [SimpleUploadedFile(original.name, original.read_bytes())])
    WRITERS["claude_code"].add(original, CLOSING)
    conversation = Conversation.objects.get()
    client.force_login(outsider)
    assert "Refresh" in press(client, conversation)
    assert list(original.parent.iterdir()) == [original]
    assert Conversation.objects.get().message_count == conversation.message_count


def test_an_uploads_name_does_not_say_where_to_write(page, owner, tmp_path, monkeypatch, home):
    (decoy := tmp_path / "projects/-x").mkdir(parents=True)
    (decoy / "chat.jsonl").touch()
    monkeypatch.chdir(decoy)
    receive(owner, [SimpleUploadedFile("chat.jsonl", claude_code(EVERYTHING).encode())])
    assert "put the copy in place" in press(page, Conversation.objects.get()).text
    assert Copy.objects.get().path.startswith(str(home / "copies"))


def test_another_format_is_pointed_to_reincarnate(page, bring):
    conversation = bring(cursor(EVERYTHING)).conversation
    shown = page.get(conversation.get_absolute_url()).text
    assert "/resume/" not in shown and "use Reincarnate" in shown
    assert "Use Reincarnate" in press(page, conversation).text


def test_in_lean_mode_a_chat_whose_cache_has_expired_is_resumed_folded(page, bring):
    conversation = bring(jsonl(*recorded(WORK)), "chat.jsonl").conversation
    Project.objects.update(mode="lean")
    assert "/resume/" in page.get(conversation.get_absolute_url()).text
    assert "had expired anyway" in press(page, conversation).text
    assert "log 0" not in Path(Copy.objects.get().path).read_text()
