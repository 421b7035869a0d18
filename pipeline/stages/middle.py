"""The Proposer, the Refiner and the Consolidator. Their reasoning is in `pipeline.distil`."""

from collections.abc import Callable, Sequence

from pipeline.distil.deltas import Batch
from pipeline.distil.known import Known
from pipeline.distil.proposing import Report, propose
from pipeline.distil.refining import consolidate, refine
from pipeline.models import Item, Stage, Waterfall
from pipeline.stages.tally import Tally
from pipeline.storage.config import Config
from pipeline.storage.facts import known_in
from pipeline.storage.items import consume, count, input_of, save_batch
from pipeline.storage.waterfalls import locked

Work = Callable[[Sequence[Item], Known], Sequence[Batch]]


def proposer(waterfall: Waterfall, config: Config) -> Tally:
    def work(reports: Sequence[Item], known: Known) -> list[Batch]:
        return [propose([Report(item.title, item.report) for item in reports], known)]

    return _run(waterfall, config, Stage.PROPOSER, work)


def refiner(waterfall: Waterfall, config: Config) -> Tally:
    def work(proposals: Sequence[Item], known: Known) -> list[Batch]:
        return [refine([item.batch for item in proposals], known)]

    return _run(waterfall, config, Stage.REFINER, work)


def consolidator(waterfall: Waterfall, config: Config) -> Tally:
    def work(days: Sequence[Item], known: Known) -> list[Batch]:
        return consolidate([item.batch for item in days], known)

    return _run(waterfall, config, Stage.CONSOLIDATOR, work)


def _run(waterfall: Waterfall, config: Config, stage: Stage, work: Work) -> Tally:
    with locked(waterfall):
        if not (items := list(input_of(waterfall, stage))):
            return Tally()
        made = list(filter(None, work(items, known_in(waterfall, stage))))
        for batch in made:
            save_batch(waterfall, stage, batch)
        consume(waterfall, items, config)
        count(waterfall, stage, len(items), len(made))
    return Tally(len(items), len(made))
