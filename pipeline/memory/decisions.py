"""Work out a fact's text and standing from the history of what a person decided about it.

Rolling a commit back takes it out of that history, so the decisions made after it still hold.
"""

from datetime import datetime
from typing import Any

from pipeline.models import CommitLine, Fact

# The values of some of a fact's fields, by name.
Decided = dict[str, Any]
PINNED: Decided = {"pinned": True, "retired_at": None, "rejected": False}


def replayed(fact: Fact) -> Decided:
    """Return the fields that were ever decided, as the commits that still apply leave them."""
    lines = list(CommitLine.objects.filter(fact=fact).exclude(after={}).select_related("commit"))
    values: Decided = {}
    for line in reversed(lines):
        values |= line.before
    for line in lines:
        if not line.commit.rolled_back:
            values |= with_wordings(values, line.after)
    return {name: _from_json(name, value) for name, value in values.items()}


def with_wordings(old: Decided, new: Decided) -> Decided:
    """Return the new values, with the text that they replace among the earlier wordings."""
    if "text" not in new:
        return new
    earlier = dict.fromkeys([*old["wordings"], old["text"], *new.get("wordings", ())])
    return new | {"wordings": [text for text in earlier if text != new["text"]]}


def combined(fact: Fact, twin: Fact) -> Decided:
    """Return the fields that `fact` must change to take on the decisions about its twin.

    Pinning beats retiring, keeping or adding beats rejecting, and an edited wording beats one that
    was not.
    """
    values: Decided = {
        name: max(filter(None, (getattr(fact, name), getattr(twin, name))), default=None)
        for name in ("retired_at", "stated_at", "changed_at")
    }
    is_wanted = any((each.kept or each.stated_at) and not each.rejected for each in (fact, twin))
    values["rejected"] = (fact.rejected or twin.rejected) and not is_wanted
    values["kept"] = fact.kept or twin.kept
    if fact.pinned or twin.pinned:
        values |= PINNED
    changed = {name: value for name, value in values.items() if getattr(fact, name) != value}
    if twin.wordings and (not fact.wordings or fact.text in twin.wordings):
        changed |= {"text": twin.text, "wordings": twin.wordings}
    return changed


def to_json(values: Decided) -> Decided:
    # Django's encoder would drop the microseconds, which can decide between two rivals.
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def _from_json(name: str, value: Any) -> Any:
    return datetime.fromisoformat(value) if value and name.endswith("_at") else value
