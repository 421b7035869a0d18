"""Quote what a Eureka teaches: its problem, its error and its solution, all of one matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import reduce

from conversations.cuts.plan import file_name
from conversations.detect import cues, trouble
from conversations.detect.checks import runs_in
from conversations.detect.eurekas.matter import (
    errors_told,
    is_told,
    last_matter,
    shows,
    words_of,
)
from conversations.detect.eurekas.recovery import between
from conversations.detect.eurekas.stance import Stance, Step
from conversations.detect.eurekas.tag import carries_tag
from conversations.detect.eurekas.title import CAUSE, is_telling, title_of
from conversations.detect.failures import as_printed
from conversations.detect.prose import holds_pasted
from conversations.timeline import Timeline
from conversations.transcript import Spot

# How many prompts before a Eureka may have stated its problem.
PROMPTS_BEFORE = 3
# Two texts with this many keywords in common are about one thing.
_SHARED = 2
# Closing words of more characters than this are an account of their own.
_BRIEF = 800
_MOST_REMARKS = 3
_MOST_EDITS, _LONGEST_DIFF = 3, 60


@dataclass(frozen=True, slots=True)
class Lesson:
    """A Eureka in the chat's own words. A part that the chat does not give is empty."""

    # What was wrong, on one line.
    title: str
    problem: str
    error: str
    solution: str
    # The number of the prompt that `problem` quotes, and the text blocks that `solution` quotes.
    asked: int | None
    stated: tuple[Spot, ...]


def lesson_of(
    timeline: Timeline,
    first: int,
    stated: Sequence[Spot],
    error: str,
    asked: int | None = None,
    *,
    topic: str = "",
    check: str = "",
    files: Sequence[str] = (),
    by_hand: bool = False,
) -> Lesson:
    """Return the lesson of a Eureka that opens at prompt `first` and is solved in `stated`.

    `error`, `check` and `files` are the span's, and `topic` is a judge's. `asked` is the prompt
    that was chosen as the problem. Only a person's choice, `by_hand`, gets no second look.
    """
    last = max(0, timeline.prompt_at(stated[0][0]))
    prompts = range(min(first, last), last + 1)
    is_met_alone = first >= last and not shows(timeline.typed(last), error)
    failure = _failure_with(timeline, last, error) if is_met_alone else None
    is_chosen = by_hand and asked is not None
    if failure and not is_chosen:
        is_tagged = carries_tag(_text_of(timeline, stated))
        asked = _prompt_about(timeline, last, f"{error} {topic} {check}", is_tagged)

    start, end = (timeline.exchanges[last].start, 0), (timeline.exchanges[last].end, 0)
    if by_hand and len(stated) == 1:
        quoted = list(stated)
    elif failure:
        start, end = failure
        quoted = _after_failure(timeline, failure, stated, error, asked is not None)
    else:
        quoted = _explanation(timeline, last, stated)
    solution = _text_of(timeline, quoted) or _edits_between(timeline, start, end)
    if not (failure or is_chosen):
        asked = _stating_prompt(timeline, prompts, solution, error, asked)
    problem = "" if asked is None else timeline.typed(asked)
    if not (is_chosen or error) and _is_scrap(problem, f"{topic} {solution}"):
        asked, problem = None, ""
    title = topic or title_of(problem, error, solution, check, files)
    return Lesson(title, problem, error, solution, asked, tuple(quoted))


def _is_scrap(problem: str, rest: str) -> bool:
    """Return whether a prompt, such as "why is that?", is too short to tie it to the rest."""
    words = words_of(problem)
    return len(words) <= _SHARED and words.isdisjoint(words_of(rest))


def _failure_with(timeline: Timeline, prompt: int, error: str) -> tuple[Spot, Spot] | None:
    """Return where the answer last ran into the error, and where it next ran a check."""
    runs = runs_in(timeline, prompt) if error else []
    following = (timeline.exchanges[prompt].end, 0)
    for run in reversed(runs):
        if not run.passed and shows(as_printed(timeline.block(run.result).text), error):
            return run.call, following
        following = run.call
    return None


def _prompt_about(timeline: Timeline, last: int, failure: str, is_tagged: bool) -> int | None:
    """Return the prompt that is about a failure which the agent met in answer `last`, if any."""
    asked = last if _names_subject(Stance(timeline, last)) else _complaint_before(timeline, last)
    if asked is None:
        return None
    stance = Stance(timeline, asked)
    is_trouble = trouble.reports_trouble(stance.words)
    shared = len(words_of(stance.words) & words_of(failure))
    return asked if (is_trouble and (shared or is_tagged)) or shared >= _SHARED else None


