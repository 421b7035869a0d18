"""Tell an edit that rewords a fact from one that makes it say something else."""

from difflib import SequenceMatcher, get_close_matches

from pipeline.harvest.claims import Relation, relation
from pipeline.harvest.terms import RIVALS, terms_in

# The share of the words that must stay in place for an edit to count as swapping a part.
_MOSTLY_KEPT = 0.5
_MISSPELT = 0.8


def changes_meaning(old: str, new: str) -> bool:
    """Return whether an edit reversed the fact or swapped a part of it, such as black for ruff.

    A mended spelling, an addition, and a fresh sentence on the same matter are rewordings.
    """
    if relation(new, old) is Relation.CONTRADICTS:
        return True
    before, after = terms_in(old), terms_in(new)
    gained = after - before
    lost = {term for term in before - after if not _is_respelt(term, gained)}
    if not (lost and gained):
        return False
    names_a_choice = any(lost & each.names for each in RIVALS)
    if names_a_choice or lost == before or any(term[0].isdigit() for term in lost):
        return True
    return _is_mostly_kept(old, new)


def keeps_subject(old: str, new: str) -> bool:
    """Return whether an edited fact is still about what it was about, whatever it now says."""
    return bool(terms_in(old) & terms_in(new)) or _is_mostly_kept(old, new)


def _is_mostly_kept(old: str, new: str) -> bool:
    return SequenceMatcher(None, old.lower().split(), new.lower().split()).ratio() >= _MOSTLY_KEPT


def _is_respelt(term: str, gained: frozenset[str]) -> bool:
    return term.isalpha() and bool(get_close_matches(term, gained, cutoff=_MISSPELT))
