import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from conversations.importer.uploads import INLINE_BYTES
from tests.stories import BUTTON, EVERYTHING, PROBLEM, SOLUTION, claude_code, openai, story


def upload(tab, **contents):
    files = [
        {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
        for name, content in contents.items()
    ]
    tab.locator("[type=file]").set_input_files(files)


@pytest.mark.essential
def test_upload_highlight_quarantine_search_restore_reincarnate(tab, home):
    # The second and third are chosen while the first is still being sent.
    tab.route("**/uploads/", lambda request: None)
    upload(tab, notes="Buy milk")
    upload(tab, chat=claude_code(EVERYTHING))
    upload(tab, more="Buy eggs")
    tab.unroute("**/uploads/")
    expect(tab.locator("#uploads .failed")).to_contain_text(["has no turns"] * 2)
    tick = tab.get_by_label("Tick Write a licence file")
    tick.check()
    upload(tab, other=claude_code(story("Say hello"), session="other"))
    expect(tab.locator("#results")).to_contain_text("Say hello")
    expect(tick).to_be_checked()
    tab.locator("#results").get_by_role("link", name="Write a licence file").click()
    transcript = tab.locator("#transcript")

    band = tab.locator(".band.flipflop")
    expect(band).to_contain_text("“Nevermind” withdraws the edits to page.html")
    expect(tab.locator(".row.person.tinted.flipflop")).to_have_count(3)
    tokens = tab.locator("#tokens-now").inner_text()
    band.get_by_role("button", name="Quarantine").dblclick()
    expect(transcript).to_contain_text("The previous 6 turns regarding the button were quarantined")
    expect(transcript).not_to_contain_text("make it blue")
    expect(tab.locator("#tokens-now")).not_to_have_text(tokens)
    assert "#2e6bff" in next(home.rglob("PRUNED_GRAVEYARD.jsonl")).read_text()

    tab.get_by_role("link", name="Graveyard", exact=True).click()
    tab.get_by_role("searchbox").fill("blue")
    expect(tab.locator(".entry mark")).to_have_text("blue")
    expect(tab.locator(".entry .said")).to_contain_text("#2e6bff")
    tab.get_by_text("Read in place").click()
    expect(tab.locator(".entry .transcript")).to_contain_text("Taken out again.")

    tab.get_by_role("button", name="Restore").click()
    expect(tab.locator(".entry")).to_contain_text("Restored")
    tab.get_by_role("link", name="Write a licence file").click()
    expect(transcript).to_contain_text("make it blue")
    expect(tab.locator("#tokens-now")).to_have_text(tokens)

    expect(tab.get_by_text("Ready to reincarnate")).to_be_visible()
    tab.get_by_role("button", name="Reincarnate").click()
    expect(tab.get_by_role("heading", name="Now open a fresh chat")).to_be_visible()
    tab.get_by_role("button", name="Copy the pulse").click()
    expect(tab.locator("#toasts")).to_have_text("Copied.")
    pulse = tab.evaluate("navigator.clipboard.readText()")
    assert PROBLEM in pulse and SOLUTION in pulse and "#2e6bff" not in pulse
    assert pulse == next(home.rglob("CURRENT_PULSE.md")).read_text()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download the flight recorder").click()
    assert "#2e6bff" in Path(download.value.path()).read_text()


def test_a_long_conversation_is_imported_by_the_worker_and_loads_as_you_scroll(tab):
    steps = story(*((f"Step {n}.", "Fine. " * 50) for n in range(10_000)), *BUTTON)
    content = json.dumps(openai(steps))
    assert len(content) > INLINE_BYTES
    upload(tab, long=content)
    tab.locator("#uploads").get_by_role("link", name="Step 0.").click(timeout=90_000)

    transcript = tab.locator("#transcript")
    expect(tab.locator(".row")).to_have_count(80)
    tab.locator(".more").scroll_into_view_if_needed()
    expect(transcript).to_contain_text("Step 60.")
    tab.locator("#prompts .part").nth(100).scroll_into_view_if_needed()
    tab.locator("#prompts").get_by_role("link", name="Step 5020.").click()
    expect(transcript.get_by_text("Step 5020.")).to_be_in_viewport()
    tab.locator("#map .bar").click()
    expect(tab.locator(".band")).to_be_in_viewport()
    tab.evaluate("scrollTo(0, 0)")
    expect(transcript).to_contain_text("Step 9970.")


def test_adjusting_and_cutting_a_range(tab):
    tab.get_by_role("button", name="Load the demo").click()
    band = tab.locator(".band.flipflop")
    band.get_by_role("link", name="Adjust").click()
    band.get_by_label("Starts at").select_option(label="Actually, make it blue")
    band.get_by_role("button", name="Save", exact=True).click()
    expect(tab.locator(".row.person.tinted.flipflop")).to_have_count(2)

    for number in (1, 4):
        tab.get_by_label(f"Select message {number}", exact=True).check()
    tab.get_by_role("button", name="Quarantine range").click()
    expect(tab.locator(".marker.manual")).to_contain_text("The previous 2 turns")
    tab.locator(".marker").get_by_role("button", name="Restore").click()
    expect(tab.locator("#transcript")).to_contain_text("Show the number of items")


def test_review_by_keyboard(tab):
    tab.get_by_role("button", name="Load the demo").click()
    tab.get_by_role("link", name="Review").click()
    cards = tab.locator(".suggestion")
    expect(cards.first).to_be_focused()
    count = cards.count()
    tab.keyboard.type("dduuq")  # faster than the server answers
    expect(cards.nth(0)).to_contain_text("Quarantined")
    expect(tab.locator("#open-count")).to_contain_text(f"All {count - 1} open")
    tab.keyboard.down("d")
    tab.keyboard.down("d")  # held
    tab.keyboard.up("d")
    expect(cards.nth(1)).to_contain_text("Dismissed")
    third = tab.locator(f"#{cards.nth(2).get_attribute('id')}")
    tab.keyboard.press("o")
    expect(tab.locator("#transcript")).to_be_visible()
    tab.go_back()
    expect(third).to_be_focused()
    expect(cards).to_have_count(count - 2)
    tab.keyboard.press("u")
    expect(cards).to_have_count(count - 1)
