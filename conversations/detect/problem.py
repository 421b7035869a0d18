"""Find the prompt that stated the problem which a Eureka solved.

`words` maps prompt numbers to the person's own words, from the earliest prompt that may count.
"""

from enum import Enum, auto

from conversations.detect import cues, trouble
from conversations.detect.prose import keywords

# Every report of trouble has these, so sharing one shows nothing.
_COMMON = keywords("""
    fix fixed bug error errors fail fails failing failure broken issue problem work works wrong
    crash test tests run running return returns show shows page app file code line throws happens
    happening nope luck good nice great change help either yet anything nothing exact result output
""")
_SYMPTOM = cues.pattern(r"(?:\w+\W+)?now\b(?!\W+(?:fix|debug|let|please|can|look))")
_UNCHANGED = cues.pattern(r"\b(?:still|same)\b")
# How many prompts of other work may stand between two about the same trouble.
_LONGEST_DETOUR = 3


class _Step(Enum):
    REPORT = auto()  # states trouble, and can be understood alone
    SEQUEL = auto()  # "still broken", "try the cache", "continue"
    TASK = auto()  # asks for work, with no trouble in sight
    REMARK = auto()


def subject_of(words: str) -> frozenset[str]:
    return keywords(words) - _COMMON


def _step(words: str) -> _Step:
    if trouble.says_still_broken(words) or cues.is_nudge(words):
        return _Step.SEQUEL
    if cues.is_task(words) and not trouble.is_hint(words):
        return _Step.SEQUEL if cues.refers_back(words) else _Step.TASK
    if trouble.reports_trouble(words):
        leans = (cues.refers_back(words) and len(subject_of(words)) < 2) or _SYMPTOM.match(words)
        return _Step.SEQUEL if leans and not trouble.changes_subject(words) else _Step.REPORT
    return _Step.SEQUEL if trouble.is_hint(words) or cues.refers_back(words) else _Step.REMARK


def problem_prompt(words: dict[int, str], last: int, fix: str) -> int:
    """`fix` is the solution's text."""
    first = _chain_start(words, last)
    if first < last and _step(words[last]) is _Step.REMARK:
        # "The modal flickers" may be a clue to the last trouble, or a new one.
        unsolved = trouble.says_still_broken(words[last - 1])
        if not unsolved and not subject_of(words[first]) & subject_of(f"{words[last]} {fix}"):
            return last
    # A report that stands alone may still be a new symptom of the trouble before it.
    while first > min(words) and not trouble.changes_subject(words[first]):
        earlier = _chain_start(words, first - 1)
        if not _same_trouble(words, earlier, first):
            break
        first = earlier
    return first


def _chain_start(words: dict[int, str], last: int) -> int:
    """Back over sequels, to the prompt that they follow from."""
    prompt = last
    while prompt > min(words) and not trouble.changes_subject(words[prompt]):
        step = _step(words[prompt])
        if step is _Step.REPORT:
            return prompt
        if step is not _Step.SEQUEL and not _is_detour(words, prompt, last):
            break
        prompt -= 1
    if cues.is_task(words[prompt]):
        # A feature that was asked for is live work; the problem is the first report against it.
        return next((p for p in range(prompt + 1, last + 1) if _states_trouble(words[p])), prompt)
    return prompt


def _states_trouble(words: str) -> bool:
    said_before = _UNCHANGED.search(words)
    return trouble.reports_trouble(words) and bool(subject_of(words)) and not said_before


def _is_detour(words: dict[int, str], prompt: int, last: int) -> bool:
    """Whether trouble that was reported just before this prompt goes on after it."""
    before = range(prompt - 1, max(min(words), prompt - _LONGEST_DETOUR) - 1, -1)
    report = next((p for p in before if trouble.reports_trouble(words[p])), None)
    if report is None or any(trouble.changes_subject(words[p]) for p in range(report + 1, prompt)):
        return False
    if _step(words[prompt]) is _Step.REMARK:
        return True
    reports = (text for p, text in words.items() if p <= report and trouble.reports_trouble(text))
    subject = subject_of(" ".join(list(reports)[-_LONGEST_DETOUR:]))
    if prompt == last:
        return bool(subject & subject_of(words[prompt]))
    after = words[prompt + 1]
    if _step(after) is _Step.TASK:  # it was found to be a detour itself
        return True
    if subject & (subject_of(after) | subject_of(words[prompt])):
        return True
    # "Still" cannot be about a task that was tried for the first time.
    return bool(_UNCHANGED.search(after)) and not subject_of(after) & subject_of(words[prompt])


def _same_trouble(words: dict[int, str], earlier: int, first: int) -> bool:
    if _step(words[first]) is not _Step.REPORT or _step(words[earlier]) is not _Step.REPORT:
        return False
    said = frozenset[str]().union(*(subject_of(words[p]) for p in range(earlier, first)))
    subject = subject_of(words[first])
    shared = len(said & subject)
    return not subject or shared >= 2 or (shared == 1 and len(subject) <= 2)


def other_work(words: dict[int, str], first: int, last: int) -> set[int]:
    """Prompts inside the span that asked for something else. They stay, with their answers."""
    subject = subject_of(words[first])
    return {
        prompt
        for prompt in range(first + 1, last)
        if _step(words[prompt]) is _Step.TASK and not subject & subject_of(words[prompt])
    }
