"""What holds the query as it was typed comes first, in every search."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from conversations.graveyard.quarantine import quarantine_range
from conversations.index.verbatim import Closeness, Verbatim
from conversations.models import Conversation, Cut
from conversations.search.for_agents import recall, recall_entries
from conversations.search.graveyard import quote_matches, search_entries
from conversations.search.messages import search, search_by_conversation
from conversations.sharing.read import search_shared
from conversations.sharing.share import share
from tests.stories import Exchange, anthropic, claude_code, cursor, shell, story

ERROR = "Error value is not checked"
# It has each word more often than a snippet considers.
LOG = "checked error, a value\n" * 500 + f"main.go:7: {ERROR} (lint)\n" + "ok\n" * 500


def marked(snippet):
    return [text for text, is_match in snippet.parts if is_match]


@pytest.mark.parametrize(
    ("query", "text", "closeness"),
    [
        ("Exit code 1", "Exit  code\n1.", Closeness.AS_TYPED),
        ("exit code 1", "EXIT CODE 1", Closeness.AS_TYPED),
        ("Exit code 1", "exit code 1", Closeness.OTHER_CASE),
        ("Exit code 1", "Exit code 128", Closeness.SCATTERED),
        ("exit code", "atexit code", Closeness.SCATTERED),
        ("a.b()", "a b", Closeness.SCATTERED),
        ('"it is" gone', "it is gone", Closeness.AS_TYPED),
        ('No module "yaml" here', r"No module \"yaml\" here", Closeness.AS_TYPED),
        ("error 5", "请看error 5的信息", Closeness.AS_TYPED),
    ],
)
def test_what_counts_as_verbatim(query, text, closeness):
    assert Verbatim(query).find(text)[0] is closeness


def test_an_error_deep_in_output_comes_before_prose_with_its_words(bring, owner):
    near = [ERROR.lower(), "Errors: value is not checking"]
    steps = story(*near, *["The error is that no value was checked"] * 40)
    chat = bring(claude_code([Exchange("Lint", "No.", [shell("lint", LOG)]), *steps])).conversation
    everything = Conversation.objects.all()
    share(chat)
    for hits in (
        search(owner, ERROR, 3),
        recall(everything, ERROR, 3),
        search_shared(everything, ERROR, 3),
    ):
        assert [marked(hit.snippet) for hit in hits[:2]] == [[ERROR], [ERROR.lower()]]
    assert [str(hit.snippet) for hit in search(owner, ERROR, 3)[1:]] == near

    output = quarantine_range(chat, 0, 3)
    quarantine_range(chat, 8, 60)
    entries = quote_matches(search_entries(Cut.objects.all(), ERROR))
    assert len(entries) == 2 and entries[0].cut == output
    assert marked(entries[0].quotes[0].snippet) == [ERROR]
    assert next(iter(recall_entries(everything, ERROR))) == output


def test_a_paste_may_begin_and_end_inside_a_word(bring, owner):
    line = "Refusing to merge the two histories because they have no commit in common"
    scattered = "merge histories: two, no common commit, because they have to"
    bring(claude_code([Exchange(scattered, "Hm.", [shell("git pull", line)])]))
    assert marked(search(owner, line[3:-3])[0].snippet) == [line[3:-3]]


def test_a_word_comes_before_its_other_forms(bring, owner):
    bring(claude_code([Exchange("Kill it", "It kills.", [shell("make", "Killed")])]))
    assert str(search(owner, "Killed")[0].snippet) == "Killed"


def test_a_link_names_the_match_that_its_snippet_shows(bring, owner):
    bring(claude_code(story("The disk. " + "Other words. " * 50 + "The disk is nearly full.")))
    (hit,) = search(owner, "full disk")
    place = parse_qs(urlsplit(hit.url).query)
    assert (place["block"], place["mark"], place["skip"]) == (["0"], ["disk", "full"], ["1"])


def test_an_entry_is_not_found_by_what_stayed_of_its_message(bring):
    steps = [Exchange("Look", "Seen.", [shell("ls", "zebra.py"), shell("pwd", "/srv")]), "Bye"]
    chat = bring(json.dumps(anthropic(story(*steps)))).conversation
    cut = quarantine_range(chat, 0, 3)
    cuts, results = chat.cuts.all(), chat.messages.get(position=2).pk
    assert len(search_entries(cuts, "zebra")) == 1
    cut.blocks = [block for block in cut.blocks if block[:2] != [results, 0]]
    cut.save()
    assert (len(search_entries(cuts, "zebra")), len(search_entries(cuts, "srv"))) == (0, 1)


def test_a_conversation_with_all_of_the_best_hits_crowds_out_no_group(bring, owner, page):
    loud = bring(cursor(story(*["Mailer"] * 110)), "a").conversation
    quiet = bring(cursor(story("Something about the mailer, once")), "b").conversation
    groups = search_by_conversation(owner, "mailer")
    assert [(group.conversation, len(group.hits)) for group in groups] == [(loud, 3), (quiet, 1)]
    grouped = page.get("/search/?q=mailer&group=conversation").text
    assert grouped.count("<mark>") == 4 and f"conversation={loud.pk}" in grouped
    within = page.get(f"/search/?q=mailer&group=conversation&conversation={quiet.pk}").text
    assert within.count("<mark>") == 1
