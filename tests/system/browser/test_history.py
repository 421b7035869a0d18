from pathlib import Path

from playwright.sync_api import expect

from tests.stories import EUREKA, OPENING, Exchange, claude_code, shell


def test_watch_a_clients_folder_follow_a_chat_and_search_it(tab, aim):
    log = Path.home() / ".claude/projects/shop/session.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text(claude_code(OPENING))
    tab.reload()
    tab.get_by_role("button", name="Watch Claude Code").click()
    tab.locator("#results").get_by_role("link", name=OPENING[0].prompt).click()
    expect(tab.locator("#transcript")).to_contain_text(OPENING[0].reply)

    with log.open("a") as stream:
        stream.write(claude_code(OPENING + EUREKA).removeprefix(claude_code(OPENING)))
    expect(tab.locator("#transcript")).to_contain_text("byte order mark")
    expect(tab.locator(".band.eureka")).to_be_visible()
    expect(tab.get_by_text("Ready to reincarnate")).to_be_visible()

    tab.get_by_role("link", name="Search").click()
    tab.get_by_role("searchbox").fill("boom")
    expect(tab.locator(".hits mark")).to_have_text("boom")
    tab.locator(".hits a").click()
    expect(tab.locator("#transcript mark")).to_be_in_viewport()

    lines = "ok\n" * 60_000
    steps = [Exchange(f"Run job {n}", "Done.", [shell("make", "Exit code 7")]) for n in range(30)]
    steps.insert(2, Exchange("Run all", "No.", [shell("make", f"{lines}Exit code 7\n{lines}")]))
    jobs = Path.home() / "jobs.jsonl"
    jobs.write_text(claude_code(steps, session="jobs"))
    aim("import", jobs)
    tab.goto("/search/?q=Exit+code+7")
    tab.get_by_role("link", name="Show more").click()
    deep = tab.locator(".hits li", has_text="ok ok").get_by_role("link")
    deep.click()
    expect(tab.locator("#transcript mark")).to_have_text("Exit code 7")
    expect(tab.locator("#transcript mark")).to_be_in_viewport()
    tab.go_back()
    expect(deep).to_be_focused()
    expect(deep).to_be_in_viewport()
