"""The API's request and response bodies. Their class names are published in openapi.json."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Any, Literal, TypeVar
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Field, Schema

from aim_site.api.views import refused
from conversations.formats.limits import MIB
from pipeline.engrams.content import EngramKind
from pipeline.exchange.parcels import MOST_REMOTES, Audience

M = TypeVar("M", bound=Model)
View = Callable[..., HttpResponse]


class ApiRequest(HttpRequest):
    """A request that a token has authenticated."""

    auth: User


class Error(Schema):
    error: str = Field(description="A sentence that names the cause.")


def responses(success: Any, *failures: int) -> dict[int, Any]:
    """Return a route's schemas by status code. Every route can also answer 401."""
    return {200: success} | dict.fromkeys((401, *failures), Error)


def limit_body(size: int) -> Callable[[View], View]:
    """Return a view decorator that rejects a body over `size` bytes before it is read."""

    def decorate(view: View) -> View:
        @wraps(view)
        def limited(request: HttpRequest, **arguments: Any) -> HttpResponse:
            length = request.headers.get("Content-Length", "0")
            if "Transfer-Encoding" in request.headers or not length.isdecimal():
                return refused(411, "Send the body with a Content-Length.")
            if int(length) > size:
                return refused(413, f"It is larger than the limit of {size // MIB} MiB.")
            return view(request, **arguments)

        return limited

    return decorate


class Paging(Schema):
    after: int = Field(0, ge=0, lt=2**63, description="The `next` of the page before.")
    limit: int = Field(500, ge=1, le=500)

    def of(self, rows: QuerySet[M]) -> QuerySet[M]:
        """Return the requested page of these rows."""
        return rows.filter(pk__gt=self.after).order_by("pk")[: self.limit]

    def next(self, ids: list[int]) -> int | None:
        """Return the `after` of the next page, or None if this page is not full."""
        return ids[-1] if len(ids) == self.limit else None


class Me(Schema):
    user: str
    largest_engram: int = Field(description="In bytes.")
    largest_original: int = Field(description="In bytes.")


class Project(Schema):
    name: str = Field(max_length=200)
    remotes: list[str] = Field([], max_length=MOST_REMOTES, description="As host/owner/name.")


class Content(Schema):
    kind: EngramKind = EngramKind.FIX
    title: str = ""
    problem: str = ""
    solution: str = Field(description="A fact or a document has its whole text here.")
    error: str = ""
    check: str = ""
    files: list[str] = []
    tags: list[str] = []
    dead_ends: list[str] = []


class Version(Schema):
    id: str = Field(description="16 random hexadecimal digits.")
    ancestors: list[str] = Field([], description="Every version that its editor knew of.")
    at: datetime
    editor: str = Field("", description="Set by the server.")
    content: Content
    outdated: bool = False
    withdrawn: bool = False
    shown: list[str] = Field([], description="Values in the content that redaction is to leave.")


class EngramBody(Schema):
    epoch: int = Field(description="Starts at 1, and grows with each retraction and new sharing.")
    created_at: datetime
    versions: list[Version] = Field(description="None is a retraction. Several are a conflict.")
    audience: Audience | None = Field(None, description="Needed, except in a retraction.")
    project: Project | None = Field(None, description="Given only to the project's members.")


class Engram(EngramBody):
    uid: UUID
    author: str


class Standing(Schema):
    uid: UUID
    epoch: int
    versions: list[str]
    audience: Audience | None
    mine: bool = Field(description="Whether you are its author.")
    approved: bool = Field(description="Whether its current version is approved for your agents.")
    from_git: bool = Field(description="Whether it came through git, where no name is verified.")


class Standings(Schema):
    items: list[Standing]
    next: int | None


class Receipt(Schema):
    status: Literal["new", "updated", "unchanged", "retracted"]
    note: str


class Original(Schema):
    digest: str
    name: str
    size: int
    project: Project
    modified: datetime | None = Field(description="The date of its last message.")


class Originals(Schema):
    items: list[Original]
    next: int | None


class Destination(Schema):
    name: str = Field(max_length=2000, description="A label. Nothing is written under this name.")
    project: str = Field("default", max_length=200)
    remote: list[str] = Field([], max_length=MOST_REMOTES)
    modified: datetime | None = Field(None, description="Dates a chat that has no timestamps.")


class Imported(Schema):
    id: int
    status: Literal["new", "updated", "unchanged"]


class Import(Schema):
    conversations: list[Imported]
