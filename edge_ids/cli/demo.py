from pathlib import Path

import click

from edge_ids.cli.options import DETECTION, json_option, settings_options
from edge_ids.settings import Settings


@click.command()
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Another gives other traffic."
)
@click.option(
    "--keep", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Save the capture."
)
@settings_options(*DETECTION)
@json_option
def command(seed: int, keep: Path | None, settings: Settings, as_json: bool) -> None:
    """Generate ordinary traffic with attacks in it, run the detector, and show the alerts."""
    import tempfile

    from edge_ids.daemon.replay import replay
    from selection.scenarios.demo import write_demo

    with tempfile.TemporaryDirectory(prefix="edge-ids-") as folder:
        path = keep or Path(folder, "demo.pcap")
        click.echo("Generated a small network's traffic, with these attacks in it:", err=True)
        click.echo("".join(f"  {line}\n" for line in write_demo(path, seed)), err=True)
        replay([path], settings, speed=None, as_json=as_json)
