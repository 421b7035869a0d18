"""`aim pull`: fetch engrams and conversations. Each is stored whole or not at all."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from urllib.parse import quote
from uuid import UUID

from django.contrib.auth.models import User

from conversations.errors import Refusal
from conversations.formats.jsontext import Json, as_time
from conversations.models import Source
from pipeline.engrams import incoming, store
from pipeline.engrams.models import Engram, Via
from pipeline.exchange import originals
from pipeline.exchange.client import ServerClient, ServerFailure
from pipeline.exchange.models import Transfer
from pipeline.exchange.pack import by_uid, ever_shared, outcome, pack, unpack
from pipeline.exchange.parcels import Parcel, Place, SyncState
from pipeline.exchange.places import ELSEWHERE
from pipeline.exchange.results import Outcome, Progress, SyncStatus, unwatched


def pull_engrams(
    owner: User, client: ServerClient, progress: Progress = unwatched
) -> Iterator[Outcome]:
    here = by_uid(ever_shared().filter(owner=owner))
    url = client.login.url
    listed = {UUID(item["uid"]): item for item in client.items("engrams")}
    for uid, engram in here.items():
        if engram.lender == url and engram.is_shared and uid not in listed:
            lost = outcome(SyncStatus.REMOVED, engram, "It is no longer shared with you.")
            incoming.give_back(engram)
            yield lost
        elif engram.lender and uid in listed:
            # It may have come through git first, but the server knows whose it is.
            lender = "" if listed[uid]["mine"] else url
            if lender != engram.lender:
                Engram.objects.filter(pk=engram.pk).update(lender=lender)
    due = [
        uid for uid, item in listed.items() if _needs_pull(here.get(uid), SyncState.from_json(item))
    ]
    for done, uid in enumerate(due):
        progress("Receiving engrams", done, len(due))
        try:
            parcel = Parcel.from_json(client.call("GET", f"engrams/{uid}"))
            lender = "" if listed[uid]["mine"] else url
            if result := unpack(owner, parcel, here.get(parcel.record.uid), lender, Via.SERVER):
                yield result
        except ServerFailure:
            raise
        except Refusal as refusal:
            yield Outcome(SyncStatus.SKIPPED, str(uid), uid=str(uid), note=str(refusal))
    for uid, engram in by_uid(ever_shared().shared().filter(owner=owner)).items():
        if uid in listed and pack(engram).sync_state == SyncState.from_json(listed[uid]):
            _copy_server_approval(engram, listed[uid])


def _copy_server_approval(engram: Engram, item: Json) -> None:
    """Copy from the server whether this version is approved, and whether its author is verified."""
    version = engram.version
    vouched = bool(item.get("approved"))
    via = engram.via
    if via != Via.HERE:
        via = Via.GIT if item.get("from_git") else Via.SERVER
    if (vouched, via) != (engram.vouched, engram.via):
        with store.changing(engram):
            if engram.version == version:
                engram.vouched, engram.via = vouched, via
                store.save(engram)


def _needs_pull(engram: Engram | None, there: SyncState) -> bool:
    if engram is None:
        return bool(there.versions)
    return there.epoch >= engram.epoch and pack(engram).sync_state != there


def pull_conversations(
    owner: User, client: ServerClient, progress: Progress = unwatched
) -> Iterator[Outcome]:
    known = {*Source.objects.filter(owner=owner).values_list("digest", flat=True)}
    known |= Transfer.digests(client.login)
    due = [item for item in client.items("originals") if item["digest"] not in known]
    for done, item in enumerate(due):
        progress("Receiving conversations", done, len(due))
        name = originals.label(item["name"]).rpartition("/")[2]
        try:
            if _download(owner, client, item):
                yield Outcome(SyncStatus.RECEIVED, name, kind="conversation")
        except ServerFailure:
            raise
        except Refusal as refusal:
            yield Outcome(SyncStatus.REFUSED, name, note=str(refusal), kind="conversation")


def _download(owner: User, client: ServerClient, item: Json) -> bool:
    """Download and import one conversation file. Return whether it brought anything."""
    digest = item["digest"]
    place = Place.from_json(item["project"]) or ELSEWHERE
    try:
        with TemporaryFile() as stream:
            client.download(f"originals/{quote(digest, safe='')}", stream)
            name, modified_at = item["name"], as_time(item.get("modified"))
            imported_chats = originals.take_original(
                owner, stream, name, digest, place, modified_at
            )
    except OSError as error:
        raise Refusal(f"It could not be written: {error.strerror or error}.") from error
    Transfer.note(client.login, digest)
    return bool(imported_chats)
