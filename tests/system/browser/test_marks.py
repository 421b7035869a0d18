from playwright.sync_api import expect


def test_marking_a_eureka_by_keyboard_and_correcting_it(tab):
    tab.get_by_role("button", name="Load the demo").click()
    tab.get_by_label("Select message 1", exact=True).press("Space")
    width = tab.locator("#transcript").bounding_box()["width"]
    assert tab.locator(".row.chosen").bounding_box()["width"] > 0.9 * width
    tab.keyboard.press("e")
    band = tab.locator(".band.eureka", has_text="marked by hand")
    band.get_by_role("link", name="Adjust").click()
    band.get_by_label("Topic").fill("the item count")
    band.get_by_label("Error").fill("words that nobody said")
    band.get_by_role("button", name="Save", exact=True).click()
    expect(tab.locator("#toasts")).to_contain_text("That error is not in the span")
    expect(band.get_by_label("Topic")).to_have_value("the item count")

    band.get_by_label("Error").fill("number of items")
    band.get_by_role("button", name="Save", exact=True).click()
    expect(band.locator(".said")).to_contain_text("number of items")
    band.get_by_role("button", name="Quarantine").click()
    expect(tab.locator(".marker.eureka")).to_contain_text("regarding the item count")
    expect(tab.locator(".marker")).to_have_count(1)
