"""What an installation holds, as its commands tell it."""

import json

# One process, as each would otherwise pay for starting Django.
_LOOK = """
import hashlib, json
from click.testing import CliRunner
from aim_site.cli import main

def printed(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout_bytes

def rows(keys, *arguments):
    found = map(json.loads, printed(*arguments, "--json").splitlines())
    return sorted(([row[key] for key in keys.split()] for row in found), key=str)

seen = {
    "conversations": rows("id title project format tokens active_tokens", "list"),
    "graveyard": rows("entry conversation kind topic tokens", "graveyard"),
    "search": rows("conversation line entry", "search", "button"),
    "memory": rows("id text sources date pinned", "memory"),
    "candidates": rows("id text sources date pinned", "memory", "candidates"),
    "waterfall": rows("stage waiting consumed produced", "waterfall", "status"),
    "engrams": rows("uid title problem solution visibility withdrawn", "engram", "list"),
    "recall": rows("uid", "engram", "search", "KeyError: 'region'"),
    "config": rows("key value", "config"),
    "people": rows("name administrator", "user", "list"),
}
for id, *_ in seen["conversations"]:
    seen[f"spans {id}"] = rows("span kind state", "spans", id)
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
