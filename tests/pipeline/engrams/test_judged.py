import pytest

from conversations.graveyard import review
from conversations.graveyard.quarantine import quarantine, restore
from conversations.judge.requests import pending, take_answer
from conversations.models import Conversation, Cut
from pipeline.engrams import forge, share
from pipeline.engrams.models import Engram
from tests.judged import ERROR, EUREKA, FIX, SUBTLE, answer
from tests.stored import span_of
from tests.stories import Exchange, claude_code, story


@pytest.fixture
def judged(bring):
    """Import the first turns of the chat, and have a judge find these episodes in them."""

    def judged(turns, *episodes, steps=SUBTLE):
        chat = bring(claude_code(steps[:turns])).conversation
        (request,) = pending(Conversation.objects.all())
        take_answer(request, answer(*episodes))
        forge.catch_up()
        return chat

    return judged


def test_a_clear_eureka_becomes_a_private_engram_and_nothing_is_cut(judged):
    judged(5, EUREKA)
    engram = Engram.objects.get()
    assert (engram.title, engram.content.error) == (EUREKA["topic"], ERROR)
    assert engram.content.solution == FIX and not engram.is_shared and not Cut.objects.exists()


def test_it_follows_a_dismissal_and_a_correction(judged):
    span = span_of(judged(5, EUREKA), "eureka")
    review.dismiss(span)
    forge.catch_up()
    assert Engram.objects.get().withdrawn
    review.reopen(span)
    review.adjust(span, None, None, topic="rounding each line", error="")
    forge.catch_up()
    engram = Engram.objects.get()
    assert (engram.withdrawn, engram.title, engram.content.error) == (
        False,
        "rounding each line",
        "",
    )


@pytest.mark.parametrize("was_cut", [False, True])
@pytest.mark.parametrize("later", [[], [EUREKA | {"kind": "loop"}]])
def test_a_later_answer_can_withdraw_it(judged, later, was_cut):
    chat = judged(4, EUREKA)
    if was_cut:
        restore(quarantine(span_of(chat, "eureka")))
    judged(9, *later)
    assert Engram.objects.get().withdrawn


@pytest.mark.parametrize(
    "change", [{"topic": "a cent too much"}, {"last": 4, "topic": "a cent too much"}]
)
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_later_answer_revises_it_but_never_brings_it_back(judged, owner, change, is_deleted):
    steps = [*SUBTLE[:4], Exchange("A fourth", "Credit notes are rounded once too."), *SUBTLE[4:]]
    judged(4, EUREKA, steps=steps)
    if is_deleted:
        share.delete(owner, Engram.objects.get())
    judged(10, EUREKA | change, steps=steps)
    engram = Engram.objects.get()
    assert (engram.erased, engram.title) == (is_deleted, "" if is_deleted else "a cent too much")
    assert not engram.withdrawn


def test_one_whose_fix_is_never_stated_waits_to_be_accepted(judged):
    steps = [*SUBTLE[:3], *story(("And a third", "Let me look again.")), *SUBTLE[4:]]
    chat = judged(5, EUREKA, steps=steps)
    assert not Engram.objects.exists() and not forge.due()
    review.accept(span_of(chat, "eureka"))
    forge.catch_up()
    assert Engram.objects.get().content.solution == "Let me look again."
