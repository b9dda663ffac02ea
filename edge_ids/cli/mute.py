import click
import msgspec

from edge_ids.cli.options import json_option, settings_options
from edge_ids.outputs.eve import encode, timestamp
from edge_ids.outputs.table import printable
from edge_ids.report import text, words
from edge_ids.response.targets import mute_of
from edge_ids.settings import Settings, values
from edge_ids.site.store import decisions, history, inventory
from edge_ids.site.store.database import opened
from edge_ids.site.store.history import SHORT_ID


@click.command()
@click.argument("typed", metavar="[ID]", required=False)
@click.option(
    "--for", "seconds", type=values.duration, metavar="TIME", help="Such as 2h or 7d (default: for good)."
)
@settings_options("state_dir")
@json_option
def command(typed: str | None, seconds: float | None, settings: Settings, as_json: bool) -> None:
    """Accept the device, peer, service and class of incident ID as harmless. With no ID, list the mutes."""
    if typed is None and seconds:
        raise click.UsageError("--for needs the ID of an incident.")
    with opened(settings.state_dir) as database:
        if typed is None:
            mutes = decisions.mutes(database)
        else:
            mutes = [mute_of(history.find(database, typed), inventory.devices(database), seconds)]
            decisions.add_mute(database, mutes[0])
        hidden = decisions.hidden_counts(database)
    if as_json:
        for mute in mutes:
            times = {"since": timestamp(mute.since), "until": mute.until and timestamp(mute.until)}
            click.echo(encode(msgspec.to_builtins(mute) | times | {"hidden": hidden[mute.incident_id]}))
    elif typed is not None:
        click.echo(printable(f"Muted {words.until(mutes[0].until)}: {words.muted(mutes[0])}."))
    else:
        rows = [
            (
                each.incident_id[:SHORT_ID],
                words.until(each.until),
                f"{hidden[each.incident_id]:,}",
                words.muted(each),
            )
            for each in mutes
        ]
        click.echo(text.table(("ID", "MUTED", "FLOWS HIDDEN", "WHAT"), rows) if rows else "Nothing is muted.")
