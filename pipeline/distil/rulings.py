"""Match a change with other statements: by the judge's ruling on it, and else by its wording."""

from collections.abc import Sequence

from pipeline.distil.deltas import Delta, Ruling, key_of
from pipeline.distil.edits import changes_meaning
from pipeline.distil.match_facts import W, Worded, find_duplicate, named_for_removal, rivals


def names_of(worded: Worded) -> frozenset[str]:
    """Return the keys by which a ruling finds a statement: those of all its equal wordings."""
    alike = (each for each in worded.wordings if not changes_meaning(each, worded.text))
    return frozenset(map(key_of, (worded.text, *alike))) | ruling_of(worded).same


def named(keys: frozenset[str], known: Sequence[W]) -> list[W]:
    return [each for each in known if keys & names_of(each)] if keys else []


def repeated_by(delta: Delta, known: Sequence[W]) -> list[W]:
    """Return the known statements that say the same as the change."""
    if ruled := named(names_of(delta), known):
        return ruled
    same = find_duplicate(delta, _not_ruled_on(delta, known))
    return [same] if same else []


def replaced_by(delta: Delta, known: Sequence[W]) -> list[W]:
    """Return the known statements that cannot hold beside the change."""
    return [
        *(each for each in known if _is_against(delta, each) or _is_against(each, delta)),
        *rivals(delta, _not_ruled_on(delta, known)),
    ]


def removed_by(removal: Delta, known: Sequence[W]) -> list[W]:
    """Return the known statements that a removal refers to."""
    if removal.ruling.against:
        return named(removal.ruling.against, known)
    meant = named_for_removal(removal.text, known)
    return _not_ruled_on(removal, meant)


def ruling_of(worded: Worded) -> Ruling:
    """Return a change's ruling, which lapses if a person edits it to say something else."""
    if not isinstance(worded, Delta):
        return Ruling()
    is_changed = any(changes_meaning(each, worded.text) for each in worded.wordings)
    return Ruling() if is_changed else worded.ruling


def _is_against(one: Worded, other: Worded) -> bool:
    keys = ruling_of(one).against
    return bool(keys and keys & names_of(other))


def _not_ruled_on(delta: Delta, known: Sequence[W]) -> list[W]:
    """Leave out the statements that the judge compared with the change, and found to differ."""

    def differs(one: Worded, other: Worded) -> bool:
        keys = ruling_of(one).against | ruling_of(one).compatible
        return bool(keys and keys & names_of(other))

    return [each for each in known if not (differs(delta, each) or differs(each, delta))]
