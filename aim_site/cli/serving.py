import click

from aim_site.bootstrap import start_django
from aim_site.cli.output import say


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--no-browser", is_flag=True, help="Do not open the dashboard.")
def serve(port: int, no_browser: bool) -> None:
    """Run the dashboard, its worker and the watcher on 127.0.0.1."""
    start_django()
    from aim_site import server

    server.serve(port, not no_browser, say)
