from pipeline.models.configuration import Configuration
from pipeline.models.memory import Citation, Commit, CommitLine, Comparison, Fact
from pipeline.models.waterfall import Change, Clock, Harvest, Item, Run, Stage, Waterfall

__all__ = [
    "Change",
    "Citation",
    "Clock",
    "Commit",
    "CommitLine",
    "Comparison",
    "Configuration",
    "Fact",
    "Harvest",
    "Item",
    "Run",
    "Stage",
    "Waterfall",
]
