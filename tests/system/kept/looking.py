"""What an installation holds, as its commands tell it."""

import json

# One process, as each would otherwise pay for starting Django.
_LOOK = """
import hashlib, json
from click.testing import CliRunner
from aim_site.cli import main
from conversations.handoff.reincarnate import edits_in_pulse
from conversations.models import Pulse

def printed(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout_bytes

def objects(*arguments):
    return [json.loads(line) for line in printed(*arguments, "--json").splitlines()]

def picked(keys, found):
    return sorted(([row[key] for key in keys.split()] for row in found), key=str)

def rows(keys, *arguments):
    return picked(keys, objects(*arguments))

chats = objects("list")
# Money is left out, as it follows the installed price list.
counts = "requests input cache_read cache_write output"

seen = {
    "conversations": picked("id title project format tokens active_tokens", chats),
    "graveyard": rows("entry conversation kind topic tokens", "graveyard"),
    "search": rows("conversation line entry", "search", "button"),
    "memory": rows("id text sources date pinned", "memory"),
    "candidates": rows("id text sources date pinned", "memory", "candidates"),
    "waterfall": rows("stage waiting consumed produced", "waterfall", "status"),
    "engrams": rows("uid title problem solution visibility withdrawn", "engram", "list"),
    "recall": rows("uid", "engram", "search", "KeyError: 'region'"),
    "config": rows("key value", "config"),
    "people": rows("name administrator", "user", "list"),
    "usage": picked(f"id model {counts}", (chat | chat["usage"] for chat in chats)),
    "overview": rows(counts, "usage"),
    "judge": rows("on waiting_conversations waiting_requests", "judge", "status"),
    # No command prints a pulse without renewing it.
    "pulses": [
        [pulse.conversation_id, pulse.intent, pulse.text, edits_in_pulse(pulse)]
        for pulse in Pulse.objects.order_by("conversation")
    ],
}
for id, *_ in seen["conversations"]:
    spans = objects("spans", id)
    seen[f"spans {id}"] = picked("span kind state", spans)
    seen[f"findings {id}"] = picked("span found_by topic first_prompt last_prompt", spans)
    for form in ("original", "active"):
        export = printed("export", id, "--as", form)
        for now, then in reworded.items():
            export = export.replace(now, then)
        seen[f"{form} {id}"] = hashlib.sha256(export).hexdigest()
print(json.dumps(seen))
"""


def look(installation, reworded=None):
    """`reworded` turns what A.I.M. now writes into exports back into an older version's words."""
    return json.loads(installation.python(f"reworded = {reworded or {}!r}\n{_LOOK}"))
