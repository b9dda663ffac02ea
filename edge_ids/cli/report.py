from pathlib import Path

import click

from edge_ids.cli.options import settings_options
from edge_ids.daemon.status_socket import ask
from edge_ids.errors import EdgeIdsError
from edge_ids.report.page import page
from edge_ids.settings import Settings, values


@click.command()
@click.option("--since", type=values.since, metavar="TIME", help="Such as 7d or 2027-03-01 (default: all).")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="The HTML file to write, or - for standard output.",
)
@settings_options("state_dir")
def command(since: int | None, out: Path, settings: Settings) -> None:
    """Write one page with the incidents, the devices and the sensor's health. It needs no network."""
    try:
        health, silence = ask(settings.state_dir), ""
    except EdgeIdsError as error:
        health, silence = None, str(error)
    content = page(settings.state_dir, since, health, silence).encode()
    with click.open_file(out, "wb") as file:
        file.write(content)
    click.echo(f"Wrote {out}.", err=True)
