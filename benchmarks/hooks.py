"""Time `aim hook` as a client sees it, from starting the process to its exit. No server runs.

Run from the checkout's root: `make bench`.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.conftest import AIM
from tests.stories import EVERYTHING, SOLUTION, claude_code

RUNS = 20
# Time for the background import to end, as it would between two turns.
PAUSE = 2


def seconds(event: dict[str, str]) -> float:
    began = time.monotonic()
    stdin = json.dumps(event).encode()
    subprocess.run([AIM, "hook", "--commands"], input=stdin, capture_output=True, check=True)
    return time.monotonic() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, AIM_HOME=f"{folder}/aim")
        chat = Path(folder, "chat.jsonl")
        chat.write_text(claude_code(EVERYTHING, cwd=folder))
        subprocess.run([AIM, "import", chat], capture_output=True, check=True)
        fields = {"cwd": folder, "transcript_path": str(chat), "prompt": "Go on"}
        fields["last_assistant_message"] = SOLUTION
        for name in ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact"):
            times = []
            for _ in range(RUNS):
                if name == "SessionStart":
                    subprocess.run([AIM, "reincarnate"], capture_output=True, check=True)
                times.append(1000 * seconds({"hook_event_name": name, **fields}))
                time.sleep(PAUSE * (name in ("Stop", "PreCompact")))
            print(
                f"{name} hook: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"
            )


if __name__ == "__main__":
    main()
