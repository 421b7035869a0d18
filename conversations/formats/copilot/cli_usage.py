"""Copilot CLI's usage, which it records only as totals for each model, whenever it exits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from conversations.formats.jsontext import Json, as_dict, as_str, as_time
from conversations.formats.usage import as_count, in_equal_shares
from conversations.transcript import Usage

_TOKENS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
# Some requests leave no reply in the log. Far more than this many for each reply is damage.
_MOST_REQUESTS_PER_REPLY = 20


@dataclass(slots=True)
class Totals:
    """Turns each exit's totals into the requests that were made since the exit before."""

    # By model and name of the count.
    _previous: Counter[tuple[str, str]] = field(default_factory=Counter)
    # The times of the replies since then, by model.
    _replies: defaultdict[str, list[datetime | None]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def requests_in(self, event: Json) -> Iterator[Usage]:
        data, at = as_dict(event.get("data")), as_time(event.get("timestamp"))
        if event.get("type") == "assistant.message":
            self._replies[as_str(data.get("model"))].append(at)
        if event.get("type") != "session.shutdown" or not (totals := _totals(data)):
            return
        counts = totals - self._previous if self._includes_previous(totals) else totals
        for model in dict.fromkeys(model for model, _ in counts):
            sent, read, written, output = (counts[model, name] for name in _TOKENS)
            total = Usage("", model, at, max(0, sent - read - written), read, written, 0, output)
            times = self._replies[model] or self._replies[""] or [at]
            number = min(counts[model, "requests"] or 1, _MOST_REQUESTS_PER_REPLY * len(times))
            for index, usage in enumerate(in_equal_shares(total, number)):
                usage.request = f"{event.get('id')}/{model}/{index}"
                usage.at = times[index * len(times) // number]
                yield usage
        self._previous = totals
        self._replies.clear()

    def _includes_previous(self, totals: Counter[tuple[str, str]]) -> bool:
        """Return whether the totals went on from the last ones. Some versions start from zero.

        Whichever reading comes closer to the number of new replies is taken.
        """
        before, now = (
            sum(count for (_, name), count in each.items() if name == "requests")
            for each in (self._previous, totals)
        )
        replies = sum(map(len, self._replies.values()))
        return totals >= self._previous and abs(now - before - replies) < abs(now - replies)


def _totals(shutdown: Json) -> Counter[tuple[str, str]]:
    found: Counter[tuple[str, str]] = Counter()
    for model, value in as_dict(shutdown.get("modelMetrics")).items():
        metrics = as_dict(value)
        found[model, "requests"] = as_count(as_dict(metrics.get("requests")).get("count"))
        for name in _TOKENS:
            found[model, name] = as_count(as_dict(metrics.get("usage")).get(name))
    return +found
