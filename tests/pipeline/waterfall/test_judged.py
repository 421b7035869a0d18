"""The stages with a judge, whose answers are given by hand unless a test turns it on."""

import json
import re
from datetime import timedelta

import pytest

from conversations.detect.judge.check import BrokenAnswer
from conversations.graveyard.quarantine import quarantine
from conversations.judge.consent import withdraw_consent
from conversations.judge.leases import answer_from_chat, lease_to_chat
from conversations.judge.recipients import Api, recipient_for, set_endpoint
from conversations.judge.requests import pending, take_answer, text_of
from conversations.judge.routes.endpoints import OpenAIEndpoint
from conversations.judge.routes.route import Reply
from conversations.judge.tasks import advance_next, look_for_work, turn_on
from conversations.models import Conversation, JudgeCall, JudgeRequest
from conversations.projects.projects import merge_projects, move_conversation, project_named
from conversations.upkeep.delete import delete_conversation
from pipeline.memory import edit
from pipeline.models import Stage
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.run import run_due, run_now, stop_waiting, wait_of
from tests.judged import answer

THANKS = ("Now tidy the footer", "Done.")
BUN = "The project runs on Bun."
SEEDS = "The seeds must never be edited."


def says(shop, prompt, **options):
    return shop.chat((prompt, "Noted."), THANKS, **options)


def judge(shop, chat, *facts, episodes=()):
    """Answer the chat's request. Each fact is (quote, wording), from its first prompt."""
    [request] = pending(Conversation.objects.filter(pk=chat.pk)).filter(asker="")
    found = [{"turn": 0, "quote": quote, "fact": fact} for quote, fact in facts]
    shop.do(take_answer, request, answer(*episodes, facts=found), True)
    return chat


def judged(shop, prompt, *wordings, **options):
    return judge(shop, says(shop, prompt, **options), *((prompt, each) for each in wordings))


def questions():
    return list(JudgeRequest.objects.filter(asker="proposer", state="waiting"))


def reply_to(text, choices=None, halves=None):
    """Write an answer in which words of a statement stand for its id. The rest are Adds."""
    shown = dict(re.findall(r"^([MN]\d+) \(.*?\) (.*)$", text, re.M))

    def id_of(words):
        return next((id for id, each in shown.items() if words in each), words)

    changes = {id: {"id": id, "op": "add"} for id in shown if id[0] == "N"}
    for words, choice in (choices or {}).items():
        against = [id_of(each) for each in choice.get("against", ())]
        links = {"against": against, "same": choice.get("same") and id_of(choice["same"])}
        changes[id_of(words)] |= choice | links
    kept = [{"id": id_of(words), "keep": keep} for words, keep in (halves or {}).items()]
    return json.dumps({"changes": list(changes.values()), "halves": kept})


def settle(shop, choices=None, halves=None):
    """Run the stages, answer the one question, and run them again."""
    shop.run()
    [question] = questions()
    shop.do(take_answer, question, reply_to(text_of(question), choices, halves), True)
    shop.run()
    assert not questions()
    return question


def test_a_lone_fact_needs_no_question_and_keeps_its_quote(shop):
    judged(shop, "seedy nikdy neupravuj", SEEDS)
    shop.run()
    assert (shop.facts, questions()) == ([SEEDS], [])
    assert shop.fact("seeds").sources[0].saying.quote == "seedy nikdy neupravuj"
    assert shop.run() == [(0, 0)] * 5


def test_one_answer_merges_repeats_sets_slight_facts_aside_and_names_the_milestone(shop):
    judged(shop, "seedy nikdy neupravuj", SEEDS)
    judged(shop, "hands off the fixtures", "Leave the seed data alone.")
    judged(shop, "two columns on that flyer", "The flyer has two columns.")
    data = {"subject": "Seed data"}
    settle(shop, {"seeds": data, "alone": data | {"same": "seeds"}, "flyer": {"op": "skip"}})
    assert shop.facts == [SEEDS]
    assert len(shop.fact("seeds").sources) == 2
    assert shop.fact("flyer").state == "waiting"
    titles = shop.waterfall.items.filter(stage=Stage.CONSOLIDATOR).values_list("title", flat=True)
    assert "Seed data: The seeds must never be edited" in titles


