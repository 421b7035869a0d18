from dataclasses import asdict, replace
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import Count, Q

from conversations.forms import Filter
from conversations.models import Project
from conversations.projects.members import projects_of
from pipeline.engrams.content import LONGEST_TEXT, LONGEST_TITLE, Content, EngramKind
from pipeline.engrams.models import KIND_LABELS, Engram, EngramQuerySet, Tag, Visibility

_MOST_CHOICES = 200


class LibraryFilter(Filter):
    q = forms.CharField(required=False)
    tag = forms.CharField(required=False, widget=forms.Select)
    author = forms.CharField(required=False, widget=forms.Select)
    show = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Fixes, or any match"),
            ("all", "Everything"),
            ("new", "New since my last visit"),
            ("shared", "Shared"),
            ("private", "Private"),
            ("waiting", "Waiting for approval"),
            ("rejected", "Rejected"),
            ("aside", "Outdated or withdrawn"),
            (EngramKind.FIX.value, "Only fixes"),
            (EngramKind.FACT.value, "Facts"),
            (EngramKind.DOCUMENT.value, "Documents"),
        ],
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(user, data)
        self.visible = Engram.objects.visible_to(user)
        self.waiting = self.visible.waiting_for(user)
        self.rejected = self.visible.rejected_for(user)
        own = Engram.objects.filter(owner=user, erased=False).values("project")
        named = Project.objects.filter(Q(pk__in=projects_of(user)) | Q(pk__in=own))
        self.fields["project"].queryset = named  # type: ignore[attr-defined]
        tags = Tag.objects.filter(engram__in=self.visible.values("id")).values("name")
        commonest = tags.annotate(count=Count("id")).order_by("-count", "name")
        self._offer("tag", "All tags", commonest.values_list("name", flat=True))
        authors = self.visible.order_by("author").values_list("author", flat=True).distinct()
        self._offer("author", "All authors", authors)

    def _offer(self, field: str, everything: str, values: Any) -> None:
        """Set a drop-down's choices, always including the value that is selected now."""
        offered = sorted({*values[:_MOST_CHOICES], self.data.get(field, "")} - {""})
        self.fields[field].widget.choices = [("", everything), *((each, each) for each in offered)]

    @property
    def shows_only_fixes(self) -> bool:
        """Whether nothing in particular was asked for. Facts would bury the fixes then."""
        return not self.lookups(q="q", tag="tag", author="author", show="show")

    def engrams(self, is_new: Q) -> EngramQuerySet:
        shown = {
            "new": is_new,
            "shared": ~Q(visibility=Visibility.PRIVATE),
            "private": Q(visibility=Visibility.PRIVATE),
            "waiting": Q(pk__in=self.waiting),
            "rejected": Q(pk__in=self.rejected),
            "aside": Q(outdated=True) | Q(withdrawn=True),
            **{kind: Q(kind=kind) for kind in KIND_LABELS},
        }
        if self.shows_only_fixes:
            shown[""] = shown[EngramKind.FIX]
        lookups = self.lookups(project="project", tag="tags__name", author="author")
        return self.visible.filter(shown.get(self.cleaned_data.get("show", ""), Q()), **lookups)


class _TextArea(forms.CharField):
    def __init__(self, rows: int, required: bool = False, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows})
        super().__init__(max_length=LONGEST_TEXT, required=required, widget=widget, **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class EngramForm(forms.Form):
    """The form for writing or editing an engram. A fact or document has fewer fields."""

    title = forms.CharField(
        max_length=LONGEST_TITLE, required=False, help_text="If empty, the first words."
    )
    problem = _TextArea(5)
    error = _TextArea(2, help_text="As the program printed it. Pasting it later finds this engram.")
    solution = _TextArea(8, required=True)
    paths = _TextArea(2, label="Files changed", help_text="One a line.")
    check = _TextArea(1, label="Check that passed")
    dead_ends = _TextArea(3, label="Did not work", help_text="One a line. Never searched.")
    tags = forms.CharField(max_length=2500, required=False, help_text="Separated by commas.")
    after = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, draft: Content, after: str = "") -> None:
        lists = {"paths": "\n".join(draft.files), "dead_ends": "\n".join(draft.dead_ends)}
        initial = asdict(draft) | lists | {"tags": ", ".join(draft.tags), "after": after}
        # Leave an automatic title empty, or it would keep words that are edited out of the text.
        if draft.solution and draft.title == replace(draft, title="").tidy().title:
            initial["title"] = ""
        super().__init__(data, initial=initial, label_suffix="")
        self.kind = draft.kind
        if self.kind is not EngramKind.FIX:
            self.fields = {
                name: self.fields[name] for name in ("title", "solution", "tags", "after")
            }
            self.fields["solution"].label = "Text"

    def content(self) -> Content:
        given = self.cleaned_data
        lists = {
            "files": given.get("paths", "").split("\n"),
            "dead_ends": given.get("dead_ends", "").split("\n"),
        }
        return Content.from_json(
            given | lists | {"kind": self.kind, "tags": given["tags"].split(",")}
        )
