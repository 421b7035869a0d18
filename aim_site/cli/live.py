import click


@click.command(hidden=True)
def live() -> None:
    """Answer the Claude Code plugin's question, which is JSON on standard input."""
    from aim_site.live import asking

    asking.main()
