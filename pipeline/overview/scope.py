"""Whose chats the figures count, and on which days."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import groupby
from typing import TypeVar

from django.contrib.auth.models import User
from django.db.models import BigIntegerField, Case, Expression, F, Q, QuerySet, When
from django.utils import timezone

from conversations.demo_loader.load import demo_project
from conversations.models import Conversation, Project, Tally, UsageSum

DAY = 86_400
_EPOCH = date(1970, 1, 1)
Timed = TypeVar("Timed", UsageSum, Tally)


@dataclass(frozen=True)
class Scope:
    """One person's chats, from one day through another. Days are those of the current time zone."""

    owner: User
    project: Project | None = None
    since: date | None = None
    until: date | None = None

    @cached_property
    def left_out(self) -> Project | None:
        """The demo's project, once there are real chats that its made-up usage would distort."""
        demo = None if self.project else demo_project(self.owner)
        others = Conversation.objects.filter(owner=self.owner).exclude(project=demo)
        return demo if demo and others.exists() else None

    def of_project(self, field: str = "project") -> Q:
        if self.project:
            return Q(**{field: self.project})
        return ~Q(**{field: self.left_out}) if self.left_out else Q()

    def conversations(self) -> QuerySet[Conversation]:
        """Return the chats, whatever their dates."""
        return Conversation.objects.filter(self.of_project(), owner=self.owner)

    def within(self, field: str) -> Q:
        """Match a date field to the period."""
        return Q(**{f"{field}__{bound}": at for bound, at in self._bounds().items()})

    def rows(self, table: type[Timed]) -> QuerySet[Timed]:
        bounds = {f"at__{bound}": int(at.timestamp()) for bound, at in self._bounds().items()}
        chats = self.of_project("conversation__project") & Q(conversation__owner=self.owner)
        return table.objects.filter(chats, **bounds)

    def _bounds(self) -> dict[str, datetime]:
        days = {"gte": self.since, "lt": self.until and self.until + timedelta(1)}
        return {bound: _midnight(day) for bound, day in days.items() if day}


def with_days(rows: QuerySet[Timed]) -> QuerySet[Timed]:
    """Give each row its local `day`, as a number for `day_of`.

    SQLite would convert time zones in Python, row by row. This adds the zone's offset in SQL.
    """
    in_utc = rows.values_list(F("at") / DAY, flat=True).distinct()
    numbers = sorted({day + near for day in in_utc for near in (-1, 0, 1, 2)})
    midnights = [(number, int(_midnight(day_of(number)).timestamp())) for number in numbers]
    branches = []
    for offset, days in groupby(midnights, lambda each: each[0] * DAY - each[1]):
        *_, (last, midnight) = days
        branches.append(When(at__lt=midnight, then=(F("at") + offset) / DAY))
        # The clocks may change during the last day that begins with this offset.
        following = _midnight(day_of(last + 1))
        branches.append(When(at__lt=int(following.timestamp()), then=last))
    day: Expression = Case(*branches, output_field=BigIntegerField())
    return rows.annotate(day=day)


def day_of(number: int) -> date:
    return _EPOCH + timedelta(number)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_current_timezone())
