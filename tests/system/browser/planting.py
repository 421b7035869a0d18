"""Something on every page. This runs in a process of the server's installation."""

import json
from pathlib import Path

from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from aim_site.accounts.invites import create_invite
from aim_site.accounts.owner import the_owner
from aim_site.accounts.resets import link_from_command_line
from conversations.importer import uploads
from conversations.judge.requests import pending, take_answer
from conversations.models import Conversation
from conversations.upkeep.tallies import catch_up
from tests.conversations.usage.logs import ClaudeLog
from tests.judged import SUBTLE, WHOLE
from tests.stories import Exchange, claude_code, shell
from tests.system.privacy.world import World

WIDE = "column_" * 40
SPRAWLING = Exchange(
    "A long prompt\n\n" * 30,
    f"```python\nname = '{WIDE}'  # wide\n```\n\n| {WIDE} | b |\n|---|---|\n| 1 | 2 |",
    [shell(f"cat {WIDE}", WIDE)],
)


def plant(folder):
    world = World(the_owner(), Path(folder))
    world.plant_all()
    chat = SimpleUploadedFile("wide.jsonl", claude_code([SPRAWLING], session="wide").encode())
    uploads.receive(world.olive, [chat], "shop")
    chat = SimpleUploadedFile("judged.jsonl", claude_code(SUBTLE, session="judged").encode())
    uploads.receive(world.olive, [chat], "shop")
    judged = Conversation.objects.filter(session="judged")
    take_answer(next(iter(pending(judged))), WHOLE)
    log = ClaudeLog("billed")
    for number in range(6):
        log.turn(f"Job {number}", output=9000)
    uploads.receive(world.olive, [SimpleUploadedFile("billed.jsonl", log.text.encode())], "shop")
    Conversation.objects.filter(session="billed").update(active_at=timezone.now())
    catch_up(Conversation.objects.all())
    User.objects.filter(pk=world.olive.pk).update(is_staff=True, is_superuser=True)
    # With no earlier administrator, the pages for this machine's folders open for her too.
    User.objects.filter(pk=the_owner().pk).update(is_superuser=False)
    world.olive.refresh_from_db()
    (client := Client()).force_login(world.olive)
    other = User.objects.get(pk=world.common["member"])
    link_from_command_line(world.olive)  # puts its notice on her pages
    planted = {
        "things": world.sets["shared"],
        "cookies": [{"name": name, "value": each.value} for name, each in client.cookies.items()],
        "sprawling": Conversation.objects.get(session="wide").get_absolute_url(),
        "judged": judged.get().get_absolute_url(),
        "public": {
            "login/": "/login/",
            "admin/login/": "/admin/login/",
            "join/<str:token>/": create_invite(world.olive)[1],
            "reset/<int:id>/<str:token>/": link_from_command_line(other),
        },
    }
    print(json.dumps(planted, default=str))
