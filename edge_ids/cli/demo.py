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
    """Generate ordinary traffic with attacks in it, run the detector, and show the alerts and a page."""
    import tempfile

    from edge_ids.daemon.replay import replay
    from edge_ids.report.page import page
    from selection.scenarios.demo import write_demo

    with tempfile.TemporaryDirectory(prefix="edge-ids-") as folder:
        path = keep or Path(folder, "demo.pcap")
        click.echo("Generated a small network's traffic, with these attacks in it:", err=True)
        click.echo("".join(f"  {line}\n" for line in write_demo(path, seed)), err=True)
        state_dir = Path(tempfile.mkdtemp(prefix="edge-ids-demo-"))  # it stays, to be looked at
        replay([path], settings, speed=None, as_json=as_json, keep=state_dir)
    (state_dir / "report.html").write_text(page(state_dir, since=None), "utf-8")
    click.echo(f"\nTo look closer: edge-ids incidents --state-dir {state_dir}", err=as_json)
    click.echo(f"The same as a page, for a browser: {state_dir / 'report.html'}", err=as_json)
