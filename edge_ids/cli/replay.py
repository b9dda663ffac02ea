from pathlib import Path

import click

from edge_ids.cli.options import BROKER, DETECTION, STORAGE, json_option, sources_options
from edge_ids.errors import EdgeIdsError
from edge_ids.settings import Sources


@click.command()
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(allow_dash=True, path_type=Path)
)
@click.option(
    "--speed",
    type=click.FloatRange(0.001, 1e9),
    metavar="FACTOR",
    help="Keep to the recorded pace, this many times faster (default: as fast as possible).",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also fill this state folder, for 'incidents', 'devices' and 'report'.",
)
@sources_options(*DETECTION, "baseline", "sensor", "eve_file", *STORAGE, *BROKER)
@json_option
def command(
    files: tuple[Path, ...], speed: float | None, keep: Path | None, sources: Sources, as_json: bool
) -> None:
    """Run the detector on capture files, folders of them, or - for standard input.

    Alerts go to a broker or an EVE file only with its flag, never because the settings name one.
    """
    from edge_ids.daemon.replay import replay

    if damage := replay(files, sources.load(), speed, as_json, frozenset(sources.flags), keep):
        raise EdgeIdsError("\n".join(damage))
