from conversations.detect import find_dead_ends
from pipeline.harvest.notes import DeadEnd
from pipeline.harvest.report import harvest
from tests.conversations.detect.finding import timeline_of


def dead_ends_in(timeline):
    return [
        DeadEnd(
            finding.kind,
            timeline.exchanges[finding.first_prompt].start,
            timeline.exchanges[finding.last_prompt].end - 1,
            finding.plan.spots,
            finding.topic,
            finding.confidence == "sure",
        )
        for finding in find_dead_ends(timeline)
    ]


def notes(*steps, since=0):
    timeline = timeline_of(*steps)
    return harvest(timeline, since, dead_ends_in(timeline))


def facts(*steps, since=0):
    """The texts that one conversation is enough to make facts."""
    return [n.text for n in notes(*steps, since=since) if n.needs == 1 and n.kind != "forget"]


def candidates(*steps):
    return [note.text for note in notes(*steps) if note.needs > 1]


def texts(kind, *steps):
    return [note.text for note in notes(*steps) if note.kind == kind]
