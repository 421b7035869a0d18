"""Let other apps put questions to the judge, through the same queue as the chats' outlines.

A question is a `JudgeRequest` that names its asker. It is filed under one of the conversations
that it draws on, and is sent, leased and paid for as that conversation's own requests are. Each
asker registers in its `AppConfig.ready`.
"""

from typing import Any, Protocol

from conversations.detect.judge.outline import Clean
from conversations.models import JudgeRequest


class Asker(Protocol):
    """Writes the text of its own questions, and checks their answers."""

    def text_of(self, question: JudgeRequest, clean: Clean) -> str:
        """Return the whole text, with all that came from a chat passed through `clean`.

        Return "" if nothing is left to ask.
        """

    def check(
        self, question: JudgeRequest, text: str, clean: Clean
    ) -> tuple[dict[str, list[Any]], list[str]]:
        """Return what holds of an answer, as named lists, and a note on each part that does not.

        Raise BrokenAnswer if nothing can be used.
        """


_ASKERS: dict[str, Asker] = {}


def register(name: str, asker: Asker) -> None:
    _ASKERS[name] = asker


def asker_of(question: JudgeRequest) -> Asker:
    return _ASKERS[question.asker]
