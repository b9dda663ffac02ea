"""The daemon's health, and its alerts by class and severity, as Prometheus metrics."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Record, alert_kinds
from edge_ids.outputs.health_report import GAUGES, Report
from edge_ids.outputs.sink import Run, Sink
from edge_ids.settings import Settings
from edge_ids.settings.values import Address

if TYPE_CHECKING:
    from prometheus_client.core import Metric


class Metrics(Sink[Address]):
    subject = "metrics"

    @staticmethod
    def plan(settings: Settings, run: Run) -> Address | None:
        return settings.metrics if run.live else None

    def __init__(self, plan: Address, run: Run) -> None:
        from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

        self._report: Report | None = None
        # Prometheus sees a first alert as an increase only if the series was there before it.
        self._alerts = Counter(dict.fromkeys(alert_kinds(), 0))
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(plan.port, plan.host, registry)
        except OSError as error:
            raise EdgeIdsError(
                f"Cannot serve metrics on {plan}: {error.strerror}; choose another."
            ) from error

    def send(self, records: list[Record]) -> None:
        alerts = (each["alert"] for each in records if each["event_type"] == "alert")
        self._alerts.update((alert["metadata"]["class"][0], alert["severity"]) for alert in alerts)

    def review(self, report: Report) -> None:
        self._report = report

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily

        if (report := self._report) is None:
            return
        yield InfoMetricFamily("edge_ids", "The sensor", {"sensor": report.sensor, "version": report.version})
        yield GaugeMetricFamily("edge_ids_healthy", "1 while the sensor has no problem", report.healthy)
        yield GaugeMetricFamily("edge_ids_uptime_seconds", "Stands still if capture hangs", report.uptime)
        for name, value in report.counters.items():
            family = GaugeMetricFamily if name in GAUGES else CounterMetricFamily
            yield family(f"edge_ids_{name}", name.replace("_", " ").capitalize(), value)
        if report.broker:
            yield GaugeMetricFamily("edge_ids_broker_connected", "1 while connected", report.broker.connected)
        by_class = CounterMetricFamily("edge_ids_alerts_by_class", "Alerts", labels=["class", "severity"])
        for (name, severity), count in dict(self._alerts).items():
            by_class.add_metric([name, str(severity)], count)
        yield by_class
        for name, meaning in (("up", "1 while capturing"), ("silent_seconds", "Time since the last packet")):
            gauge = GaugeMetricFamily(f"edge_ids_interface_{name}", meaning, labels=["interface"])
            for link in report.interfaces:
                gauge.add_metric([link.name], getattr(link, name))
            yield gauge

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
