"""Read the models that Aider announces, and the rounded token counts below each reply."""

import re
from collections.abc import Iterator

from conversations.formats.headings import decode
from conversations.formats.usage import as_count, identified
from conversations.transcript import Role, Transcript, Usage

_NOTICE = re.compile(
    rb"^> (?:(?P<role>Main model|Models?|Editor model): (?P<model>\S+) with "
    rb"|Tokens: (?P<counts>[^\n]*? received))",
    re.M,
)
_COUNT = re.compile(r"(\d[\d,]{0,10}(?:\.\d)?)(k?) (sent|cache write|cache hit|received)")
# So much of a reply's end tells its request from others with the same rounded counts.
_MARK_BYTES = 400


def add_usage(transcript: Transcript, data: bytes) -> None:
    """Give each answer its first request. Retries and an editor's requests have no message."""
    answers = [message for message in transcript.messages if message.role is Role.ASSISTANT]
    answers.reverse()
    model = editor = ""
    for notice in _NOTICE.finditer(data, *transcript.extent):
        if notice["role"] == b"Editor model":
            editor = decode(notice["model"])
        elif notice["model"]:
            model, editor = decode(notice["model"]), ""
        else:
            while answers and answers[-1].end <= notice.start():
                answers.pop()
            answer = answers[-1] if answers and answers[-1].start <= notice.start() else None
            is_first = answer is not None and answer.usage is None
            usage = _usage(decode(notice["counts"]), model if is_first else editor or model)
            usage.at = transcript.messages[0].at
            start = max(transcript.extent[0], notice.start() - _MARK_BYTES)
            identified(usage, data[start : notice.start()].split()[-20:])
            if answer and is_first:
                answer.usage = usage
            else:
                transcript.other_requests.append(usage)


def _usage(notice: str, model: str) -> Usage:
    counts = dict(_counts(notice))
    read, written = counts.get("cache hit", 0), counts.get("cache write", 0)
    plain = max(0, counts.get("sent", 0) - read - written)
    return Usage("", model, None, plain, read, written, output=counts.get("received", 0))


def _counts(notice: str) -> Iterator[tuple[str, int]]:
    for number, thousands, name in _COUNT.findall(notice):
        yield name, as_count(round(float(number.replace(",", "")) * (1000 if thousands else 1)))
