"""Replays one labelled capture through the pipeline and judges the alerts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.hashing import mix
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.traffic import NO_TRAFFIC
from edge_ids.detectors import DETECTORS
from edge_ids.detectors.base import Setup
from edge_ids.detectors.model import ModelDetector
from edge_ids.incidents.clues import DETAIL
from edge_ids.incidents.evidence import Evidence
from edge_ids.observer import Observation
from edge_ids.pipeline import Pipeline
from selection.data.manifest import Capture
from selection.evaluation.running_totals import RunningTotals
from selection.evaluation.thresholds import SixThresholds
from selection.evaluation.verdict import Verdict, names_attacker, verdicts

DAY_MS = 86_400_000
_AFTERMATH_MS = 15_000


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
    false_incidents: int  # the same without reminders
    incidents: list[Verdict]
    flows: int
    flagged_flows: int  # in any of their snapshots
    device_days: float  # the capture's length, without silences of over a day
    thresholds_caught: bool
    thresholds_minutes: int
    damage: list[str]


class _Witness:
    def __init__(self, capture: Capture) -> None:
        self.thresholds = SixThresholds()
        self.flagged_flows = 0
        self.attack_start: int | None = None
        self._capture, self._flagged = capture, RunningTotals()

    def __call__(self, seen: Observation, evidence: Sequence[Evidence]) -> None:
        if len(flows := seen.flows):
            hostile = self._capture.attack_flows(flows)
            if self.attack_start is None and hostile.any():
                self.attack_start = int(flows["first_seen"][hostile].min())
            self.thresholds.observe(flows, hostile)
        for clues in (each.clues for each in evidence if not each.finding):
            keys = mix(np.zeros(len(clues), np.uint64), clues["flow_id"])
            self.flagged_flows += int(
                self._flagged.is_first(keys, clues["time"], clues["weight"] > DETAIL).sum()
            )


def judge(capture: Capture, setup: Setup, model_only: bool = False) -> Outcome:
    files, witness = CaptureFiles([capture.path]), _Witness(capture)
    pipeline = Pipeline(*setup, detectors=(ModelDetector,) if model_only else DETECTORS, witness=witness)
    events, recorded_ms, now = [], 0, None
    for traffic in files:
        times = traffic.frames["time"]
        gaps = np.diff(times, prepend=times[0] if now is None else now)
        recorded_ms += int(gaps[gaps <= DAY_MS].sum())
        now = int(times[-1])
        events += pipeline.feed(traffic, now, urgent=False)
    events += pipeline.feed(NO_TRAFFIC, (now or 0) + _AFTERMATH_MS)  # so alerts come when they would live
    alerts = [event for event in events + pipeline.finish() if event.is_alert]

    incidents = verdicts(alerts, capture)
    catch = min((each for each in incidents if each.right_class), key=lambda each: each.time, default=None)
    return Outcome(
        path=str(capture.path),
        label=capture.label,
        alerts=len(alerts),
        alert_classes=sorted({alert.attack_class for alert in alerts}),
        caught=catch is not None,
        right_attacker=any(each.right_attacker for each in incidents),
        right_class=catch is not None,
        seconds_to_alert=_seconds_to(catch, witness.attack_start) if catch else None,
        false_alerts=sum(not names_attacker(alert, capture) for alert in alerts),
        false_incidents=sum(not each.right_attacker for each in incidents),
        incidents=incidents,
        flows=pipeline.counters()["flows"],
        flagged_flows=witness.flagged_flows,
        device_days=recorded_ms / DAY_MS,
        thresholds_caught=witness.thresholds.caught,
        thresholds_minutes=len(witness.thresholds.minutes),
        damage=files.damage,
    )


def _seconds_to(catch: Verdict, first_hostile_flow: int | None) -> float:
    """An attack below IP has no flows, so there the incident's own start counts."""
    start = catch.first_seen if first_hostile_flow is None else min(first_hostile_flow, catch.first_seen)
    return max(catch.time - start, 0) / 1000
