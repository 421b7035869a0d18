"""Measure the real `aim serve` in a real browser. Linux only: CPU time is read from /proc.

Run from the checkout's root: `make bench`.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from tests.browser.conftest import QUIET, create_account
from tests.conftest import AIM
from tests.serving import eventually, family, serving
from tests.stories import BUTTON, EUREKA, OPENING, claude_code, openai, story

IDLE_FILES = 5000
IDLE_SECONDS = 60


def aim(*arguments: object) -> list[dict]:
    output = subprocess.check_output([AIM, *map(str, arguments), "--json"])
    return [json.loads(line) for line in output.splitlines()]


def report(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")


def long_conversation(tab: Page, scratch: Path) -> None:
    filler = story(*((f"Write part {n}", "Some **words**. " * 30) for n in range(494)))
    (scratch / "long.json").write_text(json.dumps(openai((BUTTON + filler) * 20)))
    id = aim("import", scratch / "long.json")[0]["id"]
    opening, cutting = [], []
    for _ in range(10):
        began = time.monotonic()
        tab.goto(f"/conversations/{id}/")
        opening.append(time.monotonic() - began)
        for label, result in (("Quarantine", ".marker"), ("Restore", ".band")):
            began = time.monotonic()
            tab.locator("#transcript").get_by_text(label, exact=True).first.click()
            tab.wait_for_function(f"() => document.querySelector('{result}')")
            cutting.append(time.monotonic() - began)
    report("Open 20,000 messages", opening)
    report("Quarantine or Restore in them, click to result", cutting)


def cpu_seconds(pid: int) -> float:
    fields = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2] for each in family(pid))
    ticks = sum(int(number) for line in fields for number in line.split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")


def watching(tab: Page, scratch: Path, pid: int) -> None:
    tab.goto("about:blank")
    for number in range(IDLE_FILES):
        path = scratch / f"chats/{number % 50}/{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(claude_code(OPENING, session=f"s{number}"))
    began = time.monotonic()
    aim("watch", "add", scratch / "chats")
    eventually(
        lambda: time.sleep(10) or aim("watch", "list")[-1]["transcripts"] == IDLE_FILES, 1200
    )
    print(f"Take in {IDLE_FILES:,} small files: {time.monotonic() - began:.0f} s")
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    print(f"All processes, idle: {(cpu_seconds(pid) - before) / IDLE_SECONDS:.1%} of a core")

    path, steps, delays = scratch / "chats/0/0.jsonl", OPENING + EUREKA, []
    tab.goto(f"/conversations/{aim('import', path)[0]['id']}/")
    for number in range(20):
        time.sleep(1 + number / 20)
        steps = steps + story(f"New line {number}.")
        with path.open("a") as stream:
            stream.write(claude_code(steps, session="s0")[path.stat().st_size :])
        began = time.monotonic()
        tab.wait_for_function(f"() => document.body.textContent.includes('New line {number}.')")
        delays.append(time.monotonic() - began)
    report("A new line shows on the open page", delays)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.environ.update(HOME=folder, AIM_HOME=f"{folder}/aim")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        with serving() as server:
            tab = browser.new_context(base_url=server.address, bypass_csp=True).new_page()
            create_account(tab, server)
            long_conversation(tab, Path(folder))
            watching(tab, Path(folder), server.process.pid)


if __name__ == "__main__":
    main()
