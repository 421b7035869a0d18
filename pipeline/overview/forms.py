"""The choices on the Overview's pages. All are in the address, so that links can carry them."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone

from conversations.forms import Filter, date_field
from pipeline.overview.scope import Scope

PERIODS = {"1": "Today", "7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}
_USUAL = "30"


class ScopeForm(Filter):
    period = forms.ChoiceField(required=False, choices=list(PERIODS.items()))
    # Either of these overrides the period.
    since = date_field("From")
    until = date_field("To")

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(user, data)
        for name in ("since", "until"):
            limits = MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(2999, 12, 31))
            self.fields[name].validators += limits

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "It is before the first day.")

    def chosen(self) -> tuple[Scope, str]:
        """Return the scope, and its key in `PERIODS` or "" for chosen days.

        If nothing is chosen and no chat is recent, the period is all time.
        """
        given = self.lookups(project="project", since="since", until="until")
        if given.keys() - {"project"}:
            return Scope(self.user, **given), ""
        period = self.cleaned_data.get("period")
        if period != "all":
            since = timezone.localdate() - timedelta(int(period or _USUAL) - 1)
            scope = Scope(self.user, since=since, **given)
            if period or scope.conversations().filter(scope.within("active_at")).exists():
                return scope, period or _USUAL
        return Scope(self.user, **given), "all"
