"""What all the chats of one import have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from django.contrib.auth.models import User

from conversations.runtime.transactions import Pace

# Called with how much of a file is done, from 0 to 1.
Progress = Callable[[float], None]


@dataclass(frozen=True, slots=True)
class Job:
    owner: User
    # The name of the project that the person chose, if any.
    project: str
    # When a person asked for these files. None if nobody did, as for a watched folder.
    asked_at: datetime | None
    # The time zone of the files' local times, if it is not this machine's.
    zone: str = ""
    # True if the project also applies to conversations that are already stored.
    moves: bool = True
    progress: Progress = lambda done: None
    # Called before anything is stored. Where files are read side by side, it waits until the
    # earlier ones are done.
    wait_for_turn: Callable[[], None] = lambda: None
    pace: Pace = field(default_factory=Pace)
