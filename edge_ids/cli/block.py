import sys

import click
import msgspec

from edge_ids.cli.options import json_option, settings_options
from edge_ids.outputs.eve import encode, timestamp
from edge_ids.outputs.table import printable
from edge_ids.report import text, words
from edge_ids.response import blocker, manual
from edge_ids.settings import Settings, values
from edge_ids.site.store.decisions import Block
from edge_ids.site.store.history import SHORT_ID


@click.command()
@click.argument("typed", metavar="[ID|DEVICE|ADDRESS]", required=False)
@click.option(
    "--for",
    "seconds",
    type=values.duration,
    metavar="TIME",
    help="Such as 30m or 7d (default: block_for, 1h).",
)
@click.option(
    "--force", is_flag=True, help="Even if it is a router, a resolver, the broker or in never_block."
)
@click.option(
    "--serve", is_flag=True, hidden=True, help="Answer one request of the daemon on standard input."
)
@settings_options("state_dir", "never_block")
@json_option
def command(
    typed: str | None, seconds: float | None, force: bool, serve: bool, settings: Settings, as_json: bool
) -> None:
    """Cut a host off at this gateway, with nftables. With no argument, list the blocks."""
    if serve:
        click.echo(blocker.answer(sys.stdin.buffer.readline(blocker.MAX_REQUEST_BYTES), settings))
        return
    if typed is None and (seconds or force):
        raise click.UsageError("Say what to block: an incident's ID, a device or an address.")
    if typed is None:
        blocks = manual.listed(settings)
    else:
        blocks = [
            (each, True) for each in manual.block(settings, typed, seconds or settings.block_for, force)
        ]
    if as_json:
        for block, in_force in blocks:
            more = {"since": timestamp(block.since), "until": timestamp(block.until), "in_force": in_force}
            click.echo(encode(msgspec.to_builtins(block) | more))
    elif typed is not None:
        for block, _ in blocks:
            click.echo(printable(f"Blocked {words.blocked(block)} {words.until(block.until)}."))
    else:
        click.echo(_table(blocks) if blocks else "Nothing is blocked.")


def _table(blocks: list[tuple[Block, bool]]) -> str:
    rows = [
        (
            words.blocked(each),
            words.moment(each.until),
            (each.incident_id or "-")[:SHORT_ID],
            "missing from the firewall; block it again" if not in_force else "automatic" * each.automatic,
        )
        for each, in_force in blocks
    ]
    return text.table(("HOST", "UNTIL", "INCIDENT", "NOTE"), rows)