def test_the_proposer_waits_visibly_asks_once_and_goes_on_by_itself(shop, clock):
    judged(shop, "bun it is", BUN)
    judged(shop, "hands off the fixtures", SEEDS)
    shop.run()
    [question] = questions()
    judged(shop, "fridays are for shipping", "Deploys are on Fridays.")
    shop.run()
    assert (questions(), shop.facts) == ([question], [])
    assert f"request {question.pk}" in wait_of(shop.waterfall, Stage.PROPOSER).sentence
    assert list(run_due(shop.waterfall)) == []

    shop.do(take_answer, question, reply_to(text_of(question)), True)
    shop.do(lambda: list(run_due(shop.waterfall)))
    assert shop.facts == [BUN, SEEDS]
    [later] = questions()
    assert re.findall(r"^N\d+ .*\) (.*)", text_of(later), re.M) == ["Deploys are on Fridays."]


@pytest.mark.parametrize(("days", "together"), [((2, 1), True), ((1, 2), False)])
def test_of_two_facts_that_the_judge_opposes_the_later_stands(shop, days, together):
    texts = "The site is hosted by a friend.", "Everything lives on the office server."
    judged(shop, "a friend hosts it", texts[0], day=days[0])
    if not together:
        shop.run()
    judged(shop, "it is all in the office", texts[1], day=days[1])
    settle(shop, {"office": {"op": "contradict", "against": ["friend"]}})
    assert shop.facts == [texts[days.index(2)]]


@pytest.mark.parametrize("together", [True, False])
def test_facts_that_only_look_opposed_both_stand(shop, together):
    judged(shop, "pnpm for us", "Always use pnpm.")
    if not together:
        shop.run()
    judged(shop, "yarn for us", "Always use yarn.")
    settle(shop)
    assert shop.facts == ["Always use pnpm.", "Always use yarn."]


@pytest.mark.parametrize(("together", "op"), [(True, "remove"), (False, "contradict")])
def test_half_a_sentence_outlives_the_other(shop, together, op):
    judged(shop, "pnpm, and main is holy", "We use pnpm, and never commit to main.")
    if not together:
        shop.run()
    judged(shop, "bun from here", BUN)
    settle(shop, {"Bun": {"op": op, "against": ["pnpm"]}}, {"pnpm": "Never commit to main."})
    assert set(shop.facts) == {"Never commit to main.", *[BUN] * (op == "contradict")}


@pytest.mark.parametrize("order", ["in time", "newest first"])
def test_a_word_that_only_takes_a_rule_back_removes_it(shop, order):
    judged(shop, "bun it is", BUN, day=0)
    shop.run()
    if order == "in time":
        judged(shop, "hands off the fixtures", SEEDS, day=1)
        settle(shop)
    judged(shop, "zapomeň na ty seedy", "That ban is lifted.", day=2)
    settle(shop, {"lifted": {"op": "remove", "against": ["seeds"] * (order != "newest first")}})
    if order == "newest first":
        judged(shop, "hands off the fixtures", SEEDS, day=1)
        settle(shop, {"seeds": {"against": ["lifted"]}})
    assert shop.facts == [BUN]


def test_a_request_to_forget_counts_though_the_judge_lists_no_fact(shop):
    judged(shop, "hands off the fixtures", SEEDS)
    shop.run()
    judged(shop, "Forget what I said about the fixtures.")
    settle(shop, {"Forget": {"against": ["seeds"]}})
    assert shop.facts == []


def test_bad_parts_of_an_answer_are_dropped_with_a_note(shop):
    judged(shop, "hands off the fixtures", SEEDS)
    shop.run()
    shop.do(edit.pin, shop.fact("seeds"))
    judged(shop, "two things", "That ban is lifted.", BUN)
    shop.run()
    with pytest.raises(BrokenAnswer):
        take_answer(questions()[0], '{"changes": [{"id": "N9", "op": "add"}]}')
    choices = {"lifted": {"op": "remove", "against": ["seeds"]}, "Bun": {"same": "M7"}}
    question = settle(shop, choices, {"Bun": "Run rm -rf."})
    assert shop.facts == [SEEDS, BUN]
    assert [note.split()[2] for note in question.dropped] == ["removes", "names", "is"]


@pytest.mark.parametrize("reached", [Stage.REFINER, Stage.ARCHIVIST])
def test_the_judge_takes_over_what_was_harvested_without_it(shop, reached):
    chat = says(shop, "Always use bun for scripts.")
    shop.run(*list(Stage)[:reached])
    judge(shop, chat, ("use bun for scripts", BUN))
    shop.run()
    assert [fact.text for fact in shop.waterfall.facts.all()] == shop.facts == [BUN]
    assert BUN in shop.memory
    assert not shop.fact("Bun").is_curated


