from pathlib import Path

import click

from edge_ids.cli.options import DETECTION, settings_options
from edge_ids.settings import Settings, values


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--duration", type=values.duration, metavar="TIME", help="How long to watch the interface, such as 24h."
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: in the state folder]")
@settings_options(*DETECTION, "interface", "bpf", "state_dir")
def command(files: tuple[Path, ...], duration: float | None, out: Path | None, settings: Settings) -> None:
    """Fit the site baseline on normal traffic, from capture files or an interface.

    Attacks seen meanwhile are reported, and not learned.
    """
    if bool(files) == bool(duration):
        raise click.UsageError("Give capture files, or --interface with --duration.")

    from edge_ids.daemon.learn import learn

    learn(files, duration, out, settings)
