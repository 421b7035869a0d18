"""Build an engram's content from a Eureka, quoting the conversation. Plain Python."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from conversations.detect.eurekas.lesson import Lesson
from conversations.detect.eurekas.title import telling_sentences
from conversations.text import shortened
from conversations.timeline import Timeline
from pipeline.engrams.content import LONGEST_TEXT, Content

_LONGEST_DEAD_END = 240
_MOST_DEAD_ENDS = 5
_MOST_TAGS = 6
_EXCEPTION = re.compile(r"\b[A-Z][A-Za-z]{1,30}(?:Error|Exception)\b")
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


def content_of(
    timeline: Timeline, lesson: Lesson, attempts: range, check: str, files: Sequence[str]
) -> Content:
    """Return an engram's content. The answers to the prompts in `attempts` did not help.

    The caller has removed secrets from all of it.
    """
    error, check = _whole_words(lesson.error), _whole_words(check)
    return Content(
        title=lesson.title,
        problem=shortened(lesson.problem, LONGEST_TEXT),
        solution=shortened(lesson.solution, LONGEST_TEXT),
        error=error,
        check=check,
        files=tuple(files),
        tags=tuple(dict.fromkeys(_tags(error, check, files)))[:_MOST_TAGS],
        dead_ends=tuple(dict.fromkeys(_dead_ends(timeline, attempts)))[-_MOST_DEAD_ENDS:],
    ).tidy()


def _dead_ends(timeline: Timeline, attempts: range) -> Iterator[str]:
    """Yield the agent's summary of each attempt that did not help."""
    for prompt in attempts:
        for spot in timeline.last_reply(prompt):
            for said in telling_sentences(timeline.block(spot).text)[:1]:
                yield shortened(said, _LONGEST_DEAD_END)


def _tags(error: str, check: str, files: Sequence[str]) -> Iterator[str]:
    for path in (PurePosixPath(file.lower()) for file in files):
        if language := _LANGUAGES.get(path.name) or _LANGUAGES.get(path.suffix):
            yield language
    yield from _TOOLS.findall(check)
    yield from _EXCEPTION.findall(error)[:1]


def _whole_words(excerpt: str) -> str:
    """Drop the last word of a shortened excerpt, since it may be half a secret."""
    return shortened(excerpt + " ", len(excerpt)) if excerpt.endswith("…") else excerpt
