import click

from edge_ids.cli.options import sources_options
from edge_ids.daemon.status_socket import reload
from edge_ids.settings import Sources


@click.command()
@sources_options("state_dir")
def command(sources: Sources) -> None:
    """Make the running daemon read its settings, model and baseline again. Exits 1 if it refuses them."""
    # With the flag, a mistake in the settings reaches the daemon too, which then shows it in its health.
    reload(sources.flags.get("state_dir") or sources.load().state_dir)
    click.echo("Reloaded.")
