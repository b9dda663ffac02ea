import click

from edge_ids.cli.options import settings_options
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.table import printable
from edge_ids.report import words
from edge_ids.settings import Settings
from edge_ids.site.store import decisions
from edge_ids.site.store.database import opened


@click.command()
@click.argument("typed", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Undo every mute.")
@settings_options("state_dir")
def command(typed: str | None, everything: bool, settings: Settings) -> None:
    """Undo the mute of incident ID. 'edge-ids mute' lists them."""
    start = (typed or "").strip().lower()
    if bool(start) == everything:
        raise click.UsageError("Give either the ID of a muted incident or --all.")
    with opened(settings.state_dir) as database:
        mutes = [each for each in decisions.mutes(database) if each.incident_id.startswith(start)]
        if start and len(mutes) != 1:
            raise EdgeIdsError(
                f"{len(mutes) or 'No'} mutes begin with {typed!r}; 'edge-ids mute' lists them."
            )
        decisions.remove_mutes(database, mutes)
    for mute in mutes:
        click.echo(printable(f"No longer muted: {words.muted(mute)}."))
    if not mutes:
        click.echo("Nothing is muted.")
