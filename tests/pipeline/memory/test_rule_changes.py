"""Which of the rules that were said reach agents: one for each subject, and no stock prompt."""

import pytest

from conversations.signals import conversation_reread
from pipeline.memory.verdicts import rivalries
from pipeline.models import Citation, Comparison


@pytest.mark.parametrize("days", [(0, 1), (1, 0)], ids=["in order", "backwards"])
@pytest.mark.parametrize(
    ("prompts", "facts"),
    [
        (
            ["We use Jest, and always squash commits.", "We've switched from Jest to Vitest."],
            ["Always squash commits.", "We've switched from Jest to Vitest."],
        ),
        (
            ["Never use class components.", "Class components are fine now."],
            ["Class components are fine now."],
        ),
        (
            ["Always run the tests.", "Fix the typo, don't run the tests."],
            ["Always run the tests."],
        ),
    ],
    ids=["half a sentence", "a candidate that lifts a ban", "a candidate for today"],
)
def test_a_change_holds_in_any_order_of_import(shop, prompts, facts, days):
    for day in days:
        shop.chat(prompts[day], day=day)
        shop.run()
    assert sorted(shop.facts) == facts


def test_where_the_wording_does_not_tell_the_later_is_given_and_the_pair_is_marked(shop):
    shop.chat("Always use moment for dates.")
    shop.chat("Add a calendar. Use luxon for dates.")
    shop.run()
    earlier, later = shop.fact("moment"), shop.fact("luxon")
    assert shop.facts == [later.text] and earlier.replaced_by == later
    links = rivalries(shop.waterfall, [earlier, later])
    assert links[later.pk] == {earlier.pk: Comparison.Link.UNSURE}


def test_forgetting_half_a_sentence_keeps_the_other_half_with_its_source(shop):
    shop.chat("We use Jest, and always squash commits.")
    shop.run()
    shop.chat("Forget the rule about Jest")
    shop.run()
    assert shop.facts == ["Always squash commits."]
    (source,) = shop.waterfall.facts.current().with_sources().get().sources
    assert source.saying.quote == "We use Jest, and always squash commits."


STOCK = (
    "Carry out the attached outline. Never reorder the steps. The checklist exists already, so tick"
    " each entry off once you have finished with it, and go on to the next."
)


def test_a_passage_that_chats_share_word_for_word_makes_only_a_candidate(shop):
    for title in ("Paging", "Exports"):
        shop.chat(f"{title}\n\n{STOCK}")
    shop.run()
    assert shop.facts == [] and shop.fact("reorder").state == "waiting"
    shop.chat("Never reorder the steps!")
    shop.run()
    assert shop.facts == ["Never reorder the steps."]


def test_a_stock_prompt_that_an_earlier_version_stored_becomes_a_candidate(shop):
    chats = [shop.chat(f"{title}\n\n{STOCK}", "Always use tabs") for title in ("Paging", "Exports")]
    shop.run()
    for citation in Citation.objects.all():
        del citation.data["passage"]
        citation.save()
    shop.chat("Never log passwords")
    shop.run()
    assert len(shop.facts) == 3
    for chat in chats:
        with shop.committing():
            conversation_reread.send(type(chat), conversation=chat)
    assert shop.facts == ["Always use tabs.", "Never log passwords."]
    assert "reorder" not in shop.memory
