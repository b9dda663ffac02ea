"""The main loop: capture, detect, deliver, and look at itself."""

import gc
import logging
import os
import secrets
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing
from importlib.metadata import version

from edge_ids.capture.live import LiveCapture
from edge_ids.daemon import heap, systemd
from edge_ids.daemon.delivery import Delivery
from edge_ids.daemon.health import Health, link_problems
from edge_ids.daemon.reloading import Configuration, begin_reload
from edge_ids.daemon.signals import Requests
from edge_ids.daemon.status_socket import RELOAD_REFUSED, StatusServer, claimed
from edge_ids.decode.traffic import Traffic
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Recorder, stats, timestamp
from edge_ids.outputs.health_report import BrokerState, InterfaceState, ModelState, Report
from edge_ids.outputs.sink import Run
from edge_ids.pipeline import Pipeline
from edge_ids.response.keeper import Keeper
from edge_ids.settings import Settings, Sources

INTERFACE_GRACE_SECONDS = 10  # after this, an interface that never existed counts as a misspelt name
_REVIEW_SECONDS, _TRIM_SECONDS = 0.95, 30
_log = logging.getLogger(__name__)


def serve(sources: Sources, settings: Settings, requests: Requests, as_json: bool) -> None:
    with ExitStack() as resources:
        Service(sources, settings, requests, Run(live=True, as_json=as_json), resources).run()


