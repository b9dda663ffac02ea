import json
from collections import Counter
from datetime import timedelta

import click
import msgspec

from edge_ids.cli.options import BROKER, json_option, sources_options
from edge_ids.daemon.status_socket import ask
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.health_report import Report
from edge_ids.settings import Settings, Sources

_COUNTER_LINES = {
    "packets": "{packets_read:,} read, {kernel_drops:,} dropped, {undecoded:,} not IP or not decoded",
    "flows": "{flows:,} seen, {active_flows:,} active, {evicted_flows:,} evicted",
    "flagged": "{flagged_flows:,} flows, {ignored_flows:,} ignored by rule, {usual_flows:,} usual here",
    "alerts": "{alerts:,} raised, {open_incidents:,} still open",
}
_SPOOL_LINE = "{published:,} published, {spool_waiting:,} waiting, {spool_dropped:,} lost"
_FLEET_ROW = "{:<20}  {:<8}  {:<19}  {:>6}  {:>4}  {:<8}  {}"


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
    from edge_ids.outputs.table import printable

    if not (sensors := survey(Broker.from_settings(settings), which, settings.stats_seconds)):
        raise EdgeIdsError(
            f"No sensor was found at {settings.mqtt}; start one, or let this user read edge-ids/#."
        )
    if not as_json:
        click.echo(
            _FLEET_ROW.format("SENSOR", "STATE", "REPORTED (UTC)", "ALERTS", "OPEN", "VERSION", "PROBLEMS")
        )
    for sensor in sensors:
        report, state = sensor.report, sensor.state
        if as_json:
            verdict = {
                "sensor": sensor.name,
                "state": state,
                "healthy": state == "healthy",
                "problems": sensor.problems,
            }
            click.echo(json.dumps((msgspec.to_builtins(report) or {}) | verdict))
            continue
        figures: list[object] = ["-"] * 4
        if report:
            counts = [report.counters.get(name, 0) for name in ("alerts", "open_incidents")]
            figures = [report.timestamp[:19].replace("T", " "), *counts, report.version]
        click.echo(
            printable(_FLEET_ROW.format(sensor.name, state, *figures, " ".join(sensor.problems))).rstrip()
        )
    return all(sensor.state == "healthy" for sensor in sensors)
