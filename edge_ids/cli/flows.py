import sys
from pathlib import Path

import click

from edge_ids.errors import EdgeIdsError


@click.command()
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(allow_dash=True, path_type=Path)
)
@click.option(
    "--snapshots", is_flag=True, help="A row each time the daemon would score a flow, as for training."
)
def command(files: tuple[Path, ...], snapshots: bool) -> None:
    """Write every feature of every flow in capture files as CSV."""
    from edge_ids.capture.files import CaptureFiles
    from edge_ids.daemon import heap
    from edge_ids.outputs.flow_table import HEADER, csv_lines

    heap.reuse_freed_memory()
    captures = CaptureFiles(files)
    blocks = csv_lines(captures, snapshots)
    first = next(blocks, b"")  # a file that cannot be read prints no header
    sys.stdout.buffer.write(f"{HEADER}\n".encode() + first)
    sys.stdout.buffer.writelines(blocks)
    if captures.damage:
        raise EdgeIdsError("\n".join(captures.damage))
