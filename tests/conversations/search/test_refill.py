"""After an upgrade has emptied the index, A.I.M. is in use while it is filled again."""

from django.db import connection

from conversations.index.index import the_index
from conversations.models import Conversation, MessageRow
from conversations.search.messages import search
from conversations.search.refill import refill, refill_some
from conversations.upkeep.delete import delete_conversation
from pipeline.engrams.chats import chats_with_error
from tests.stories import cursor, story


def test_chats_grow_and_are_deleted_while_the_index_is_filled(bring, owner, page):
    bring(cursor(story("Fix the mailer")), "a")
    doomed = bring(cursor(story("Drop the mailer")), "b").conversation
    the_index().clear()
    Conversation.objects.update(lacks_index=True)
    assert "2 of yours cannot be found yet" in page.get("/search/?q=mailer").text

    grown = bring(cursor(story("Fix the mailer", "Test the mailer")), "c").conversation
    delete_conversation(doomed)
    assert refill(Conversation.objects.all(), seconds=-1) == 1
    refill_some()
    found = [str(hit.snippet) for hit in search(owner, "mailer")]
    assert sorted(found) == ["Fix the mailer", "Test the mailer"]
    assert "cannot be found yet" not in page.get("/search/?q=mailer").text

    ids = list(MessageRow.objects.values_list("id", flat=True))
    delete_conversation(grown)
    assert the_index().holding(ids) == set()
    if connection.vendor == "sqlite":
        with connection.cursor() as rows:
            rows.execute("SELECT rowid FROM conversations_words('mailer')")
            assert rows.fetchall() == []


def test_an_error_is_found_in_chats_that_no_worker_has_indexed_yet(bring):
    error = "ValueError: the mailer has no sender address"
    chat = bring(cursor(story(error))).conversation
    the_index().clear()
    Conversation.objects.update(lacks_index=True)
    (mention,) = chats_with_error(Conversation.objects.all(), error)
    assert mention.conversation == chat
