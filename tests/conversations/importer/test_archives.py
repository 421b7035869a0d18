import json
import random
import zipfile
from io import BytesIO

import pytest
import zstandard
from click.testing import CliRunner

from aim_site.cli.import_files import import_
from conversations.errors import NotATranscript, Refusal
from conversations.formats import limits
from conversations.formats.files import files_at, walk
from conversations.importer.import_file import import_file
from conversations.models import Conversation, Source
from tests.conversations.formats.test_chatgpt import SAMPLE as CHATGPT
from tests.stored import typed
from tests.stories import BUTTON, EUREKA, claude_code, cursor

every_method = pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


@pytest.fixture
def zipped(tmp_path):
    def zipped(members, method=zipfile.ZIP_DEFLATED):
        (tmp_path / "export.zip").write_bytes(zip_of(members, method))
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


@every_method
def test_a_damaged_member_costs_only_itself(zipped, outcomes, method):
    path = zipped({"a.md": cursor(BUTTON), "b.md": cursor(EUREKA)}, method)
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


@every_method
def test_a_zip_with_any_byte_changed_gives_its_file_or_a_refusal(tmp_path, method):
    whole, path, chance = (
        zip_of({"a.md": cursor(BUTTON)}, method),
        tmp_path / "a.zip",
        random.Random(1),
    )
    refused = 0
    for at in range(4, len(whole)):
        path.write_bytes(whole[:at] + chance.randbytes(1) + whole[at + 1 :])
        for file in files_at(path):
            try:
                with file.open() as stream:
                    stream.seek(0)
                    assert stream.read() == cursor(BUTTON).encode()
            except Refusal:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("kept", "double"),
    [("conversations-000.json", "chat.html"), ("transcript_full.jsonl", "transcript.jsonl")],
)
def test_the_second_telling_in_an_export_is_left_out_zipped_or_not(zipped, tmp_path, kept, double):
    path = zipped({f"a/{kept}": CHATGPT, f"a/{double}": CHATGPT, f"b/{double}": CHATGPT})
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "unpacked")
    for place in (path, tmp_path / "unpacked"):
        assert [f.path for f in files_at(place)] == [f"{place}/a/{kept}", f"{place}/b/{double}"]


@every_method
def test_a_zip_inside_a_zip_is_opened(zipped, outcomes, method):
    inner = zip_of({"a.md": cursor(BUTTON), "b.md": cursor(EUREKA)}, method)
    assert outcomes(zipped({"chats.zip": inner})) == ["new", "new"]
    assert {source.size for source in Source.objects.all()} == {
        len(cursor(steps)) for steps in (BUTTON, EUREKA)
    }


def test_an_uncompressed_archive_of_another_kind_is_not_read_as_text(zipped, outcomes, tmp_path):
    document = zip_of({"a.md": cursor(BUTTON * 20)}, zipfile.ZIP_STORED)
    zipped({"notes.odt": document})
    (tmp_path / "notes.odt").write_bytes(document)
    assert outcomes(tmp_path) == ["passed over"] * 2


def test_zips_inside_a_zip_share_its_limits(zipped, outcomes, monkeypatch):
    inner = zip_of({"a.md": cursor(BUTTON)})
    (outcome,) = outcomes(zipped({"b.zip": zip_of({"c.zip": zip_of({"d.zip": inner})})}))
    assert outcome == "Zips are nested deeper than the limit of 3."
    monkeypatch.setattr(limits, "ZIP_MEMBERS", 3)
    first, second = outcomes(zipped({"a.zip": inner, "b.zip": inner}))
    assert (first, second) == ("new", "The zip has more than the limit of 3 files.")


def test_a_zstandard_file_in_a_zip_is_unpacked_and_counted(zipped, outcomes, monkeypatch):
    packed = zstandard.compress(claude_code(BUTTON).encode())
    monkeypatch.setattr(limits, "ZIP_UNPACKED", 2 * len(packed))
    first, second = outcomes(zipped({"a.jsonl.zst": packed, "b.jsonl.zst": packed}))
    assert (first, "larger than the limit" in second) == ("new", True)


@pytest.mark.parametrize(("name", "matters"), [("taxes.txt", False), ("conversations.json", True)])
def test_an_encrypted_zip_is_a_problem_only_if_named_or_likely_a_chat(
    zipped, outcomes, name, matters
):
    path = zipped({name: "secret"})
    data = bytearray(path.read_bytes())
    data[data.index(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(data)
    (refusal,) = outcomes(path)
    assert refusal.startswith("It is encrypted")
    assert outcomes(path.parent) == [refusal if matters else "passed over"]


def test_a_folder_is_imported_without_vanished_files_and_our_own_data(
    owner, tmp_path, settings, monkeypatch
):
    folder = tmp_path / "all"
    (folder / "data").mkdir(parents=True)
    for name in ("data/own.jsonl", "gone.jsonl", "kept.jsonl"):
        (folder / name).write_text(claude_code(BUTTON if name == "kept.jsonl" else EUREKA))

    def walk_and_remove(*args, **options):
        yield from walk(*args, **options)
        (folder / "gone.jsonl").unlink()

    monkeypatch.setattr("aim_site.cli.import_files.walk", walk_and_remove)
    monkeypatch.chdir(tmp_path)
    settings.AIM_HOME = folder / "data"
    result = CliRunner().invoke(import_, ["all"])
    assert result.exit_code == 0, result.output
    assert "gone.jsonl: It was removed" in result.output
    assert Source.objects.get().name == "kept.jsonl"
