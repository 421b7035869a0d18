"""Lay out the Overview's chart of use over time: stacked columns, for a template to draw as SVG.

Across, places are percentages, and down they are pixels. So it fits any width with the same text.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil, floor, log10

from django.utils.dateformat import format as format_date

from pipeline.overview.amounts import Amount, Use, added_up

HEIGHT = 180
OTHERS = "Others"
_MOST_COLUMNS = 100
_MOST_SERIES = 6
_MOST_LABELS = 7


@dataclass(frozen=True, slots=True)
class Part:
    """One series' piece of a column."""

    series: str
    colour: int
    amount: Amount
    y: float
    height: float


@dataclass(frozen=True, slots=True)
class Column:
    first: date
    last: date
    name: str
    # Its words on the axis. Most columns have none.
    label: str
    x: float
    width: float
    amount: Amount
    parts: list[Part]

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 3)

    @property
    def bar(self) -> tuple[float, float]:
        """Return the place and width of its bar, which leaves a gap and is never very wide."""
        width = min(self.width * 0.72, 6)
        return round(self.middle - width / 2, 3), round(width, 3)


@dataclass(frozen=True, slots=True)
class Chart:
    # "day", "week", "month" or "year".
    step: str
    columns: list[Column]
    colours: dict[str, int]
    # Each line of the grid: its value, and its place.
    ticks: list[tuple[float, float]]


def chart_of(
    uses: Sequence[Use], first: date, last: date, series: Callable[[Use], str], of_cost: bool
) -> Chart:
    """Stack each step's cost or tokens by series. The smallest series are drawn as one."""

    def value(amount: Amount) -> float:
        return (amount.cost or 0) if of_cost else amount.all_tokens

    # Colours go by cost whatever is drawn, so that a series keeps its own.
    totals = added_up(uses, series)
    named = list(totals)[: _MOST_SERIES - 1] if len(totals) > _MOST_SERIES else list(totals)
    colours = {name: number for number, name in enumerate(named)}
    step, starts = _steps(first, last)
    stacks: defaultdict[date, defaultdict[str, Amount]] = defaultdict(lambda: defaultdict(Amount))
    for (day, name), amount in added_up(uses, lambda use: (use.day, series(use))).items():
        stacks[_start_of(step, day)][name if name in named else OTHERS] += amount
    if len(named) < len(totals):
        colours[OTHERS] = _MOST_SERIES - 1
    ticks = _ticks(max((sum(map(value, stack.values())) for stack in stacks.values()), default=0))

    def parts(stack: dict[str, Amount]) -> Iterator[Part]:
        y = float(HEIGHT)
        for name in filter(stack.__contains__, colours):
            height = value(stack[name]) / ticks[-1] * HEIGHT
            y -= height
            yield Part(name, colours[name], stack[name], round(y, 2), round(height, 2))

    columns, width, spacing = [], 100 / len(starts), ceil(len(starts) / _MOST_LABELS)
    for number, start in enumerate(starts):
        days = max(start, first), min(_next_start(step, start) - timedelta(1), last)
        name, label = (format_date(days[0], form) for form in _FORMATS[step])
        label = label if number % spacing == spacing // 2 else ""
        place, stack = (round(number * width, 3), round(width, 3)), stacks[start]
        total = sum(stack.values(), Amount())
        columns.append(Column(*days, name, label, *place, total, list(parts(stack))))
    drawn = {part.series for column in columns for part in column.parts if part.height}
    grid = [(tick, round(HEIGHT * (1 - tick / ticks[-1]), 2)) for tick in ticks]
    return Chart(step, columns, {name: colours[name] for name in colours if name in drawn}, grid)


# For each step, the formats of a column's name and of its label.
_FORMATS = {
    "day": ("D, M j, Y", "M j"),
    "week": (r"\W\e\e\k \o\f M j, Y", "M j, ’y"),
    "month": ("F Y", "M Y"),
    "year": ("Y", "Y"),
}


def _steps(first: date, last: date) -> tuple[str, list[date]]:
    """Return the finest step that needs few enough columns, and the day on which each starts."""
    days = (last - first).days + 1
    lengths = {"day": 1, "week": 7, "month": 30}
    step = next((name for name in lengths if days <= lengths[name] * _MOST_COLUMNS), "year")
    starts = [_start_of(step, first)]
    while (following := _next_start(step, starts[-1])) <= last:
        starts.append(following)
    return step, starts


def _start_of(step: str, day: date) -> date:
    if step == "week":
        return day - timedelta(day.weekday())
    return day if step == "day" else day.replace(day=1, month=day.month if step == "month" else 1)


def _next_start(step: str, start: date) -> date:
    return _start_of(step, start + timedelta({"day": 1, "week": 7, "month": 31, "year": 366}[step]))


def _ticks(most: float) -> list[float]:
    """Return up to five round values from zero, of which the last is at least `most`."""
    most = max(most, 0.04)
    unit = 10.0 ** floor(log10(most / 4))
    gap = next(unit * times for times in (1, 2, 5, 10) if unit * times * 4 >= most)
    return [gap * number for number in range(ceil(most / gap) + 1)]
