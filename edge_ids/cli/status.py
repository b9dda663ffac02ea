import json
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING

import click
import msgspec

from edge_ids.cli.options import BROKER, json_option, sources_options
from edge_ids.daemon.status_socket import ask
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.health_report import Report
from edge_ids.settings import Settings, Sources

if TYPE_CHECKING:
    from edge_ids.outputs.mqtt.fleet import Sensor

_COUNTER_LINES = {
    "packets": "{packets_read:,} read, {kernel_drops:,} dropped, {undecoded:,} not IP or not decoded",
    "flows": "{flows:,} seen, {active_flows:,} active, {evicted_flows:,} evicted",
    "flagged": "{flagged_flows:,} flows, {ignored_flows:,} ignored by rule, {usual_flows:,} usual here",
    "alerts": "{alerts:,} raised, {open_incidents:,} still open",
}
_SPOOL_LINE = "{published:,} published, {spool_waiting:,} waiting, {spool_dropped:,} lost"
_FLEET = ("SENSOR", "STATE", "REPORTED (UTC)", "ALERTS", "OPEN", "VERSION", "PROBLEMS")


@click.command()
@sources_options("state_dir", "sensor", *BROKER)
@json_option
def command(sources: Sources, as_json: bool) -> None:
    """Show the running daemon's health, or with --mqtt that of every sensor on a broker.

    Exits 1 if one has a problem, is offline or does not answer.
    """
    settings = sources.load()
    if sources.flags.get("mqtt"):
        healthy = _show_fleet(settings, sources.flags.get("sensor") or "+", as_json)
    else:
        report = ask(settings.state_dir)
        click.echo(json.dumps(msgspec.to_builtins(report)) if as_json else _describe(report))
        healthy = report.healthy
    if not healthy:
        raise SystemExit(1)


def _describe(report: Report) -> str:
    counters = Counter(report.counters)
    rows = [("problem", text) for text in report.problems]
    rows += [
        (
            "interface",
            f"{link.name}: {link.state}, {link.packets:,} packets, silent for {link.silent_seconds} s",
        )
        for link in report.interfaces
    ]
    if model := report.model:
        rows.append(("model", f"{model.digest} ({model.file})"))
    rows.append(("baseline", "in use" if report.baseline else "none"))
    rows += [(label, line.format_map(counters)) for label, line in _COUNTER_LINES.items()]
    if broker := report.broker:
        rows.append(("broker", f"{broker.address}: {'connected' if broker.connected else 'not connected'}"))
        rows.append(("messages", _SPOOL_LINE.format_map(counters)))
    verdict = "healthy" if report.healthy else "degraded"
    title = f"{report.sensor}: {verdict}, up {timedelta(seconds=report.uptime)}, version {report.version}"
    hint = ["'edge-ids incidents' lists the incidents."] if counters["alerts"] else []
    return "\n".join([title, *(f"  {label:<10} {text}" for label, text in rows), *hint])


def _show_fleet(settings: Settings, which: str, as_json: bool) -> bool:
    from edge_ids.outputs.mqtt.broker import Broker
    from edge_ids.outputs.mqtt.fleet import survey
    from edge_ids.report.text import table

    if not (sensors := survey(Broker.from_settings(settings), which, settings.stats_seconds)):
        raise EdgeIdsError(
            f"No sensor was found at {settings.mqtt}; start one, or let this user read edge-ids/#."
        )
    click.echo("\n".join(map(_fleet_record, sensors)) if as_json else table(_FLEET, map(_fleet_row, sensors)))
    return all(sensor.state == "healthy" for sensor in sensors)


def _fleet_record(sensor: "Sensor") -> str:
    verdict = {"state": sensor.state, "healthy": sensor.state == "healthy", "problems": sensor.problems}
    return json.dumps((msgspec.to_builtins(sensor.report) or {}) | {"sensor": sensor.name} | verdict)


def _fleet_row(sensor: "Sensor") -> list[str]:
    figures = ["-"] * 4
    if report := sensor.report:
        counts = [str(report.counters.get(name, 0)) for name in ("alerts", "open_incidents")]
        figures = [report.timestamp[:19].replace("T", " "), *counts, report.version]
    return [sensor.name, sensor.state, *figures, " ".join(sensor.problems)]
