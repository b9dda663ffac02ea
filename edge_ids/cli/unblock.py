import click

from edge_ids.cli.options import settings_options
from edge_ids.outputs.table import printable
from edge_ids.report import words
from edge_ids.response import manual
from edge_ids.settings import Settings


@click.command()
@click.argument("typed", metavar="[ID|DEVICE|ADDRESS]", required=False)
@click.option("--all", "everything", is_flag=True, help="Lift every block.")
@settings_options("state_dir")
def command(typed: str | None, everything: bool, settings: Settings) -> None:
    """Lift a block before its time. 'edge-ids block' lists them."""
    if (typed is not None) == everything:
        raise click.UsageError("Give either what to unblock or --all.")
    if typed is None:
        manual.unblock_all(settings)
        click.echo("Nothing is blocked now.")
        return
    for block in manual.unblock(settings, typed):
        click.echo(printable(f"Unblocked {words.blocked(block)}."))
