"""Reports hold only those of a judge's words that a person took."""

from pipeline.models import Item, Stage
from tests.judged import SUBTLE, WHOLE
from tests.stored import judge


def test_a_judges_own_words_reach_no_report_unasked(shop):
    shop.chat(*SUBTLE)
    shop.do(judge, WHOLE)
    shop.run(Stage.HARVESTER)
    report = str(list(Item.objects.values()))
    assert "Probably dropped" in report
    assert "front page carousel" not in report and "blank labels" not in report
