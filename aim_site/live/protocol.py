"""The question that the plugin sends to `aim live`, and the answer that it gets, as JSON."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Memo:
    """State that one answer leaves for the next question. The plugin passes it back unread."""

    # A transcript's path, and the ids of the graveyard entries that are known to be cut from it.
    transcript: str = ""
    entries: list[int] = field(default_factory=list)
    # The id of a copy that was written just for this answer. It is deleted if it is never opened.
    copy: int | None = None
    # The transcript that /unprune was typed in. That chat must switch, whatever the mode.
    asked_in: str = ""
    # The last problem that was shown, so that it is not shown again.
    problem: str = ""
    # The copy's cuts pay only because the prompt cache had expired.
    is_for_cold_cache: bool = False
    # The transcript does not have the `entries` yet, and gets them when its cache has expired.
    is_put_off: bool = False


@dataclass(frozen=True, slots=True)
class Question:
    """Where a running chat stands, sent after each turn, while it is idle, and on /unprune."""

    repository: str
    transcript: str
    # The uuid of the newest message that the client holds.
    last: str
    memo: Memo = field(default_factory=Memo)
    # The chat moved on before the copy that was last offered could be opened.
    missed: bool = False
    # What was typed after /unprune; None at the end of a turn.
    unprune: str | None = None
    # No turn has ended since the last question: the chat was opened, or `wake_at` has come.
    is_idle: bool = False

    @property
    def is_asked_for(self) -> bool:
        """Return whether the person asked for a switch with /unprune, now or earlier in vain."""
        was_opened = bool(self.memo.transcript) and not self.missed
        is_owed = self.memo.asked_in == self.transcript and not was_opened
        return self.unprune is not None or is_owed

    @property
    def asked_in(self) -> str:
        """Return the value of `Memo.asked_in` for the answer."""
        return self.transcript if self.is_asked_for else ""


@dataclass(frozen=True, slots=True)
class Answer:
    """What the plugin should show, and which session it should open, if any."""

    memo: Memo = field(default_factory=Memo)
    # Text to show now.
    notice: str = ""
    # The session to open, and the text to show once it is open.
    session: str = ""
    opened: str = ""
    # When to ask again if nothing happens until then, in epoch seconds.
    wake_at: float | None = None
