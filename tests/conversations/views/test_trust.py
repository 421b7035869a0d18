import re
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django_q.models import OrmQ

from conversations.graveyard.detection import rerun_project
from conversations.graveyard.quarantine import quarantine, quarantine_range
from conversations.models import Conversation, Span
from conversations.projects.projects import project_named, set_mode
from tests.stored import span_of
from tests.stories import BUTTON, EUREKA, EVERYTHING, claude_code, story, survey

OLD = "content of src/m0.py"


@pytest.fixture
def worker(django_capture_on_commit_callbacks):
    """Send a request, and run the reruns that it queued. Returns how many there were."""

    def work(send):
        with django_capture_on_commit_callbacks(execute=True):
            assert send().status_code == 302
        queue = (queued.task for queued in OrmQ.objects.all())
        tasks = [task for task in queue if task["func"].endswith(".rerun_project")]
        OrmQ.objects.all().delete()
        for task in tasks:
            rerun_project(*task["args"])
        return len(tasks)

    return work


def test_stale_output_has_one_band_and_tints_nothing(page, bring):
    conversation = bring(claude_code(survey(14))).conversation
    text = page.get(conversation.get_absolute_url()).text
    assert text.count('class="band stale"') == 1
    assert len(re.findall(r"<summary>.*>stale</span>", text)) == 4
    assert "tinted" not in text and "Adjust" not in text
    assert page.get(f"/spans/{span_of(conversation, 'stale').pk}/adjust/").status_code == 404


def test_a_masked_result_shows_as_its_line_and_is_read_beside_its_call(page, bring):
    conversation = bring(claude_code(survey(14))).conversation
    cut = quarantine(span_of(conversation, "stale"))
    for view in ("", "?view=agent"):
        text = page.get(conversation.get_absolute_url() + view).text
        assert text.count("[Stale output set aside") == 4
        assert "file_path: src/m0.py" in text and OLD not in text
    entry = page.get(cut.get_absolute_url()).text
    assert re.findall(r"<b>Read</b><span class=\"line\">([^<]+)", entry) == [
        f"src/m{number}.py" for number in range(4)
    ]
    assert "Explain" not in entry.partition('class="transcript"')[2]


def test_the_previews_warn_of_standing_edits_and_weigh_the_cut(page, bring):
    # Long enough to outweigh its marker.
    wordy = replace(EUREKA[1], reply=EUREKA[1].reply * 10)
    conversation = bring(claude_code([EUREKA[0], wordy, EUREKA[2], *survey(1)])).conversation
    Conversation.objects.update(active_at=timezone.now())
    Span.objects.update(fix={"error": "<b>boom", "files": ["export.py"], "check": "make export"})
    for address in (conversation.get_absolute_url(), "/review/"):
        text = page.get(address).text
        assert "Its edits still stand in <code>env.sh</code>" in text
        assert "<code>&lt;b&gt;boom</code>" in text and "<code>make export</code>" in text
        assert re.search(r"repays the lost prompt cache after [\d,]+ requests", text)


def test_edits_that_were_taken_back_raise_no_warning(page, bring):
    text = page.get(bring(claude_code(BUTTON)).conversation.get_absolute_url()).text
    assert "still stand" not in text and "Together the suggested cuts save" in text


def test_an_open_page_is_told_of_an_automatic_cut(page, owner, bring):
    set_mode(owner, project_named("shop"), "auto")
    conversation = bring(claude_code(BUTTON[:2]), project="shop").conversation
    bring(claude_code(BUTTON))
    text = page.get(
        f"/conversations/{conversation.pk}/changes/?revision={conversation.revision}"
    ).text
    assert "Quarantined automatically" in text
    page.post(re.search(r'action="(/spans/\d+/restore/)"', text)[1])
    assert "automatically" not in page.get(conversation.get_absolute_url()).text


def test_the_projects_page_sets_the_mode_and_detects_again(page, bring, worker):
    conversation = bring(claude_code(EVERYTHING)).conversation
    address = f"/projects/{conversation.project_id}"
    assert worker(lambda: page.post(f"{address}/mode/", {"mode": "loud"})) == 0
    assert worker(lambda: page.post(f"{address}/mode/", {"mode": "off"})) == 1
    assert not Span.objects.exists()
    assert 'value="off" aria-pressed="true"' in page.get("/projects/").text
    page.post(f"{address}/mode/", {"mode": "suggest"})
    assert worker(lambda: page.post(f"{address}/detect/")) == 1
    assert Span.objects.count() == 2


def test_a_phrase_added_in_the_admin_is_detected(page, bring, worker):
    steps = [*BUTTON[:2], *story("Banana the button")]
    project = bring(claude_code(steps), project="shop").conversation.project
    form = {"name": "shop", "mode": "suggest"}
    for inline in ("phrases", "aliases"):
        form |= {f"{inline}-TOTAL_FORMS": 0, f"{inline}-INITIAL_FORMS": 0}
    listing = "/admin/conversations/project/"
    assert worker(lambda: page.post(f"{listing}{project.pk}/change/", form)) == 0
    form |= {"phrases-TOTAL_FORMS": 1, "phrases-0-text": "banana", "phrases-0-meaning": "reversal"}
    assert worker(lambda: page.post(f"{listing}{project.pk}/change/", form)) == 1
    assert Span.objects.get().kind == "flipflop"
    action = {"action": "detect_again", "_selected_action": project.pk}
    assert worker(lambda: page.post(listing, action)) == 1


def test_queries_do_not_grow_with_the_suggestions(page, bring):
    def queries(repeats):
        content = claude_code(EVERYTHING * repeats + survey(14), session=f"s{repeats}")
        conversation = bring(content, f"c{repeats}").conversation
        quarantine_range(conversation, 0, 1)
        counts = []
        for address in ("/review/", conversation.get_absolute_url()):
            with CaptureQueriesContext(connection) as seen:
                page.get(address)
            counts.append(len(seen))
        return counts

    assert queries(2) == queries(4)


def test_a_card_quotes_a_solution_without_its_markup(page, bring):
    solved = replace(EUREKA[2], reply="## Cause\nThe **`sep`** in f(**a, **b) was wrong. <EUREKA>")
    bring(claude_code([*EUREKA[:2], solved]))
    assert "Cause The <code>sep</code> in f(**a, **b) was wrong." in page.get("/review/").text
