import click

from edge_ids.cli.options import BROKER, json_option, sources_options
from edge_ids.settings import Sources


@click.command()
@click.option("--count", type=click.IntRange(1), metavar="N", help="End after this many alerts.")
@sources_options("sensor", *BROKER)
@json_option
def command(sources: Sources, count: int | None, as_json: bool) -> None:
    """Follow the alerts of all sensors on a broker, or of the one named by --sensor."""
    from contextlib import suppress
    from itertools import islice

    from edge_ids.outputs.mqtt.broker import Broker
    from edge_ids.outputs.mqtt.watcher import alert_lines

    settings = sources.load()
    if not settings.mqtt:
        raise click.UsageError("Name the broker with --mqtt, or set mqtt in the settings.")
    lines = alert_lines(Broker.from_settings(settings), sources.flags.get("sensor") or "+", as_json)
    with suppress(KeyboardInterrupt):
        for line in islice(lines, count):
            click.echo(line)
