"""An import of many chats that is killed half way."""

import io
import zipfile

from tests.exports import EXPORTS
from tests.serving import eventually
from tests.stories import story

MIDWAY = "import_files", 'INSERT INTO "conversations_message"'


def export_of(*names):
    return EXPORTS["chatgpt"](**{name: story(f"Feed the {name}") for name in names})


def kill_in_the_second_chat(rig, server):
    rig.held()
    rig.trap(*MIDWAY)
    rig.release()
    rig.held()
    rig.kill(server.pid)


def test_an_upload_and_the_watcher_go_on_after_kill_9(rig):
    def titles():
        return rig.column("SELECT title FROM conversations_conversation ORDER BY id")

    server = rig.start("serve")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("conversations.json", export_of("ant", "bee", "cat"))
    rig.trap(*MIDWAY)
    rig.upload("export.zip", packed.getvalue())
    kill_in_the_second_chat(rig, server)
    assert titles() == ["ant"]

    server = rig.start("serve")
    rig.settle()
    assert titles() == ["ant", "bee", "cat"]
    rig.trap(*MIDWAY)
    (rig.home / "inbox/conversations.json").write_text(export_of("dog", "eel", "fox"))
    kill_in_the_second_chat(rig, server)
    assert titles()[3:] == ["dog"]

    rig.start("serve")
    eventually(lambda: titles()[3:] == ["dog", "eel", "fox"], 60)
    assert rig.count("conversations_message") == 12