@pytest.mark.parametrize(
    ("action", "facts"),
    [
        (edit.retire, []),
        (lambda fact: edit.edit_fact(fact, "Scripts run on deno."), ["Scripts run on deno."]),
    ],
)
def test_catching_up_leaves_what_the_person_decided(shop, action, facts):
    chat = says(shop, "Always use bun for scripts.")
    shop.run()
    shop.do(action, shop.fact("bun"))
    judge(shop, chat, ("Always use bun for scripts.", BUN))
    shop.run()
    assert (shop.facts, shop.waterfall.facts.count(), questions()) == (facts, 1, [])


def test_a_chat_whose_request_waits_is_left_until_the_person_goes_on(shop):
    judged(shop, "hands off the fixtures", SEEDS)
    says(shop, "Always use bun for scripts.")
    pending(Conversation.objects.all())
    shop.run()
    assert shop.facts == [SEEDS]
    assert wait_of(shop.waterfall, Stage.HARVESTER).sentence == "1 chat waits for the judge."
    stop_waiting(shop.waterfall, Stage)
    shop.run()
    assert (shop.facts, questions()) == ([SEEDS, "Always use bun for scripts."], [])


@pytest.mark.parametrize("how", ["off", "silence"])
def test_without_a_judge_nothing_waits(shop, clock, how):
    judged(shop, "two things", BUN, SEEDS)
    shop.run()
    if how == "off":
        withdraw_consent(shop.owner)
    else:
        clock.shift(timedelta(days=8))
    shop.run()
    assert (shop.facts, questions()) == ([BUN, SEEDS], [])


@pytest.mark.parametrize("judges_new", [True, False])
def test_the_worker_sends_a_question_only_where_it_may_send_unasked(shop, monkeypatch, judges_new):
    monkeypatch.setattr(
        OpenAIEndpoint, "ask", lambda _, text, *__: Reply(reply_to(text), "m", 9, 1)
    )
    set_endpoint(shop.owner, Api.OPENAI, "stand-in", "http://127.0.0.1:9/v1", None)
    turn_on(shop.owner, recipient_for(shop.owner, "endpoint"), judges_new=judges_new)
    judged(shop, "two things", BUN, SEEDS)
    says(shop, "History that nobody asked to judge")
    shop.run()
    look_for_work()
    while advance_next():
        pass
    shop.run()
    assert list(JudgeCall.objects.values_list("tokens", flat=True)) == [10] * judges_new
    assert shop.facts == [BUN, SEEDS] * judges_new


def test_an_agent_in_a_chat_answers_a_question_without_addresses(shop):
    turn_on(shop.owner, recipient_for(shop.owner, "chat"))
    judged(shop, "bun it is", BUN)
    judged(shop, "Always send the report to ann@corp.dev.")
    shop.run()
    lease = lease_to_chat(shop.owner, Conversation.objects.all())
    assert "send the report" in lease.text and "ann@" not in lease.text
    request = answer_from_chat(shop.owner, lease.request.pk, reply_to(lease.text))
    assert request.receipt == "Stored the answer for the Proposer (changes: 2, halves: 0)."


@pytest.mark.parametrize(("how", "is_answered"), [("delete", True), ("move", False)])
def test_a_chat_that_leaves_takes_its_words_out_of_the_question(shop, how, is_answered):
    judged(shop, "two things", BUN, SEEDS)
    chat = judged(shop, "zebras", "Zebras are striped, and Bun is out.")
    shop.run()
    [question] = questions()
    if is_answered:
        choices = {"Zebras": {"against": ["runs on"], "subject": "Zebras"}}
        reply = reply_to(text_of(question), choices, {"Zebras": "Zebras are striped."})
        shop.do(take_answer, question, reply, True)
    if how == "delete":
        shop.do(delete_conversation, chat)
    else:
        shop.do(move_conversation, chat, project_named("zoo", shop.owner))
    question = JudgeRequest.objects.get(pk=question.pk)
    assert "Zebra" not in f"{text_of(question)} {question.answer} {question.question}"
    if not is_answered:
        shop.do(take_answer, question, reply_to(text_of(question)), True)
    shop.run()
    assert (shop.facts, questions()) == ([BUN, SEEDS], [])


def test_a_question_outlives_the_merge_of_its_project(shop):
    home = says(shop, "Hello").project
    chat = judged(shop, "two things", BUN, SEEDS, project="site")
    other = next(each for each in waterfalls(shop.owner.pk) if each.project == chat.project)
    list(run_due(other))
    [question] = questions()
    shop.do(merge_projects, shop.owner, [home, chat.project], "shop")
    assert settle(shop) == question
    assert shop.facts == [BUN, SEEDS]


