"""`aim push`: send the engrams and conversations that the server's own lists lack."""

from collections.abc import Iterator
from uuid import UUID

import orjson
from django.contrib.auth.models import User

from conversations.formats.limits import MIB
from conversations.models import Project, Source
from conversations.storage.sources import original
from pipeline.engrams import incoming
from pipeline.engrams.models import Engram
from pipeline.exchange import originals
from pipeline.exchange.client import Declined, ServerClient
from pipeline.exchange.models import Transfer
from pipeline.exchange.pack import by_uid, ever_shared, outcome, pack, sent_outcome
from pipeline.exchange.parcels import KEPT_BY_THE_PROJECT, LARGEST, Parcel, Place, SyncState
from pipeline.exchange.results import Outcome, Progress, SyncStatus, unwatched


def push_engrams(
    owner: User,
    client: ServerClient,
    project: Project | None = None,
    progress: Progress = unwatched,
) -> Iterator[Outcome]:
    listed = {UUID(item["uid"]): SyncState.from_json(item) for item in client.items("engrams")}
    mine = ever_shared().filter(owner=owner)
    engrams = by_uid(mine.filter(project=project) if project else mine)
    due = [engram for uid, engram in engrams.items() if _needs_push(engram, listed.get(uid))]
    for done, engram in enumerate(due):
        progress("Sending engrams", done, len(due))
        # It may have been retracted while the others were sent.
        fresh = mine.filter(pk=engram.pk).first()
        if fresh is None:
            continue
        if fresh.is_shared and fresh.is_from_git and not fresh.is_approved_for(owner):
            # The server would take it for this person's own words.
            yield outcome(
                SyncStatus.SKIPPED, fresh, "A change from git stays here until you approve it."
            )
        else:
            yield from _send(client, fresh, pack(fresh))


def _needs_push(engram: Engram, there: SyncState | None) -> bool:
    if there is None:
        # A teammate's engram is for them to publish.
        return engram.is_shared and not engram.lender
    if not engram.is_shared:
        return bool(there.versions) and engram.epoch >= there.epoch and not engram.lender
    return engram.epoch >= there.epoch and pack(engram).sync_state != there


def _send(client: ServerClient, engram: Engram, parcel: Parcel) -> Iterator[Outcome]:
    body = orjson.dumps(parcel.as_json())
    try:
        if len(body) > LARGEST:
            raise Declined(f"It is larger than the limit of {LARGEST // MIB} MiB.")
        headers = {"Content-Type": "application/json"}
        answer = client.call("PUT", f"engrams/{engram.uid}", content=body, headers=headers)
    except Declined as refusal:
        if str(refusal) == KEPT_BY_THE_PROJECT:
            incoming.keep_privately(engram)
            yield outcome(SyncStatus.REMOVED, engram, KEPT_BY_THE_PROJECT)
        elif engram.lender:  # not an error, as the person can do nothing about it
            yield outcome(SyncStatus.SKIPPED, engram, f"Your change stays here. {refusal}")
        else:
            yield outcome(SyncStatus.REFUSED, engram, str(refusal))
    else:
        if answer["status"] != "unchanged":
            yield sent_outcome(engram, parcel, answer["note"])


def push_conversations(
    owner: User,
    client: ServerClient,
    project: Project | None = None,
    progress: Progress = unwatched,
) -> Iterator[Outcome]:
    there = {item["digest"] for item in client.items("originals")}
    known = there | Transfer.digests(client.login)
    mine = originals.originals_of(owner)
    if project:
        mine = mine.filter(pk__in=project.conversations.values("sources"))
    due = [pair for pair in originals.with_places(mine) if pair[0].digest not in known]
    for done, (source, place) in enumerate(due):
        progress("Sending conversations", done, len(due))
        status, note = SyncStatus.SENT, ""
        try:
            if project and source.conversations.exclude(project=project).exists():
                status, note = SyncStatus.SKIPPED, "A fork in another project is read from it too."
            elif not _upload(client, source, place):
                status = SyncStatus.SKIPPED
                note = "You deleted it on the server, or the server has a longer form of it."
        except Declined as refusal:
            status = SyncStatus.REFUSED
            note = str(refusal)
        yield Outcome(status, source.name, note=note, kind="conversation")


def _upload(client: ServerClient, source: Source, place: Place) -> bool:
    """Upload one conversation file. Return whether the server imported anything from it."""
    if source.size > originals.LARGEST:
        raise Declined(f"It is larger than the limit of {originals.LARGEST // MIB} MiB.")
    params = {"name": originals.label(source.path), "project": place.name}
    if modified_at := originals.last_said(source):
        params["modified"] = modified_at.isoformat()
    answer = client.call(
        "PUT",
        f"originals/{source.digest}",
        params=params | {"remote": list(place.remotes)},
        content=original(source),
        headers={"Content-Length": str(source.size), "Content-Type": "application/octet-stream"},
    )
    Transfer.note(client.login, source.digest)
    return bool(answer["conversations"])
