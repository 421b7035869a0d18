"""The words for the Overview's figures."""

from conversations.ledger.requests import Measure

UNKNOWN_MODEL = "An unnamed model"
LABELS = {
    Measure.FLIPFLOP: "Flip-flops",
    Measure.EUREKA: "Trial and error",
    Measure.LOOP: "Loops",
    Measure.STALE: "Stale output",
    Measure.SAVED: "Saved by cuts",
    Measure.LEAN: "Lean mode would have saved",
}
EXPLANATIONS = {
    Measure.FLIPFLOP: "Work that you later withdrew",
    Measure.EUREKA: "Failed attempts before a fix",
    Measure.LOOP: "Unsolved, as a judge finds them",
    Measure.STALE: "Tool results no longer in use",
    Measure.SAVED: "On the requests that were really sent without the cut text, net of lost cache",
    Measure.LEAN: "A replay of the recorded chats against no cuts, net of lost cache",
}
