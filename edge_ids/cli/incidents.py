import sys
from dataclasses import replace
from pathlib import Path

import click

from edge_ids.cli.options import json_option, settings_options
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import ATTACK_CLASSES
from edge_ids.outputs.eve import encode
from edge_ids.report import text
from edge_ids.report.advice import advice, commands
from edge_ids.response.targets import require_host
from edge_ids.settings import Settings, values
from edge_ids.site.store import decisions, history, inventory
from edge_ids.site.store.database import opened
from edge_ids.site.store.evidence_files import read_evidence
from edge_ids.site.store.history import HistoryFilter

_ROWS_SHOWN = 100


@click.command()
@click.argument("typed", metavar="[ID]", required=False)
@click.option("--since", type=values.since, metavar="TIME", help="Such as 2h, yesterday or 2027-03-01.")
@click.option("--device", metavar="DEVICE", help="Only where this MAC, address or name took part.")
@click.option("--class", "attack_class", metavar="CLASS", help="Only this class.")
@click.option("--open", "only_open", is_flag=True, help="Only those that are still going on.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help=f"Only the latest N (default: {_ROWS_SHOWN}, or all with --json; 0: all).",
)
@click.option(
    "--pcap",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Write the packets of incident ID to this file, or to - for standard output.",
)
@settings_options("state_dir")
@json_option
def command(
    typed: str | None,
    since: int | None,
    device: str | None,
    attack_class: str | None,
    only_open: bool,
    limit: int | None,
    pcap: Path | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """List the incidents, oldest first, or explain one. The first characters of an ID are enough."""
    if typed is None and pcap:
        raise click.UsageError("--pcap needs the ID of an incident.")
    if typed is not None and pcap:
        _write_evidence(settings.state_dir, typed, pcap)
    if typed is not None and (as_json or not pcap):
        _explain(settings.state_dir, typed, as_json)
    elif typed is None:
        selection = HistoryFilter(since or 0, attack_class and attack_class.strip(), only_open)
        _list(
            settings.state_dir,
            selection,
            device,
            _ROWS_SHOWN if limit is None and not as_json else limit,
            as_json,
        )


def _list(
    state_dir: Path, selection: HistoryFilter, device: str | None, limit: int | None, as_json: bool
) -> None:
    with opened(state_dir) as database:
        name = selection.attack_class
        if (
            name
            and name.lower() not in ATTACK_CLASSES
            and not history.count(database, HistoryFilter(0, name))
        ):
            raise EdgeIdsError(
                f"There is no class {name!r}; {values.suggestion(name.lower(), ATTACK_CLASSES)}"
            )
        if device is not None:
            own = require_host(inventory.devices(database), device).incidents()
            selection = replace(selection, mac=own.mac, addresses=own.addresses)
        if as_json:
            lines = history.latest_as_json(database, selection, limit)
        else:
            incidents, total = history.latest(database, selection, limit), history.count(database, selection)
            decided = decisions.decided(database)
    if as_json:
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in reversed(lines))
        sys.stdout.flush()
        return
    click.echo(text.incident_table(reversed(incidents), decided) if incidents else "No incidents.")
    if total > len(incidents):
        click.echo(f"These are the latest {len(incidents):,} of {total:,}; --limit 0 shows all.", err=True)


def _explain(state_dir: Path, typed: str, as_json: bool) -> None:
    with opened(state_dir) as database:
        incident, decided = history.find(database, typed), decisions.decided(database)
    if as_json:
        click.echo(encode(incident))
        return
    has_evidence = bool(read_evidence(state_dir, incident.incident_id))
    click.echo(text.incident_summary(incident, decided, has_evidence))
    click.echo(f"\n{click.wrap_text(advice(incident), 100)}")
    click.echo("".join(f"  {line}\n" for line in commands(incident, decided)), nl=False)


def _write_evidence(state_dir: Path, typed: str, path: Path) -> None:
    with opened(state_dir) as database:
        incident = history.find(database, typed)
    if not (capture := read_evidence(state_dir, incident.incident_id)):
        raise EdgeIdsError(
            f"No packets of incident {incident.short_id} are kept; evidence_megabytes is 0, "
            "newer evidence took their place, or too many incidents began at once."
        )
    with click.open_file(path, "wb") as file:
        file.write(capture)
    click.echo(f"Wrote the packets of incident {incident.short_id} to {path}.", err=True)