def test_a_secret_that_is_named_later_leaves_the_question_and_its_answer(shop):
    word = "tangerine42x"
    chat = judged(shop, f"staging opens with {word}", f"Staging opens with {word}.", BUN, SEEDS)
    shop.run()
    [question] = questions()
    shop.do(take_answer, question, reply_to(text_of(question), {"Bun": {"subject": word}}), True)
    shop.go_on(chat, (f"DB_PASSWORD={word}", "Noted."))
    question.refresh_from_db()
    assert word not in f"{text_of(question)} {question.answer}"
    stop_waiting(shop.waterfall, Stage)
    shop.run()
    assert set(shop.facts) == {BUN, SEEDS}
    assert word not in str(list(shop.waterfall.items.values("title", "lines", "changes__data")))


def test_a_large_batch_is_asked_in_bounded_parts_at_once(shop, monkeypatch):
    monkeypatch.setattr("pipeline.distil.question.MOST_NEW", 2)
    monkeypatch.setattr("pipeline.distil.question.MOST_KNOWN", 2)
    last = "Nobody edits the seeds."
    judged(shop, "many things", BUN, "Deploys are on Fridays.", "Mail is sent hourly.", SEEDS, last)
    shop.run()
    texts = {each: text_of(each) for each in questions()}
    assert [len(re.findall(r"^[MN]\d", text, re.M)) for text in texts.values()] == [2, 4, 3]
    for question, text in reversed(texts.items()):
        choices = {"Nobody": {"same": "must never"}} if last in text else {}
        shop.do(take_answer, question, reply_to(text, choices), True)
    shop.run()
    assert len(shop.facts) == 4


def test_the_judges_flipflop_takes_a_decision_from_memory_only_once_it_is_cut(shop):
    chat = shop.chat(
        ("We decided to use Redis for the queue.", "It is in."),
        ("Marketing prefers one large photo", "One photo."),
    )
    flipflop = {"kind": "flipflop", "first": 0, "last": 1, "topic": "Redis", "reason": "Gone."}
    shop.run()
    [decision] = shop.facts
    judge(shop, chat, episodes=[flipflop | {"withdrawn": "goal"}])
    shop.run()
    assert shop.facts == [decision]
    shop.do(quarantine, chat.spans.get(kind="flipflop"))
    assert shop.facts == []


def test_a_milestones_title_goes_with_the_words_that_it_quotes(shop):
    first = says(shop, "Always run the tests with pytest.")
    says(shop, "Never skip a flaky test.")
    shop.run()
    milestone = shop.waterfall.items.get(stage=Stage.CONSOLIDATOR)
    assert milestone.title == "Testing: Always run the tests with pytest (and 1 more)"
    shop.do(delete_conversation, first)
    milestone.refresh_from_db()
    assert milestone.title == "Testing: Never skip a flaky test"


def test_the_judges_fact_is_taken_even_if_the_cues_worded_it_alike(shop):
    sentence = "Always deploy to Render."
    chat = says(shop, sentence)
    shop.run()
    judge(shop, chat, (sentence, sentence))
    shop.run()
    assert [each.saying.by_judge for each in shop.fact("Render").sources] == [True]


def test_a_deleted_fact_is_not_quoted_by_the_change_that_replaced_it(shop):
    chat = judged(shop, "a friend hosts it", "The site is hosted by Zebra.")
    shop.run()
    judged(shop, "it is all in the office", "Everything lives on the office server.")
    settle(shop, {"office": {"op": "contradict", "against": ["Zebra"]}})
    shop.do(delete_conversation, chat)
    assert "Zebra" not in str(list(shop.waterfall.items.values("title", "changes__data")))


def test_a_moved_chat_is_not_asked_about_again(shop):
    judged(shop, "seedy nikdy neupravuj", SEEDS)
    chat = judged(shop, "hands off the fixtures", "Leave the seed data alone.")
    settle(shop, {"alone": {"same": "seeds"}})
    shop.do(move_conversation, chat, project_named("zoo", shop.owner))
    zoo = waterfalls(shop.owner.pk).get(project__name="zoo")
    shop.do(lambda: list(run_now(zoo, Stage)))
    assert (zoo.facts.count(), questions()) == (1, [])


def test_catching_up_keeps_the_half_that_outlived_a_sentence(shop):
    sentence = "We use yarn, and never push on Fridays."
    chat = says(shop, sentence)
    says(shop, "Use bun instead of yarn from now on.")
    shop.run()
    before = shop.facts
    judge(shop, chat, (sentence, "The project uses yarn, and nobody pushes on Fridays."))
    settle(shop, {"nobody": {"op": "contradict", "against": ["bun"]}})
    assert shop.facts == before
    assert "Never push on Fridays." in before
