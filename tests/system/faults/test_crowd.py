import random
import time
from concurrent.futures import ThreadPoolExecutor

from conversations.importer.uploads import INLINE_BYTES
from tests.stories import Exchange, reading
from tests.system.faults.chats import assert_stored_once, chat

CLIENTS = 20


def large_chat():
    words = [f"w{number:x}" for number in random.Random(0).sample(range(10**6), 5000)]
    steps = [
        Exchange(f"Explain part {number}", " ".join(words[number:]), [reading(f"src/{number}.py")])
        for number in range(120)
    ]
    return chat("large", *steps)


def visit(rig, number):
    name = f"client{number}x"
    yield rig.get("/")
    yield rig.upload(f"{name}.jsonl", chat(name))
    (id,) = rig.column(f"SELECT id FROM conversations_conversation WHERE session = '{name}'")
    yield rig.get(f"/conversations/{id}/")
    yield rig.post(f"/conversations/{id}/prune/")
    yield rig.get(["/review/", "/graveyard/", "/search/?q=button"][number % 3])
    # All of them cut the first conversation, and restore it, at once.
    (span,) = rig.column("SELECT min(id) FROM conversations_span")
    yield rig.post(f"/spans/{span}/{['quarantine', 'restore'][number % 2]}/")


def test_twenty_clients_browse_upload_and_cut_during_a_large_import(rig, monkeypatch):
    # With this many threads on a small machine, a live worker can be silent for seconds.
    monkeypatch.delenv("AIM_WORKER_PATIENCE")
    rig.start("serve")
    rig.upload("first.jsonl", chat("first"))
    rig.trap("import_files", 'INSERT INTO "conversations_span"')
    large = large_chat()
    assert len(large) > INLINE_BYTES
    rig.upload("large.jsonl", large)
    rig.held()
    with ThreadPoolExecutor(CLIENTS) as clients:
        visits = [clients.submit(list, visit(rig, number)) for number in range(CLIENTS)]
        # The import holds its write lock until they all queue behind it.
        time.sleep(2)
        rig.release()
        answers = [answer for each in visits for answer in each.result()]
    assert {answer.status for answer in answers} == {200, 302}
    assert not [answer for answer in answers if "toast error" in answer.text]
    rig.settle()
    assert rig.log.read_text() == ""
    assert rig.count("conversations_conversation") == CLIENTS + 2
    assert rig.count("conversations_cut", "restored_at IS NULL") >= 2 * CLIENTS
    assert rig.graveyard_agrees()
    assert_stored_once(rig, "large", large)
