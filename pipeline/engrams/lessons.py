"""Build an engram's content from a Eureka, quoting the conversation. Plain Python."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from conversations.detect import cues, trouble
from conversations.detect.failures import errors_in
from conversations.detect.prose import (
    holds_pasted,
    is_pasted,
    keywords,
    outside_code,
    own_words,
    sentences,
)
from conversations.text import one_line, relative_path, shortened
from conversations.timeline import Timeline
from conversations.transcript import Spot
from pipeline.engrams.content import LONGEST_TEXT, Content, without_tag

_LONGEST_TITLE = 110
_LONGEST_DEAD_END = 240
_MOST_DEAD_ENDS = 5
_MOST_TAGS = 6
_EXCEPTION = re.compile(r"\b[A-Z][A-Za-z]{1,30}(?:Error|Exception)\b")
# A log line's timestamp and location, which say nothing about the error.
_LOG_PREFIX = re.compile(
    r"^(?:\[[^\]]*\]:?|ERROR:[\w.]+:|\S+\.\w+(?::\d+)+:"
    r"|[\d:.,TZ/-]{8,}|[^\w(\[]|(?!))*+"
)
_LEAD = re.compile(r"^[\s#>*+-]+|\*\*")
_LANGUAGES = {
    ending: language
    for language, endings in {
        "c": ".c .h",
        "c#": ".cs .csproj",
        "c++": ".cc .cpp .hpp",
        "css": ".css .scss",
        "dart": ".dart",
        "docker": "dockerfile docker-compose.yml compose.yaml",
        "go": ".go go.mod",
        "html": ".html",
        "java": ".java",
        "javascript": ".js .jsx .mjs .cjs",
        "kotlin": ".kt",
        "php": ".php",
        "python": ".py pyproject.toml requirements.txt",
        "ruby": ".rb gemfile",
        "rust": ".rs cargo.toml",
        "shell": ".sh",
        "sql": ".sql",
        "swift": ".swift",
        "terraform": ".tf",
        "typescript": ".ts .tsx tsconfig.json",
        "vue": ".vue",
    }.items()
    for ending in endings.split()
}
_TOOLS = re.compile(
    r"(?<![\w-])(?:bun|cargo|docker|dotnet|eslint|gradle|jest|mvn|mypy|npm|playwright|pnpm|pytest"
    r"|rspec|ruff|terraform|tsc|vitest|yarn)(?![\w-])"
)


def lesson(
    timeline: Timeline,
    first: int,
    stated: Sequence[Spot],
    fix: Mapping[str, Any],
    folder: str,
    earlier: Sequence[str] = (),
    asked: int | None = None,
) -> Content:
    """Return the problem, solution, evidence and dead ends of a Eureka.

    `first` is the position of its first prompt, `stated` holds the solution's blocks, and `earlier`
    holds a few prompts before it, newest first. The caller has removed secrets from all of them.
    `asked` is the position of the prompt that states the problem, if one was chosen.
    """
    solution = "\n\n".join(timeline.block(spot).text.strip() for spot in stated)
    error, check = (_whole_words(fix.get(name, "")) for name in ("error", "check"))
    files = [relative_path(folder, path) for path in fix.get("files", ())]
    opening, closing = timeline.prompt_at(first), timeline.prompt_at(stated[0][0])
    later = [timeline.typed(prompt) for prompt in range(opening + 1, closing + 1)]
    if asked is None:
        problem = _problem(timeline.messages[first].typed, later, earlier, error)
    else:
        problem = timeline.messages[asked].typed
    dead_ends = _dead_ends(timeline, opening, closing)
    return Content(
        title=_brief(_title(problem, error, solution), _LONGEST_TITLE),
        problem=shortened(problem, LONGEST_TEXT),
        solution=shortened(solution, LONGEST_TEXT),
        error=error,
        check=check,
        files=tuple(files),
        tags=tuple(dict.fromkeys(_tags(error, check, files)))[:_MOST_TAGS],
        dead_ends=tuple(dict.fromkeys(dead_ends))[-_MOST_DEAD_ENDS:],
    ).tidy()


def _problem(opening: str, later: Sequence[str], earlier: Sequence[str], error: str) -> str:
    """Return the prompt that best states the problem.

    A Eureka may open with "yes, do it", so look at the prompts around it too. If none reports
    trouble, the agent ran into the error by itself, so use the error.
    """
    if _names_subject(opening):
        return opening
    before = next(filter(_names_subject, earlier), "")
    complaints = filter(_complains, [before, *filter(_names_subject, later)])
    return next(complaints, "") or error or before or opening


def _names_subject(prompt: str) -> bool:
    """Return whether a prompt names its subject, unlike "go ahead" or "still broken"."""
    if errors_in(prompt) or holds_pasted(prompt):
        return True
    words = own_words(prompt)
    if words.startswith(("/", "!")):
        words = words.partition(" ")[2]
    if trouble.says_still_broken(words):
        return bool(trouble.subject_of_denial(words))
    named = trouble.subject_of(cues.opening(words)) or trouble.reports_trouble(words)
    return bool(named) and not cues.is_nudge(words)


def _complains(prompt: str) -> bool:
    return bool(errors_in(prompt)) or trouble.reports_trouble(own_words(prompt))


def _title(problem: str, error: str, solution: str) -> str:
    asked = "" if problem == error else next(_informative_sentences(problem), "")
    if error and error not in asked:
        return _LOG_PREFIX.sub("", error) or error
    return asked or next(_informative_sentences(solution), "") or problem


def _informative_sentences(text: str) -> Iterator[str]:
    """Yield the sentences that say more than "still broken" or "I see"."""
    lines = outside_code(without_tag(text[:4000])).split("\n")
    for sentence in sentences("\n".join(line for line in lines if not is_pasted(line))):
        if len(keywords(sentence)) >= 4:
            yield _LEAD.sub("", sentence).rstrip(" :")


def _dead_ends(timeline: Timeline, first: int, last: int) -> Iterator[str]:
    """Yield the agent's summary of each attempt that did not help."""
    for prompt in range(max(first, 0), last):
        for spot in timeline.last_reply(prompt):
            if said := next(_informative_sentences(timeline.block(spot).text), ""):
                yield _brief(said, _LONGEST_DEAD_END)


def _tags(error: str, check: str, files: Sequence[str]) -> Iterator[str]:
    for path in (PurePosixPath(file.lower()) for file in files):
        if language := _LANGUAGES.get(path.name) or _LANGUAGES.get(path.suffix):
            yield language
    yield from _TOOLS.findall(check)
    yield from _EXCEPTION.findall(error)[:1]


def _brief(text: str, length: int) -> str:
    return shortened(one_line(text[:4000]), length)


def _whole_words(excerpt: str) -> str:
    """Drop the last word of a shortened excerpt, since it may be half a secret."""
    return shortened(excerpt + " ", len(excerpt)) if excerpt.endswith("…") else excerpt
