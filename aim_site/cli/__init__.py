"""The `aim` command. Django is imported inside the commands that need it, as it is slow to load."""

import sys
from typing import Any

import click

from aim_site.cli import (
    agents,
    backup,
    config,
    conversations,
    doctor,
    engrams,
    exchange,
    graveyard,
    handoff,
    import_files,
    init,
    judge,
    memory,
    projects,
    replay,
    review,
    search,
    serve,
    spans,
    tokens,
    usage,
    users,
    watch,
    waterfall,
)
from aim_site.cli.output import complain
from aim_site.errors.explain import explain
from conversations.errors import Refusal


class Aim(click.Group):
    """The top-level group. It turns expected errors into a sentence and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            complain(str(refusal))
            sys.exit(1)
        except UnicodeEncodeError as error:
            if error.reason != "surrogates not allowed":
                raise
            complain(f"This is not valid UTF-8 text: {error.object[:200]!a}.")
            sys.exit(1)
        except Exception as error:
            sentence = explain(error)
            if not sentence:
                raise
            complain(sentence)
            sys.exit(1)


@click.group(cls=Aim, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aim-dashboard", prog_name="aim")
def main() -> None:
    """Find the dead ends in your coding-agent chats, and set them aside reversibly."""


for command in (
    agents.hook,
    agents.live,
    agents.mcp,
    backup.backup,
    config.configure,
    conversations.delete,
    conversations.export,
    conversations.inspect,
    conversations.list_,
    doctor.doctor,
    engrams.engram,
    exchange.login,
    exchange.logout,
    exchange.pull,
    exchange.push,
    graveyard.graveyard,
    graveyard.prune,
    graveyard.unprune,
    handoff.reincarnate,
    handoff.resume,
    import_files.import_,
    init.init,
    judge.judge,
    memory.memory,
    memory.remember,
    projects.project,
    replay.replay,
    review.accept,
    review.adjust,
    review.dismiss,
    review.mark,
    review.reopen,
    search.search,
    serve.serve,
    serve.web,
    serve.worker,
    spans.detect,
    spans.spans,
    tokens.token,
    usage.usage,
    users.user,
    watch.watch,
    waterfall.waterfall,
):
    main.add_command(command)
engrams.engram.add_command(exchange.sync)
engrams.engram.add_command(exchange.remote)