class Service:
    def __init__(
        self, sources: Sources, settings: Settings, requests: Requests, run: Run, resources: ExitStack
    ) -> None:
        self._sources, self._requests, self._run = sources, requests, run
        self._started, self._version, self._token = time.monotonic(), version("edge-ids"), secrets.token_hex()
        self._capture = resources.enter_context(
            LiveCapture(settings.interface, settings.bpf, run.own_traffic.without, settings.buffer_megabytes)
        )
        configuration = Configuration.load(settings, run)
        self._pipeline = Pipeline(*configuration.setup, wall_time=self._capture.wall_time, hurried=True)
        folder = resources.enter_context(claimed(settings.state_dir))
        self._status = resources.enter_context(closing(StatusServer(folder)))
        self._delivery = resources.enter_context(closing(Delivery(configuration.plans, run)))
        self._health = Health()
        self._reloading: Future[Configuration] | None = None
        self._reload_problem = ""
        self._totals = {"reloads": 0, "refused_reloads": 0}
        self._attacks: set[int] = set()  # the open incidents, but for those that sum up outside noise
        self._found_interface = False
        self._reviewed_at, self._has_fed = float("-inf"), False
        self._trimmed_at = float("-inf")
        self._reviewed_states: dict[str, str] = {}
        self._adopt(configuration)
        self._keeper = resources.enter_context(closing(Keeper(settings, self._pipeline, self._recorder)))

    def run(self) -> None:
        heap.reuse_freed_memory()
        gc.freeze()  # no collection need walk the modules again
        heap.unmap_spent_code()
        self._review()
        while not self._requests.stop:
            traffic, now = self._capture.poll(pause=self._pause)
            if self._keeper.apply_mutes():
                self._capture.stir()
            if (is_tick := self._capture.is_tick) or len(traffic):
                self._feed(traffic, now, is_tick)
            self._attend_to_reload()
            if self._is_review_due():
                self._review()
            if is_tick:
                self._status.answer(self._report)
        systemd.notify("STOPPING=1")
        for traffic, now in self._capture.drain():
            self._feed(traffic, now)
        self._deliver(self._keeper.finish(self._pipeline.finish()))
        report = self._report()
        self._delivery.review(report)
        self._delivery.send([stats(report.timestamp, report.sensor, report.uptime, report.counters)])
        _log.info("Stopping after %(packets_read)d packets and %(alerts)d alerts.", report.counters)

    def _pause(self, seconds: float) -> bool:
        """Returns whether something should not wait for the next tick of a calm link."""
        has_caller, requests = self._status.wait_for_caller(seconds), self._requests
        return has_caller or requests.stop or requests.reload or self._reloading is not None

    def _feed(self, traffic: Traffic, now: int, urgent: bool = True) -> None:
        if events := self._pipeline.feed(traffic, now, urgent):
            self._capture.stir()  # blocks and evidence follow an alert
        self._deliver(self._keeper.keep(traffic, now, events))
        self._has_fed = True

    def _is_review_due(self) -> bool:
        """After a second, if anything can have changed. A calm link is fed every few."""
        since = time.monotonic() - self._reviewed_at
        return since >= _REVIEW_SECONDS and (
            self._has_fed or since >= self._settings.stats_seconds or self._states() != self._reviewed_states
        )

    def _deliver(self, events: list[Event]) -> None:
        for event in events:
            if event.is_alert and not event.background:
                self._attacks.add(event.incident)
            else:
                self._attacks.discard(event.incident)
        newcomers = self._pipeline.site.devices.take_announcements(self._capture.wall_time)
        self._delivery.send(self._keeper.left_open() + self._recorder.records(events, newcomers))

    def _adopt(self, configuration: Configuration) -> None:
        self._settings, self._setup = settings, setup = configuration.settings, configuration.setup
        only_interface = settings.interface[0] if len(settings.interface) == 1 else None
        self._recorder = Recorder(
            settings.sensor, setup.model.digest, self._capture.wall_time, self._token, only_interface
        )
        _log.info(
            "Watching %s with model %s, %s baseline and %d ignore rules.",
            ", ".join(settings.interface),
            setup.model.digest,
            "no" if setup.baseline is None else "the site's",
            len(settings.ignore),
        )

    def _attend_to_reload(self) -> None:
        if self._requests.reload and not self._reloading:
            self._requests.reload = False
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            self._reloading = begin_reload(self._sources, self._settings, self._run)
        if not (self._reloading and self._reloading.done()):
            return
        try:
            self._apply(self._reloading.result())
        except (EdgeIdsError, OSError) as error:
            self._reload_problem = f"{RELOAD_REFUSED}: {error}"
            self._totals["refused_reloads"] += 1
            self._health.problems.pop("reload", None)  # so that a second refusal is logged too
        else:
            self._reload_problem = ""
            self._totals["reloads"] += 1
            _log.info("Reloaded.")
        self._reloading = None
        heap.return_freed_memory()
        heap.unmap_spent_code()
        self._review()

    def _apply(self, configuration: Configuration) -> None:
        """All or nothing: every step that can be refused comes before the first change."""
        settings = configuration.settings
        with self._capture.switching_to(settings.interface, settings.bpf, settings.wait_for_interface):
            self._pipeline.reconfigure(*configuration.setup)
        self._delivery.redirect(configuration.plans)
        self._adopt(configuration)
        self._keeper.reconfigure(settings, self._recorder)

    def _review(self) -> None:
        self._reviewed_at, self._has_fed, self._reviewed_states = time.monotonic(), False, self._states()
        if self._reviewed_at - self._trimmed_at >= _TRIM_SECONDS:
            self._trimmed_at = self._reviewed_at
            heap.return_freed_memory()
        self._give_up_on_misspelt_interface()
        self._delivery.review(report := self._report())
        self._capture.may_fold = not report.counters["copied_packets"]
        if not self._reloading:
            systemd.notify("READY=1")
        # Reached only by way of a finished poll and feed, so the watchdog is fed by progress alone.
        systemd.notify("WATCHDOG=1", "STATUS=" + next(iter(report.problems), "Healthy").replace("\n", " "))

    def _give_up_on_misspelt_interface(self) -> None:
        self._found_interface |= any(feed.link.state != "missing" for feed in self._capture.feeds)
        out_of_time = time.monotonic() - self._started > INTERFACE_GRACE_SECONDS
        if out_of_time and not self._found_interface and not self._settings.wait_for_interface:
            self._capture.require_interface()

    def _states(self) -> dict[str, str]:
        states = link_problems(self._capture, self._settings.silence_seconds) | self._delivery.problems()
        return states | self._keeper.problems() | {"reload": self._reload_problem}

    def _report(self) -> Report:
        capture, settings, model = self._capture, self._settings, self._setup.model
        uptime = time.monotonic() - self._started
        counters = capture.counters() | self._pipeline.counters() | self._delivery.counters()
        counters |= self._keeper.counters() | self._totals | {"open_attacks": len(self._attacks)}
        connected = bool(counters.pop("broker_connected"))
        self._health.update(uptime, counters, self._states())
        return Report(
            timestamp=timestamp(capture.wall_time(capture.clock.now())),
            sensor=settings.sensor,
            version=self._version,
            pid=os.getpid(),
            uptime=int(uptime),
            healthy=not self._health.problems,
            problems=list(self._health.problems.values()),
            model=ModelState(model.name, model.digest),
            baseline=self._setup.baseline is not None,
            interfaces=[InterfaceState(**link) for link in capture.describe()],
            broker=BrokerState(str(settings.mqtt), connected) if settings.mqtt else None,
            reloading=bool(self._reloading or self._requests.reload),
            counters=counters,
        )
