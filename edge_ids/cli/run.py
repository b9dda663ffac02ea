import click

from edge_ids.cli.options import DAEMON, json_option, sources_options
from edge_ids.daemon import streams
from edge_ids.daemon.signals import Requests
from edge_ids.settings import Sources

_GRACE_SECONDS = 25  # within the unit's TimeoutStopSec


@click.command()
@sources_options(*DAEMON)
@json_option
def command(sources: Sources, as_json: bool) -> None:
    """Watch interfaces and publish alerts, until SIGTERM. SIGHUP reloads settings, model and baseline."""
    streams.open_closed_streams()
    settings = sources.load()
    if not settings.interface:
        raise click.UsageError("Name what to watch with --interface, or set interface in the settings.")
    # Before the slow imports, during which a SIGHUP would end the process.
    requests = Requests(_GRACE_SECONDS)
    with streams.logging_to_stderr():
        from edge_ids.daemon.service import serve

        serve(sources, settings, requests, as_json)
