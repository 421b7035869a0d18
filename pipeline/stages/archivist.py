"""The Archivist: milestones become facts, each with its engram, and memory is written."""

from pipeline.models import Commit, CommitLine, Stage, Waterfall
from pipeline.stages.tally import Tally
from pipeline.storage.config import Config
from pipeline.storage.facts import committing
from pipeline.storage.items import consume, count, input_of
from pipeline.storage.waterfalls import locked

_NEW = (CommitLine.Op.ADD, CommitLine.Op.CONTRADICT)


def archivist(waterfall: Waterfall, config: Config) -> Tally:
    with locked(waterfall):
        if not (milestones := list(input_of(waterfall, Stage.ARCHIVIST))):
            return Tally()
        with committing(waterfall, Commit.Author.ARCHIVIST) as draft:
            draft.apply(delta for item in milestones for delta in item.batch.deltas)
        consume(waterfall, milestones, config)
        tally = Tally(len(milestones), sum(line.op in _NEW for line in draft.lines))
        count(waterfall, Stage.ARCHIVIST, tally.consumed, tally.produced)
        if draft.lines:
            waterfall.first_pass = False
            waterfall.save(update_fields=["first_pass"])
    return tally
