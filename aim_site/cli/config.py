"""`aim config`: show and change the settings."""

import click

from aim_site.cli import lookup
from aim_site.cli.output import (
    complain,
    json_option,
    print_json,
    say,
)
from aim_site.cli.waterfall import tier_of
from conversations.errors import Refusal


@click.command("config", context_settings={"ignore_unknown_options": True})
@click.argument("key", required=False)
@click.argument("value", required=False)
@json_option
def configure(key: str | None, value: str | None, as_json: bool) -> None:
    """Show the settings or one of them, or change one.

    A key is given in full, as memory_pipeline.intervals.tier1, or by its end, as tier1.
    """
    lookup.owner()
    from pipeline.distil.config_file import KEYS, no_such_key
    from pipeline.memory.files import write_files
    from pipeline.models import Waterfall
    from pipeline.waterfall import config

    names = list(KEYS)
    if key:
        tier = tier_of(key)
        wanted = f"tier{tier}" if tier else key
        names = [name for name in KEYS if f".{KEYS[name]}".endswith(f".{wanted}")]
        if not names:
            raise Refusal(f"{no_such_key(tuple(key.split('.')))} `aim config` lists them.")
    if value is not None:
        config.save({names[0]: value})
        for each in Waterfall.objects.filter(files_due=True):
            write_files(each)
    current = config.current()
    for name in names:
        if as_json:
            print_json({"key": str(KEYS[name]), "value": current.values[name]})
        else:
            say(f"{current.values[name]}" if key else f"{KEYS[name]} = {current.values[name]}")
    for problem in current.problems:
        complain(problem)
