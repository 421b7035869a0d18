"""The API's routes for original files. Their docstrings are published in openapi.json."""

import shutil
from tempfile import TemporaryFile
from typing import Annotated, Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Path, Query, Router
from ninja.decorators import decorate_view

from aim_site.api import schemas
from aim_site.api.schemas import ApiRequest, limit_body, responses
from conversations.storage.sources import original
from conversations.views.conversation import attachment
from pipeline.exchange.originals import (
    LARGEST,
    label,
    last_said,
    originals_of,
    take_original,
    with_places,
)
from pipeline.exchange.parcels import Place

router = Router(tags=["Conversations"])

Digest = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}


@router.get("/originals", response=responses(schemas.Originals, 422), operation_id="list_originals")
def list_originals(request: ApiRequest, paging: Query[schemas.Paging]) -> dict[str, Any]:
    """Your own conversations' files, oldest first. Each holds one chat."""
    found = with_places(paging.of(originals_of(request.auth)))
    items = [
        {
            "digest": each.digest,
            "name": label(each.path),
            "size": each.size,
            "project": place,
            "modified": last_said(each),
        }
        for each, place in found
    ]
    return {"items": items, "next": paging.next([each.pk for each, _ in found])}


@router.get(
    "/originals/{digest}",
    response=responses(None, 404, 422),
    operation_id="get_original",
    openapi_extra={"responses": {200: _BYTES}},
)
def get_original(request: ApiRequest, digest: Digest) -> HttpResponse:
    """One of your files, byte for byte."""
    source = get_object_or_404(originals_of(request.auth), digest=digest)
    return attachment(b"".join(original(source)), source.name)


@router.put(
    "/originals/{digest}",
    response=responses(schemas.Import, 411, 413, 422),
    operation_id="put_original",
    openapi_extra={"requestBody": {"required": True, **_BYTES}},
)
@decorate_view(limit_body(LARGEST))
def put_original(request: ApiRequest, digest: Digest, to: Query[schemas.Destination]) -> Any:
    """Import a file. Its conversations are private to you."""
    with TemporaryFile() as stream:
        shutil.copyfileobj(request, stream)
        place = Place(to.project, tuple(to.remote))
        chats = take_original(request.auth, stream, to.name, digest, place, to.modified)
    return {"conversations": [{"id": c.conversation.pk, "status": c.status} for c in chats]}