def _stating_prompt(
    timeline: Timeline, prompts: range, solution: str, error: str, chosen: int | None
) -> int | None:
    """Return the prompt that states the problem which the solution settles, if one does."""
    preferred = prompts[0] if chosen is None else chosen
    stances = {prompt: Stance(timeline, prompt) for prompt in prompts}
    pasting = [prompt for prompt in prompts if errors_told(stances[prompt].typed)]
    if showing := [p for p in prompts if error and shows(stances[p].typed, error)]:
        # "Same error" and a paste says less than the prompt that it follows.
        goes_on = stances[showing[0]].insistence is not None and showing[:1] == pasting[:1]
        is_run_up = goes_on and preferred in stances and _names_subject(stances[preferred])
        return preferred if preferred in showing or is_run_up else showing[0]
    is_other_work = len(prompts) > 1 and stances[prompts[-1]].step is Step.TASK
    if is_other_work and chosen is None and not _explains(solution):
        return None

    matter, said = last_matter(timeline, prompts), words_of(solution)
    named = [prompt for prompt in prompts if _names_subject(stances[prompt])]
    if preferred in named and preferred in matter:
        return preferred
    if chosen is not None and chosen in named:
        # A later error shows that the trouble had changed by the time of the fix.
        is_overtaken = any(prompt > chosen for prompt in pasting)
        if not is_overtaken or len(words_of(stances[chosen].words) & said) > _SHARED:
            return chosen
    reports = [p for p in matter if p in named and _says_what_is_wrong(stances[p])]
    if reports or prompts[0] not in matter:
        return next((prompt for prompt in reports if words_of(stances[prompt].words) & said), None)
    return _complaint_before(timeline, prompts[0])


def _says_what_is_wrong(stance: Stance) -> bool:
    """Return whether a prompt complains in words or with an error, and not by a log alone."""
    is_said = trouble.reports_trouble(stance.words) or stance.insistence is not None
    return (is_said or bool(stance.errors)) and stance.complains and not stance.success


def _complaint_before(timeline: Timeline, first: int) -> int | None:
    """Return the prompt that stated the problem, if `first` only says "yes, do it" or the like."""
    for prompt in reversed(range(max(0, first - PROMPTS_BEFORE), first + 1)):
        if _names_subject(stance := Stance(timeline, prompt)):
            return prompt if stance.complains else None
    return None


def _names_subject(stance: Stance) -> bool:
    """Return whether a prompt names its subject, unlike "go ahead" or "still broken"."""
    if stance.errors or holds_pasted(stance.typed):
        return True
    words = stance.words.partition(" ")[2] if stance.is_command else stance.words
    if trouble.says_still_broken(words):
        return bool(trouble.subject_of_denial(words))
    named = trouble.subject_of(cues.opening(words)) or trouble.reports_trouble(words)
    return bool(named) and not cues.is_nudge(words)


def _after_failure(
    timeline: Timeline,
    failure: tuple[Spot, Spot],
    stated: Sequence[Spot],
    error: str,
    was_asked: bool,
) -> list[Spot]:
    """Return what the agent said of a failure that it met by itself.

    Its closing words sum up the task, so they count only if the task was about this.
    """
    after, before = failure
    replies = dict(timeline.replies(timeline.prompt_at(after[0])))
    telling = [spot for spot, block in replies.items() if spot > after and is_telling(block.text)]
    remarks = [spot for spot in telling if spot < before][:_MOST_REMARKS]
    closing = [
        spot
        for spot in stated
        if spot in telling
        and (
            was_asked
            or carries_tag(replies[spot].text)
            or (_explains(replies[spot].text) and is_told(error, words_of(replies[spot].text)))
        )
    ]
    return sorted({*remarks, *closing})


def _explanation(timeline: Timeline, prompt: int, stated: Sequence[Spot]) -> list[Spot]:
    """Return the closing words, with the answer's last account of the cause if they give none."""
    closing = _text_of(timeline, stated)
    if _explains(closing) or (len(closing) > _BRIEF and is_telling(closing)):
        return list(stated)
    replies = [(spot, block.text) for spot, block in timeline.replies(prompt) if spot <= stated[-1]]
    causes = [spot for spot, text in replies if _explains(text) and is_telling(text)][-1:]
    if is_telling(closing):
        return sorted({*causes, *stated})
    return causes or [spot for spot, text in replies if is_telling(text)][-1:]


def _explains(text: str) -> bool:
    return carries_tag(text) or CAUSE.search(text[:4000]) is not None


def _edits_between(timeline: Timeline, after: Spot, before: Spot) -> str:
    """Return the edits as a diff, for a fix made without a word, or "" if they are long."""
    edits = [
        edit
        for spot, block in between(timeline, after, before)
        for edit in block.edits
        if not timeline.block(timeline.pairs.get(spot, [spot])[-1]).failed
    ]
    if not 0 < len(edits) <= _MOST_EDITS or not all(edit.old and edit.new for edit in edits):
        return ""
    lines: list[str] = []
    for edit in edits:
        old, new = ((text or "").splitlines() for text in (edit.old, edit.new))
        name = file_name(edit.path)
        lines += unified_diff(old, new, name, name, n=2, lineterm="")
    diff = "\n".join(line for line in lines if not line.startswith("@@"))
    return f"````diff\n{diff}\n````" if 0 < len(lines) <= _LONGEST_DIFF else ""


def _text_of(timeline: Timeline, spots: Sequence[Spot]) -> str:
    texts = [timeline.block(spot).text for spot in spots]
    return reduce(_joined, texts).strip() if texts else ""


def _joined(one: str, other: str) -> str:
    """Join two text blocks as paragraphs, unless the API split one sentence between them."""
    is_split = one[-1:].isspace() or other[:1] in " .,;:)"
    return one + other if is_split else f"{one}\n\n{other}"
