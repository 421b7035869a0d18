"""Keep what this version stores, for all later versions to open.

Run it as `python -m tests.system.kept.make`.

It adds a folder named after the version, and never replaces one.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

from tests import judged
from tests.conversations.usage.logs import WORK, recorded
from tests.installations import Installation
from tests.reading import jsonl
from tests.stores import OpenCode
from tests.stories import (
    BUTTON,
    EVERYTHING,
    Exchange,
    antigravity,
    claude_code,
    edit,
    openai,
    shell,
    story,
    survey,
)
from tests.system.kept.looking import look

TESTS = Exchange("Run the tests", "All pass.", [shell("make test", "12 passed in 0.4s")])
TOTAL = Exchange("Add a total to the basket", "It is there.", [edit("basket.js", "a", "total")])
CHATS = {
    "first.jsonl": claude_code(story("We use pnpm here, never npm", *EVERYTHING, TESTS)).encode(),
    "second.jsonl": claude_code(
        story("Never edit the seed data", *survey(14), "Switch to bun, stop using pnpm", TESTS),
        session="session-2",
    ).encode(),
    "export.md": antigravity(story("Où est le panier ?", *BUTTON)).encode("utf-16"),
}
LATER = json.dumps(openai(story("Always run the linter before committing", TOTAL)))
DECISIONS = """
from django.contrib.auth.models import User
from aim_site.accounts.owner import the_owner
from conversations.handoff.pulse.edits import body_of
from conversations.handoff.reincarnate import reincarnate
from conversations.models import Conversation, Pulse
from conversations.projects import members
from conversations.sharing.share import share
from pipeline.engrams import share as engrams
from pipeline.engrams.models import Engram
from pipeline.memory.edit import pin
from pipeline.models import Fact

owner, chat = the_owner(), Conversation.objects.get(session="session-2")
members.join(User.objects.create_user("teammate"), chat.project, "viewer")
share(chat)
pin(Fact.objects.get(text__contains="seed"))
fix = Engram.objects.get(kind="fix")
engrams.share(owner, fix, "project", engrams.preview(fix).digest)
pulse = Pulse.objects.get()
shown = body_of(pulse.text)
reincarnate(pulse.conversation, edit=(shown, shown + "\\n\\nLeave the footer as it is."))
"""


def fill(installation):
    aim = installation.aim
    for name, content in CHATS.items():
        Path(name).write_bytes(content)
        (arrival,) = aim.json("import", name, "--project", "shop")
        aim("prune", arrival["id"], "--all")
    aim("unprune", "--conversation", 3)
    aim("reincarnate", 1, "--intent", "Finish the changelog")
    aim("config", "tier2", 6)
    aim("waterfall", "run", "--all")
    aim("engram", "list")
    installation.python(DECISIONS)
    aim("remember", "Never deploy without a review", "--project", "shop")
    add_judged_chat(aim)
    add_folded_chat(aim)
    add_chat_from_a_store(aim)
    aim("usage")
    # This one stays on its way down the waterfall.
    Path("later.json").write_text(LATER)
    aim("import", "later.json", "--project", "shop")
    for stage in ("harvester", "proposer"):
        aim("waterfall", "run", stage)


def add_judged_chat(aim):
    """Use a project of its own: for a week after an answer by hand, a project waits for more."""
    Path("subtle.jsonl").write_text(claude_code(judged.SUBTLE, session="subtle", cwd="/srv/till"))
    aim("import", "subtle.jsonl", "--project", "till")
    doubted = {"turn": 5, "quote": "one large photo", "fact": "The front page has one photo."}
    answer = json.loads(judged.WHOLE)
    answer["facts"].append(doubted | {"clear": False})
    (outline,) = aim.json("judge", "pending", "--project", "till")
    aim("judge", "answer", outline["request"], stdin=json.dumps(answer).encode())
    aim("remember", "Always print receipts in English", "--project", "till")
    aim("waterfall", "run", "--all", "--project", "till")
    (question,) = aim.json("judge", "pending", "--project", "till")
    new = re.findall(r"^(N\d+) .*Fridays", question["prompt"], re.MULTILINE)
    changes = [{"id": id, "op": "add", "subject": "Releases"} for id in new]
    aim("judge", "answer", question["request"], stdin=json.dumps({"changes": changes}).encode())
    aim("waterfall", "run", "--all", "--project", "till")


def add_folded_chat(aim):
    """It records its usage."""
    Path("work.jsonl").write_text(jsonl(*recorded(WORK)).replace("session-1", "work"))
    (arrival,) = aim.json("import", "work.jsonl", "--project", "shop")
    aim("prune", arrival["id"], "--fold")


def add_chat_from_a_store(aim):
    store = OpenCode(Path("opencode"))
    store.say("ses_1", "Where is the checkout button styled?", "In checkout.css.")
    store.db.close()
    aim("import", store.path, "--project", "shop")


def main():
    kept = Path(__file__).resolve().parent / version("aim-dashboard")
    if kept.exists():
        sys.exit(f"{kept} exists. Raise the version first.")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["HOME"] = scratch
        installation = Installation(Path(scratch, "aim"), postgres=False, migrated=False)
        fill(installation)
        kept.mkdir()
        installation.aim("engram", "export", kept / "library.engram")
        installation.aim("backup", "create", kept / "backup.zip")
        (kept / "expected.json").write_text(json.dumps(look(installation), indent=1) + "\n")
        (installation.home / "secret_key").unlink()
        shutil.make_archive(str(kept / "data"), "zip", installation.home)


if __name__ == "__main__":
    main()
