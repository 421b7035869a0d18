from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from conversations.formats import FORMATS
from conversations.graveyard.review_queue import review_queue
from conversations.models import Conversation, Cut, Project, Span
from conversations.models.spans import KIND_LABELS
from conversations.projects.projects import projects_of
from conversations.sharing.share import shared_with
from conversations.transcript import SpanKind

_KINDS_OF_CUT = [(kind, label) for kind, label in KIND_LABELS.items() if kind != SpanKind.LOOP]
_KINDS_SUGGESTED = [(kind, label) for kind, label in _KINDS_OF_CUT if kind != SpanKind.MANUAL]


def date_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class Filter(forms.Form):
    """Narrows a list. A value that is not valid is reported beside its field, and ignored."""

    q = forms.CharField(required=False, max_length=500)
    project = forms.ModelChoiceField(
        Project.objects.none(), required=False, empty_label="All projects"
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user = user
        self.fields["project"].queryset = projects_of(user)  # type: ignore[attr-defined]

    def lookups(self, **by_field: str) -> dict[str, Any]:
        """Turn the valid, filled fields into ORM lookups. `by_field` maps a field to its lookup."""
        self.is_valid()
        given = self.cleaned_data
        return {lookup: given[name] for name, lookup in by_field.items() if given.get(name)}

    @property
    def query(self) -> str:
        return str(self.lookups(q="q").get("q", ""))

    @property
    def narrows(self) -> bool:
        """Return whether any filter is set."""
        return bool(self.lookups(**{name: name for name in self.fields}))


class ClientField(forms.ChoiceField):
    """Cleans to the names of the formats that the chosen client writes."""

    def __init__(self) -> None:
        super().__init__(required=False)

    def offer(self, conversations: QuerySet[Conversation], chosen: str | None) -> None:
        """Offer the clients of these conversations. One that is chosen already stays valid."""
        used = set(conversations.order_by().values_list("format", flat=True).distinct())
        clients = {f.client for name, f in FORMATS.items() if name in used or f.client == chosen}
        self.choices = [("", "All clients"), *((each, each) for each in sorted(clients))]

    def clean(self, value: Any) -> list[str]:
        client = super().clean(value)
        return [name for name, format in FORMATS.items() if format.client == client]


class ClientFilter(Filter):
    client = ClientField()

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(user, data)
        self.fields["client"].offer(self.among(), data.get("client"))  # type: ignore[attr-defined]

    def among(self) -> QuerySet[Conversation]:
        """Return the conversations that it narrows."""
        return Conversation.objects.filter(owner=self.user)


class ConversationFilter(ClientFilter):
    show = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Everything"),
            ("open", "With tokens to win"),
            ("ready", "Ready to reincarnate"),
        ],
    )
    sort = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Latest first"),
            ("oldest", "Oldest first"),
            ("cost", "Highest cost"),
            ("tokens", "Most tokens spent"),
            ("context", "Largest context"),
            ("win", "Most to win"),
            ("cut", "Most set aside"),
            ("prompts", "Most prompts"),
        ],
    )

    @property
    def order(self) -> str:
        return str(self.lookups(sort="sort").get("sort", ""))

    def conversations(self) -> QuerySet[Conversation]:
        lookups = self.lookups(q="title__icontains", project="project", client="format__in")
        found = self.among().filter(parent=None, **lookups)
        show = self.cleaned_data.get("show")
        if show == "open":
            return found.filter(lean_tokens__lt=F("active_tokens"))
        return found.filter(ready_to_reincarnate=True) if show == "ready" else found


class TextFilter(Filter):
    """A filter whose query is looked up in the search index. It may be a pasted error."""

    q = forms.CharField(required=False, max_length=2000)

    def unindexed(self) -> int:
        """Count the conversations that the query cannot find yet, after an upgrade."""
        lacking = Conversation.objects.filter(owner=self.user, lacks_index=True)
        return lacking.count() if self.query else 0


class GraveyardFilter(TextFilter):
    kind = forms.ChoiceField(required=False, choices=[("", "All kinds"), *_KINDS_OF_CUT])
    since = date_field("From")
    until = date_field("To")

    def narrow(self, cuts: QuerySet[Cut]) -> QuerySet[Cut]:
        lookups = self.lookups(
            project="conversation__project",
            kind="span__kind",
            since="quarantined_at__date__gte",
            until="quarantined_at__date__lte",
        )
        return cuts.filter(**lookups)


class ReviewFilter(Filter):
    kind = forms.ChoiceField(required=False, choices=[("", "All kinds"), *_KINDS_SUGGESTED])
    age = forms.TypedChoiceField(
        label="Last active",
        required=False,
        coerce=int,
        # In days. A negative age is one that the chat is past.
        choices=[
            ("", "Any age"),
            (1, "Active in the last day"),
            (7, "Active in the last week"),
            (30, "Active in the last month"),
            (-30, "Quiet for over a month"),
        ],
    )

    def spans(self) -> QuerySet[Span]:
        lookups = self.lookups(project="conversation__project", kind="kind")
        spans = review_queue(self.user).filter(**lookups)
        if self.query:
            spans = spans.filter(
                Q(topic__icontains=self.query) | Q(conversation__title__icontains=self.query)
            )
        if days := self.cleaned_data.get("age"):
            is_younger = Q(conversation__active_at__gte=timezone.now() - timedelta(abs(days)))
            spans = spans.filter(is_younger if days > 0 else ~is_younger)
        return spans


class SharedSearchFilter(TextFilter, ClientFilter):
    since = date_field("From")
    until = date_field("To")

    def among(self) -> QuerySet[Conversation]:
        return super().among() | shared_with(self.user)


class SearchFilter(SharedSearchFilter):
    group = forms.ChoiceField(
        label="Grouping",
        required=False,
        choices=[("", "Each message"), ("conversation", "By conversation")],
    )
    conversation = forms.ModelChoiceField(
        Conversation.objects.none(), required=False, widget=forms.HiddenInput
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(user, data)
        own = Conversation.objects.filter(owner=user)
        self.fields["conversation"].queryset = own  # type: ignore[attr-defined]


class AdjustForm(forms.Form):
    """Cleans to the arguments of `adjust`. A field that was not sent changes nothing."""

    first = forms.IntegerField(min_value=0, max_value=2**31)
    last = forms.IntegerField(min_value=0, max_value=2**31)
    keep_prompts = forms.BooleanField(required=False)
    topic = forms.CharField(required=False, empty_value=None)
    problem = forms.IntegerField(required=False, min_value=0, max_value=2**31)
    error = forms.CharField(required=False)
    # A block's position and index.
    fix = forms.RegexField(r"^[0-9]{1,9}-[0-9]{1,9}\Z", required=False)

    def clean_error(self) -> str | None:
        return self.cleaned_data["error"] if "error" in self.data else None

    def clean_fix(self) -> tuple[int, ...] | None:
        fix = self.cleaned_data["fix"]
        return tuple(map(int, fix.split("-"))) if fix else None
