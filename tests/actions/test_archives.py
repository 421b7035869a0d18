import json
import zipfile

import pytest
import zstandard

from conversations.actions.importing import import_file
from conversations.errors import NotATranscript, Refusal
from conversations.files import files_at
from conversations.formats import limits
from conversations.models import Conversation, Source
from tests.formats.test_chatgpt import SAMPLE as CHATGPT
from tests.stored import typed
from tests.stories import BUTTON, EUREKA, claude_code, cursor


@pytest.fixture
def zipped(tmp_path):
    def zipped(members):
        with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "export.zip"

    return zipped


@pytest.fixture
def outcomes(owner):
    def outcome(file):
        try:
            return import_file(owner, file)[0].status
        except NotATranscript:
            return "passed over"
        except Refusal as refusal:
            return str(refusal)

    return lambda path: [outcome(file) for file in files_at(path)]


def chatgpt_part(name):
    node = {
        "message": {
            "author": {"role": "user"},
            "content": {"content_type": "text", "parts": [name]},
        }
    }
    return json.dumps([{"id": name, "title": name, "mapping": {"a": node}, "current_node": "a"}])


def test_every_part_of_a_split_export_is_read_and_contact_details_are_not_stored(zipped, outcomes):
    members = {f"conversations-{n:03}.json": chatgpt_part(f"part {n}") for n in range(3)}
    members |= {"conversations.json": CHATGPT, "user.json": '{"email": "a@example.org"}'}
    assert outcomes(zipped(members)) == ["new"] * 4 + ["passed over"]
    assert Source.objects.count() == 4


def test_a_member_is_never_written_under_its_own_name(zipped, outcomes, tmp_path):
    members = {"../../escaped.md": cursor(BUTTON), f"{tmp_path}/absolute.md": cursor(EUREKA)}
    assert outcomes(zipped(members)) == ["new", "new"]
    assert [
        path.name
        for path in tmp_path.parent.parent.rglob("*.md")
        if path.stem in ("escaped", "absolute")
    ] == []


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [
        ("ZIP_MEMBERS", 1, "more than the limit of 1 files"),
        ("ZIP_UNPACKED", limits.MIB, "unpacked, is larger than the limit of 1 MiB"),
    ],
)
def test_a_zip_beyond_a_limit_is_refused_at_once(zipped, outcomes, monkeypatch, limit, value, said):
    monkeypatch.setattr(limits, limit, value)
    (outcome,) = outcomes(zipped({"a.md": cursor(BUTTON), "b.txt": "x" * 2 * limits.MIB}))
    assert said in outcome
    assert not Conversation.objects.exists()


def test_a_damaged_member_costs_only_itself(zipped, outcomes):
    path = zipped({"a.md": cursor(BUTTON), "b.md": cursor(EUREKA)})
    data = path.read_bytes()
    path.write_bytes(data[:50] + bytes(20) + data[70:])
    broken, whole = outcomes(path)
    assert (broken.split(":")[0], whole) == ("It cannot be unpacked", "new")


def test_a_cut_off_zip_says_so(zipped, owner):
    path = zipped({"a.md": cursor(BUTTON)})
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(Refusal, match="The zip is damaged"):
        import_file(owner, next(files_at(path)))


def test_a_zstandard_file_is_unpacked_within_the_limit(bring, monkeypatch):
    packed = zstandard.compress(claude_code(BUTTON * 100).encode())
    assert typed(bring(packed, "a.jsonl.zst").conversation)[0] == BUTTON[0].prompt
    monkeypatch.setattr(limits, "STREAMED_FILE", 2 * len(packed))
    with pytest.raises(Refusal, match="larger than the limit"):
        bring(packed, "b.jsonl.zst")
