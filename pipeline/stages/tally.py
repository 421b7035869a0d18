from dataclasses import dataclass, field


@dataclass(slots=True)
class Tally:
    """What a run has done so far."""

    consumed: int = 0
    produced: int = 0
    # Each with a word on where it happened.
    failures: list[tuple[str, Exception]] = field(default_factory=list)
