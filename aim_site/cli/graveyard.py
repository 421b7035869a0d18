"""`aim prune`, `unprune` and `graveyard`: quarantine, restore, and list what was cut."""

import sys
from typing import TYPE_CHECKING

import click

from aim_site.cli import lookup
from aim_site.cli.output import (
    complain,
    json_option,
    print_bytes,
    print_json,
    print_rows,
    say,
)
from aim_site.cli.search import finish_index
from conversations.errors import Refusal

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from conversations.handoff.prune_filter import Filtered
    from conversations.models import Cut


@click.command()
@click.argument("id")
@click.option("--all", "everything", is_flag=True, help="Also likely spans and stale output.")
@click.option("--fold", "folds", is_flag=True, help="Also fold finished work.")
@click.option("--span", "span_id", type=int, help="Only this span, as `aim spans` numbers it.")
@click.option("--project", default="", help="With -, the project to store the array in.")
@json_option
def prune(
    id: str, everything: bool, folds: bool, span_id: int | None, project: str, as_json: bool
) -> None:
    """Quarantine a conversation's sure flip-flops and Eurekas.

    With - for ID, store the JSON message array on standard input and print it pruned.
    """
    if span_id is not None and (everything or folds or id == "-"):
        raise click.UsageError(
            "--span goes with a conversation's id, and not with --all or --fold."
        )
    if project and id != "-":
        raise click.UsageError("--project goes with -.")
    owner = lookup.owner()
    from conversations.graveyard import effects
    from conversations.graveyard import quarantine as actions
    from conversations.graveyard.lean import fold
    from conversations.handoff import prune_filter

    if id == "-":
        _print_filtered(
            prune_filter.prune_array(owner, sys.stdin.buffer.read(), everything, project, folds)
        )
        return
    conversation = lookup.conversation(owner, lookup.number(id, "ID"))
    if span_id is None:
        cuts = actions.prune(conversation, everything)
        cuts += fold(conversation) if folds else []
    elif span := conversation.spans.filter(pk=span_id).first():
        cuts = [actions.quarantine(span)]
    else:
        raise Refusal(f"Conversation {id} has no span {span_id}. `aim spans {id}` shows them.")
    for cut in cuts:
        if as_json:
            print_json({"entry": cut.pk, "kind": cut.span.kind, "tokens": cut.tokens})
        else:
            say(f"Quarantined entry {cut.pk}: {cut.span.topic}, about {cut.real_tokens:,} tokens.")
    if loss := effects.loss_note(cuts):
        complain(loss)
    if not cuts:
        likely = conversation.spans.cuttable().exists()
        more = "Nothing sure to prune; --all takes the likely, and stale output."
        complain(more if likely else "Nothing to prune.")


@click.command()
@click.argument("entry", required=False)
@click.option("--conversation", "conversation_id", type=int, help="Only in this conversation.")
@click.option("--all", "everything", is_flag=True, help="Every entry of the conversation.")
@json_option
def unprune(
    entry: str | None, conversation_id: int | None, everything: bool, as_json: bool
) -> None:
    """Restore a graveyard entry, by default the latest.

    With - for ENTRY, print the pruned JSON message array on standard input stitched back.
    """
    if entry is not None and everything:
        raise click.UsageError("Give an entry or --all, not both.")
    if entry == "-" and conversation_id is not None:
        raise click.UsageError("With -, the markers say which conversation is meant.")
    owner = lookup.owner()
    from conversations.graveyard import effects
    from conversations.graveyard import quarantine as actions
    from conversations.handoff import prune_filter

    if entry == "-":
        filtered = prune_filter.unprune_array(owner, sys.stdin.buffer.read())
        _print_filtered(filtered)
        sys.exit(1 if filtered.unknown_markers else 0)
    cuts = _entries_to_restore(owner, entry, conversation_id, everything)
    if not cuts:
        complain("Nothing to restore.")
        return
    actions.restore_all(cuts[0].conversation, cuts)
    for cut in cuts:
        if as_json:
            print_json({"entry": cut.pk, "conversation": cut.conversation_id})
        else:
            say(f"Restored entry {cut.pk}: {cut.span.topic}.")
    if cover := effects.covering(cuts):
        complain(f"{cover} To restore that too, run `aim unprune {cover.cut.pk}`.")


def _entries_to_restore(
    owner: "User", entry: str | None, conversation_id: int | None, everything: bool
) -> list["Cut"]:
    """Return the entries that `aim unprune` should restore, all from one conversation."""
    from conversations.models import Cut

    cuts = Cut.objects.filter(conversation__owner=owner).select_related("span", "conversation")
    if conversation_id is not None:
        cuts = cuts.filter(conversation=lookup.conversation(owner, conversation_id))
    if entry is not None:
        named = list(cuts.filter(pk=lookup.number(entry, "ENTRY")))
        if not named:
            raise Refusal(f"There is no such entry as {entry}. `aim graveyard` lists them.")
        return [cut for cut in named if not cut.restored_at]
    quarantined = list(cuts.filter(restored_at=None).defer("blocks", "span__blocks"))
    latest = {cut.conversation_id: cut for cut in reversed(quarantined)}
    if len(latest) > 1:
        chosen = _ask_for_conversation(sorted(latest.values(), key=lambda cut: -cut.pk))
        quarantined = [cut for cut in quarantined if cut.conversation_id == chosen]
    return quarantined if everything else quarantined[:1]


def _ask_for_conversation(latest: list["Cut"]) -> int:
    """Ask which conversation is meant, given the latest entry of each, and return its id."""
    choices = "\n".join(
        f"  conversation {cut.conversation_id} ({cut.conversation.title}):"
        f" entry {cut.pk}, {cut.span.topic}"
        for cut in latest[:20]
    )
    if not sys.stdin.isatty():
        raise Refusal(
            f"Several conversations have entries. Give an entry, or --conversation:\n{choices}"
        )
    complain(choices)
    ids = click.Choice([str(cut.conversation_id) for cut in latest])
    return int(click.prompt("Which conversation?", type=ids, show_choices=False, err=True))


def _print_filtered(filtered: "Filtered") -> None:
    if filtered.conversation:
        complain(f"Stored as conversation {filtered.conversation.pk}.")
    if count := filtered.unknown_markers:
        complain(f"Markers that match nothing in this graveyard were left in place: {count}.")
    print_bytes([filtered.output])


# A query may look like an option, as people search for commands that they ran.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1)
@json_option
def graveyard(query: tuple[str, ...], as_json: bool) -> None:
    """List the graveyard's entries, or search inside them."""
    owner = lookup.owner(only_reads=True)
    from conversations.graveyard import entries
    from conversations.search.graveyard import quote_matches, search_entries

    cuts, text = entries.graveyard(owner), " ".join(query).strip()
    if text:
        finish_index(owner)
    listed = quote_matches(search_entries(cuts, text)) if text else entries.opening_of(cuts)
    rows = [
        {
            "entry": found.cut.pk,
            "conversation": found.cut.conversation_id,
            "kind": found.cut.span.kind,
            "found_by": found.cut.span.found_by,
            "topic": found.cut.span.topic,
            "tokens": found.cut.tokens,
            "snippet": "\n".join(f"{quote.speaker}: {quote.snippet}" for quote in found.quotes),
        }
        for found in listed
    ]
    empty = "Nothing in the graveyard matches." if query else "The graveyard is empty."
    print_rows(rows, ["entry", "conversation", "topic", "snippet"], as_json, empty)
