"""The main loop: capture, detect, deliver, and once a second look at itself."""

import ctypes
import logging
import os
import secrets
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from importlib.metadata import version
from typing import TYPE_CHECKING

from edge_ids.capture.live import LiveCapture
from edge_ids.daemon import systemd
from edge_ids.daemon.delivery import Delivery, Destinations
from edge_ids.daemon.health import Health, link_problems
from edge_ids.daemon.signals import Requests
from edge_ids.daemon.status_socket import StatusServer
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Record, Recorder, timestamp
from edge_ids.outputs.mqtt.own_traffic import OwnTraffic
from edge_ids.pipeline import Pipeline
from edge_ids.settings import Settings, Sources
from edge_ids.settings.detector import Detector, load_detector, site_baseline

if TYPE_CHECKING:
    from edge_ids.outputs.metrics import MetricsServer

INTERFACE_GRACE_SECONDS = 10  # after this, an interface that never existed counts as a misspelt name
_NEED_RESTART = ("state_dir", "metrics", "buffer_megabytes")
_log = logging.getLogger(__name__)


def serve(sources: Sources, settings: Settings, requests: Requests, as_json: bool) -> None:
    with ExitStack() as resources:
        Service(sources, settings, as_json, resources).run(requests)


def _return_freed_memory() -> None:
    """Loading a model leaves megabytes free in glibc's heap, which it would otherwise keep."""
    ctypes.CDLL(None).malloc_trim(0)


class Service:
    def __init__(self, sources: Sources, settings: Settings, as_json: bool, resources: ExitStack) -> None:
        self._sources, self._started, self._version = sources, time.monotonic(), version("edge-ids")
        self._run = secrets.token_hex()
        own_traffic = OwnTraffic()
        self._capture = resources.enter_context(
            LiveCapture(settings.interface, settings.bpf, own_traffic.without, settings.buffer_megabytes)
        )
        detector = load_detector(settings, site_baseline(settings))
        destinations = Destinations.checked(settings)
        self._pipeline = Pipeline(*detector)
        self._status = resources.enter_context(closing(StatusServer(settings.state_dir)))
        self._delivery = resources.enter_context(closing(Delivery(destinations, own_traffic, as_json)))
        self._health = Health()
        self._reload_problem = ""
        self._reloads = 0
        self._found_interface = False
        self._posted: object = None
        self._posted_at = self._reviewed_at = float("-inf")
        self._adopt(settings, detector)
        self._metrics: MetricsServer | None = None
        if settings.metrics:
            from edge_ids.outputs import metrics

            self._metrics = resources.enter_context(
                closing(metrics.MetricsServer(settings.metrics, self._report()))
            )

    def run(self, requests: Requests) -> None:
        _return_freed_memory()
        systemd.notify("READY=1")
        while not requests.stop:
            self._deliver(self._pipeline.feed(*self._capture.poll()))
            if requests.reload:
                requests.reload = False
                self._reload()
            if time.monotonic() - self._reviewed_at >= 1:
                self._review()
            self._status.answer(self._report)
        systemd.notify("STOPPING=1")
        for traffic, now in self._capture.drain():
            self._deliver(self._pipeline.feed(traffic, now))
        self._deliver(self._pipeline.finish())
        report = self._report()
        self._delivery.post(self._stats(report), report)
        self._delivery.print_last(self._stats(report))
        _log.info("Stopping after %(packets_read)d packets and %(alerts)d alerts.", report["counters"])

    def _deliver(self, events: list[Event]) -> None:
        if events:
            self._delivery.send(self._recorder, events)

    def _adopt(self, settings: Settings, detector: Detector) -> None:
        self._settings, self._detector = settings, detector
        only_interface = settings.interface[0] if len(settings.interface) == 1 else None
        self._recorder = Recorder(
            settings.sensor, detector.model.digest, self._capture.wall_time, self._run, only_interface
        )
        _log.info(
            "Watching %s with model %s, %s baseline and %d ignore rules.",
            ", ".join(settings.interface),
            detector.model.digest,
            "no" if detector.baseline is None else "the site's",
            len(settings.ignore),
        )

    def _reload(self) -> None:
        systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            self._apply(self._sources.load())
        except (EdgeIdsError, OSError) as error:
            self._reload_problem = f"The reload was refused, and the old settings and model stay: {error}"
            self._health.problems.pop("reload", None)  # so that a second refusal is logged too
        else:
            self._reload_problem, self._posted = "", None
            self._reloads += 1
            _log.info("Reloaded.")
        _return_freed_memory()
        self._review()
        systemd.notify("READY=1")

    def _apply(self, settings: Settings) -> None:
        """All or nothing: every step that can be refused comes before the first change."""
        for name in _NEED_RESTART:
            if getattr(settings, name) != getattr(self._settings, name):
                raise EdgeIdsError(f"A change of {name} needs a restart.")
        detector = load_detector(settings, site_baseline(settings))
        destinations = Destinations.checked(settings)
        self._delivery.prepare(destinations)
        with self._capture.switching_to(settings.interface, settings.bpf, settings.wait_for_interface):
            self._pipeline.reconfigure(*detector)
        self._delivery.redirect(destinations)
        self._adopt(settings, detector)

    def _review(self) -> None:
        self._reviewed_at = now = time.monotonic()
        self._give_up_on_misspelt_interface()
        report = self._report()
        if self._metrics:
            self._metrics.report = report
        counters = report["counters"]
        news = (set(self._health.problems), counters["open_incidents"], counters["alerts"], report["broker"])
        if news != self._posted or now - self._posted_at >= self._settings.stats_seconds:
            self._posted, self._posted_at = news, now
            self._delivery.post(self._stats(report), report)
        # Reached only by way of a finished poll and feed, so the watchdog is fed by progress alone.
        systemd.notify("WATCHDOG=1", "STATUS=" + next(iter(report["problems"]), "Healthy").replace("\n", " "))

    def _give_up_on_misspelt_interface(self) -> None:
        self._found_interface |= any(feed.link.state != "missing" for feed in self._capture.feeds)
        out_of_time = time.monotonic() - self._started > INTERFACE_GRACE_SECONDS
        if out_of_time and not self._found_interface and not self._settings.wait_for_interface:
            self._capture.require_interface()

    def _report(self) -> Record:
        capture, model = self._capture, self._detector.model
        uptime = time.monotonic() - self._started
        counters = capture.counters() | asdict(self._pipeline.counters()) | self._delivery.counters()
        counters["reloads"] = self._reloads
        states = link_problems(capture, self._settings.silence_seconds) | self._delivery.supervise()
        self._health.update(uptime, counters, states | {"reload": self._reload_problem})
        return {
            "timestamp": timestamp(capture.wall_time(capture.clock.now())),
            "sensor": self._settings.sensor,
            "version": self._version,
            "pid": os.getpid(),
            "uptime": int(uptime),
            "healthy": not self._health.problems,
            "problems": list(self._health.problems.values()),
            "model": {"file": model.name, "digest": model.digest},
            "baseline": self._detector.baseline is not None,
            "interfaces": capture.describe(),
            "broker": self._delivery.broker_state(),
            "counters": counters,
        }

    def _stats(self, report: Record) -> Record:
        return self._recorder.stats(self._capture.clock.now(), report["uptime"], report["counters"])
