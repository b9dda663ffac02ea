import json
import signal
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import click

from edge_ids.cli.options import BROKER, NOTIFY, json_option, sources_options
from edge_ids.settings import Sources


@click.command()
@click.option("--count", type=click.IntRange(1), metavar="N", help="End after this many alerts.")
@click.option(
    "--notify", multiple=True, metavar="URL", help="Forward alerts to this Apprise URL, such as ntfy://TOPIC."
)
@click.option(
    "--notify-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The same with one URL a line, where other users cannot see them.",
)
@sources_options(*NOTIFY, "state_dir", "sensor", *BROKER)
@json_option
def command(
    sources: Sources, count: int | None, notify: tuple[str, ...], notify_file: Path | None, as_json: bool
) -> None:
    """Follow the alerts of all sensors on a broker, or of the one named by --sensor."""
    from edge_ids.outputs import table
    from edge_ids.outputs.mqtt.broker import Broker
    from edge_ids.outputs.mqtt.watcher import Watcher

    settings = sources.load()
    if not settings.mqtt:
        raise click.UsageError("Name the broker with --mqtt, or set mqtt in the settings.")
    broker, sensor = Broker.from_settings(settings), sources.flags.get("sensor") or "+"
    if notify or notify_file:
        from edge_ids.outputs.notifier import forwarded

        alerts = forwarded(broker, sensor, notify, notify_file, settings)
    else:
        alerts = Watcher(broker, sensor).alerts()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(alerts):
        for number, (sender, alert) in enumerate(islice(alerts, count)):
            if as_json:
                click.echo(json.dumps(alert, separators=(",", ":")))
                continue
            if not number:
                click.echo(f"{'SENSOR':<12}  {table.HEADER}")
            click.echo(f"{table.printable(sender):<12}  {table.row(alert)}")
