import os
import sys
from contextlib import suppress

import click
import msgspec

from edge_ids.cli.options import json_option, settings_options
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import encode, timestamp
from edge_ids.outputs.table import printable
from edge_ids.report import text, words
from edge_ids.response import blocker, firewall, manual
from edge_ids.settings import Settings, values
from edge_ids.site.store import decisions
from edge_ids.site.store.database import STORE_FILE, opened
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
    blocks = []
    if typed is not None:
        blocks = manual.block(settings, typed, seconds or settings.block_for, force)
    elif os.path.lexists(settings.state_dir / STORE_FILE) or not os.access(settings.state_dir, os.X_OK):
        with opened(settings.state_dir) as database:
            blocks = decisions.blocks(database)
    if as_json:
        for block in blocks:
            times = {"since": timestamp(block.since), "until": timestamp(block.until)}
            click.echo(encode(msgspec.to_builtins(block) | times))
    elif typed is not None:
        for block in blocks:
            click.echo(printable(f"Blocked {words.blocked(block)} {words.until(block.until)}."))
    else:
        click.echo(_table(blocks) if blocks else "Nothing is blocked.")


def _table(blocks: list[decisions.Block]) -> str:
    in_force = blocks
    with suppress(EdgeIdsError):  # only root may ask the kernel
        in_force = firewall.in_force(blocks)
    rows = [
        (
            words.blocked(each),
            words.moment(each.until),
            "auto_block" if each.automatic else "command",
            (each.incident_id or "-")[:SHORT_ID],
            "" if each in in_force else "missing from the firewall; block it again",
        )
        for each in blocks
    ]
    return text.table(("HOST", "UNTIL", "BY", "INCIDENT", ""), rows)
