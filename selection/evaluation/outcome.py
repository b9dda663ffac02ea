"""Replays one labelled capture through the pipeline and judges the alerts."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.traffic import NO_TRAFFIC
from edge_ids.incidents.classes import family
from edge_ids.incidents.events import NORMAL, Event
from edge_ids.incidents.evidence import Evidence
from edge_ids.observer import Observation
from edge_ids.pipeline import Pipeline
from edge_ids.settings.detector import Detector
from selection.data.manifest import Capture
from selection.evaluation.thresholds import SixThresholds

DAY_MS = 86_400_000
_AFTERMATH_MS = 15_000
TRAINED_ON_CAPTURES = "captures"  # a key of a model's `training`


@dataclass(frozen=True)
class Outcome:
    path: str
    label: str
    alerts: int
    alert_classes: list[str]
    caught: bool
    right_attacker: bool
    right_class: bool  # in an alert on the right attacker
    seconds_to_alert: float | None
    false_alerts: int  # those that name another attacker, or any in a benign capture
    flows: int
    flagged_flows: int  # in any of their snapshots
    device_days: float  # the capture's length, without silences of over a day
    thresholds_caught: bool
    thresholds_minutes: int
    damage: list[str]


def _names_attacker(alert: Event, capture: Capture) -> bool:
    """Where the sources are many, the alert must name the target."""
    if capture.label == NORMAL:
        return False
    named, networks = (alert.src_ip, capture.sources) if capture.sources else (alert.dest_ip, capture.targets)
    return not networks or any(ipaddress.ip_address(named) in network for network in networks)


class _Watch:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self.thresholds = SixThresholds()
        self.flagged_ids = [np.zeros(0, np.int64)]
        self.attack_start = np.iinfo(np.int64).max

    def __call__(self, seen: Observation, evidence: Sequence[Evidence]) -> None:
        if not len(flows := seen.flows):
            return
        hostile = self._capture.attack_flows(flows)
        self.attack_start = int(flows["first_seen"][hostile].min(initial=self.attack_start))
        self.thresholds.observe(flows, hostile)
        self.flagged_ids += [each.clues["flow_id"].copy() for each in evidence if not each.finding]


def judge(capture: Capture, detector: Detector) -> Outcome:
    files, watch = CaptureFiles([capture.path]), _Watch(capture)
    pipeline = Pipeline(*detector, witness=watch)
    events, recorded_ms, now = [], 0, None
    for traffic in files:
        packets = traffic.frames
        gaps = np.diff(packets["time"], prepend=packets["time"][0] if now is None else now)
        recorded_ms += int(gaps[gaps <= DAY_MS].sum())
        now = int(packets["time"][-1])
        events += pipeline.feed(traffic, now, urgent=False)
    events += pipeline.feed(
        NO_TRAFFIC, (now or 0) + _AFTERMATH_MS
    )  # so that alerts come when they would live
    alerts = [event for event in events + pipeline.finish() if event.is_alert]

    on_attacker = [alert for alert in alerts if _names_attacker(alert, capture)]
    of_class = [alert for alert in on_attacker if family(alert.attack_class.lower()) == family(capture.label)]
    # A benchmark's classes are not the manifest's, so its model need only name the attacker.
    catches = of_class if TRAINED_ON_CAPTURES in detector.model.info.training else on_attacker
    minutes, thresholds_caught = watch.thresholds.verdict()
    return Outcome(
        path=str(capture.path),
        label=capture.label,
        alerts=len(alerts),
        alert_classes=sorted({alert.attack_class for alert in alerts}),
        caught=bool(catches),
        right_attacker=bool(on_attacker),
        right_class=bool(of_class),
        seconds_to_alert=max(catches[0].time - watch.attack_start, 0) / 1000 if catches else None,
        false_alerts=len(alerts) - len(on_attacker),
        flows=pipeline.counters()["flows"],
        flagged_flows=len(np.unique(np.concatenate(watch.flagged_ids))),
        device_days=recorded_ms / DAY_MS,
        thresholds_caught=thresholds_caught,
        thresholds_minutes=minutes,
        damage=files.damage,
    )
