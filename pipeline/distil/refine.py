"""The Refiner's and Consolidator's logic: proposals to a Daily State, and those to milestones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from conversations.text import shortened
from pipeline.distil.deltas import Achievement, Batch, Delta, Op, Ruling, is_established
from pipeline.distil.match_facts import Known, remainder_after_removal
from pipeline.distil.rulings import names_of, removed_by, repeated_by, replaced_by, ruling_of
from pipeline.harvest.subjects import GENERAL

_LONGEST_LEAD = 80


def refine(batches: Sequence[Batch], known: Known) -> Batch:
    """Merge duplicates, drop changes that cancel out, and let the later of two rivals win."""
    kept: list[Delta] = []
    deltas = (delta for batch in batches for delta in batch.deltas)
    # A prompt's request to forget is not about the facts that the judge found in that prompt.
    for delta in sorted(deltas, key=lambda each: (each.moment, each.by_judge)):
        if delta.op is Op.REMOVE:
            kept = _apply_removal(delta, kept, known)
        elif repeated_by(delta, known.rejected) and not repeated_by(delta, known.current):
            kept += delta.overruled
        else:
            kept = _apply_statement(delta, kept)
    return Batch(
        tuple(kept), _merge_achievements(each for batch in batches for each in batch.achievements)
    )


def consolidate(days: Sequence[Batch], known: Known) -> list[Batch]:
    """Return a milestone for each subject, with its achievements and its surviving changes."""
    lasted = refine(days, known)
    deltas: dict[str, list[Delta]] = defaultdict(list)
    achievements: dict[str, list[Achievement]] = defaultdict(list)
    for delta in lasted.deltas:
        deltas[delta.subject].append(delta)
    for achievement in lasted.achievements:
        achievements[achievement.subject].append(achievement)
    return [
        Batch(tuple(deltas[subject]), tuple(achievements[subject]), subject)
        for subject in sorted({*deltas, *achievements})
    ]


def milestone_title(milestone: Batch) -> str:
    """Return its subject and the most that it has to say, such as a rule that was often given."""
    deltas = sorted(milestone.deltas, key=_weight, reverse=True)
    items: list[Delta | Achievement] = [*deltas, *milestone.achievements]
    if not items:
        return ""
    lead = items[0]
    text = shortened(lead.text, _LONGEST_LEAD).rstrip(".")
    if isinstance(lead, Delta) and lead.op is Op.REMOVE:
        text = f"Removal: {text}"
    more = f" (and {len(items) - 1} more)" if len(items) > 1 else ""
    return f"{text}{more}" if lead.subject == GENERAL else f"{lead.subject}: {text}{more}"


def _weight(delta: Delta) -> tuple[bool, bool, int]:
    return is_established(delta.sayings), delta.op is not Op.ADD, len(delta.sayings)


def _without_removals(deltas: Iterable[Delta]) -> list[Delta]:
    return [delta for delta in deltas if delta.op is not Op.REMOVE]


def _apply_removal(removal: Delta, kept: list[Delta], known: Known) -> list[Delta]:
    """Drop the Adds that a removal cancels. Keep the removal if it has other targets."""
    meant = removed_by(removal, _without_removals(kept))
    # A delta that overruled another must still reach memory, or the other would stay current.
    # So must one of which a half is left.
    cancelled = [
        delta
        for delta in meant
        if delta.op is Op.ADD
        and not (delta.overruled or remainder_after_removal(delta.text, removal.text))
    ]
    left = [delta for delta in kept if delta not in cancelled]
    others = [delta for delta in meant if delta not in cancelled]
    elsewhere = removed_by(removal, [*known.current, *known.coming])
    if targets := [*others, *elsewhere]:
        left.append(replace(removal, against=targets[0].text))
    return left


def _apply_statement(delta: Delta, kept: list[Delta]) -> list[Delta]:
    """Add a delta to `kept`, merging it with its duplicate and absorbing those it overrules."""
    for same in repeated_by(delta, _without_removals(kept)):
        kept = [each for each in kept if each is not same]
        delta = _merge_duplicates(same, delta)
    overruled = replaced_by(delta, _without_removals(kept)) if is_established(delta.sayings) else []
    if overruled:
        kept = [each for each in kept if each not in overruled]
        delta = replace(
            delta,
            op=Op.CONTRADICT,
            against=overruled[-1].text,
            overruled=(*delta.overruled, *overruled),
        )
    return [*kept, delta]


def _merge_duplicates(earlier: Delta, later: Delta) -> Delta:
    """Merge two deltas that say the same.

    The text is one that a person edited, else the judge's fullest, else the first that was
    established, else the earlier.
    """
    lead = max(
        (earlier, later),
        key=lambda d: (bool(d.wordings), d.by_judge * len(d.text), is_established(d.sayings)),
    )
    # Of two sayings in one message, the judge's counts.
    sayings = sorted((*earlier.sayings, *later.sayings), key=lambda each: each.by_judge)
    ruling = ruling_of(earlier) | ruling_of(later)
    changing = later if later.op is Op.CONTRADICT else earlier
    return replace(
        lead,
        op=changing.op,
        against=changing.against or later.against,
        sayings=tuple({saying.message: saying for saying in sayings}.values()),
        ruling=ruling and ruling | Ruling(same=names_of(earlier) | names_of(later)),
        overruled=(*earlier.overruled, *later.overruled),
    )


def _merge_achievements(achievements: Iterable[Achievement]) -> tuple[Achievement, ...]:
    """Merge the achievements that repeat because a chat was harvested several times."""
    merged: dict[tuple[int, str], Achievement] = {}
    for each in achievements:
        key = each.conversation, each.text
        first = merged.setdefault(key, each)
        merged[key] = replace(first, files=tuple(dict.fromkeys((*first.files, *each.files))))
    return tuple(merged.values())
