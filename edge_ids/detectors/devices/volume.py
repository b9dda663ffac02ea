"""Reports a device that sends far more than it used to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.incidents import wording
from edge_ids.incidents.classes import ANOMALY
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import Evidence, Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.site.calls import PERIOD_MS, Usage
from edge_ids.site.device import DAY_MS, HOUR_MS, Device, Volume
from edge_ids.site.knowledge import Site

_KEPT_DAYS, _TELLING_DAYS = 28, 3
_TIMES_USUAL, _TIMES_MOST, _TIMES_FEW_DAYS, _LEAST_BYTES = 5, 2, 7, 250_000
_STILL_GOING = 50  # after the finding, a period with this part of the limit continues it
_TIMES_PEAK, _SPARE_FLOWS, _SPARE_BYTES = 4, 100, 2_000_000  # in five minutes, by a baseline
_FLOWS, _SENT, _UPLOADED = range(3)
_NO_LIMIT = float("inf")


@dataclass(slots=True)
class _Period:
    """Of one device. The lists are in the order of `Calls.amounts`."""

    began: int
    amounts: list[int]
    limits: list[float]


def _usual_day(volume: Volume) -> float:
    return median(volume.earlier_days)


def _daily_limit(volume: Volume) -> float:
    days = volume.earlier_days
    limit: float = _TIMES_FEW_DAYS * max(days)
    if len(days) >= _TELLING_DAYS:
        limit = max(_TIMES_USUAL * _usual_day(volume), _TIMES_MOST * max(days))
    return max(limit, _LEAST_BYTES)


def _turn_day(volume: Volume, time: int) -> None:
    """What a day sent above the usual is carried over, or an upload at its end would count as two halves."""
    passed = (time - volume.day_began) // DAY_MS
    own = volume.today - volume.carried
    carried = max(own - _usual_day(volume), 0) if volume.earlier_days and passed == 1 else 0
    if own and not volume.tainted:
        volume.earlier_days = (*volume.earlier_days[1 - _KEPT_DAYS :], own)
    volume.today = volume.carried = 0 if volume.tainted else int(carried)
    volume.day_began, volume.tainted = volume.day_began + passed * DAY_MS, False


class VolumeDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._periods: dict[str, _Period] = {}  # by device
        self._latest = 0

    @property
    def _period_ms(self) -> int:
        """Only a baseline's peaks need the short one."""
        return PERIOD_MS if self.site.baseline else HOUR_MS

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        for usage in self.site.calls.usage(self._period_ms):
            if usage.began != self._latest:
                self._latest, self._periods = usage.began, {}
            device = usage.device
            if not (period := self._periods.get(device.key)):
                period = self._periods[device.key] = self._begin(device, usage.began)
            amounts, limits = period.amounts, period.limits
            amounts[_FLOWS] += usage.flows
            amounts[_SENT] += usage.sent
            amounts[_UPLOADED] += usage.uploaded
            device.volume.today += usage.uploaded
            if amounts[0] > limits[0] or amounts[1] > limits[1] or amounts[2] > limits[2]:
                yield self._excess(usage, period)

    def hear(self, events: Sequence[Event]) -> None:
        for event in events:
            if device := self.site.devices.find(event.src_ip, event.src_mac):
                device.volume.tainted |= event.last_seen >= device.volume.day_began

    def _begin(self, device: Device, time: int) -> _Period:
        volume, sensitivity = device.volume, self.setup.policy.sensitivity
        if not volume.day_began or time < volume.day_began:
            if not volume.day_began and device.settled and device.settled_at <= time + self._period_ms:
                volume.earlier_days = (0,)  # so far it has only answered
            volume.day_began = time
        elif time - volume.day_began >= DAY_MS:
            _turn_day(volume, time)
        limits = [_NO_LIMIT] * 3
        if device.settled and volume.earlier_days and not time < device.settled_at <= self.site.devices.now:
            limit = _daily_limit(volume) / sensitivity
            limits[_UPLOADED] = limit - volume.today if volume.today <= limit else limit / _STILL_GOING
        if self.site.baseline and (profile := self.site.baseline.profile_of(device)):
            limits[_FLOWS] = (_TIMES_PEAK * profile.peak_flows + _SPARE_FLOWS) / sensitivity
            limits[_SENT] = (_TIMES_PEAK * profile.peak_bytes + _SPARE_BYTES) / sensitivity
        return _Period(time, [0, 0, 0], limits)

    def _excess(self, usage: Usage, period: _Period) -> Evidence:
        """The finding, at the snapshot that passed a limit. There is one in a period."""
        calls, volume = self.site.calls, usage.device.volume
        added = calls.amounts.take(usage.rows, axis=1)
        totals = added.cumsum(axis=1) + (period.amounts - added.sum(axis=1))[:, None]
        place, kind = np.argwhere(period.limits < totals.T)[0]
        period.limits, volume.tainted = [_NO_LIMIT] * 3, True
        amount = int(totals[kind, place])
        if kind == _UPLOADED:
            today, usual = volume.today - period.amounts[kind] + amount, wording.size(_usual_day(volume))
            reason = f"volume: sent {wording.size(today)} within a day, against {usual} on a usual day"
        else:
            profile = self.site.baseline.profile_of(usage.device) if self.site.baseline else None
            flows, sent = (profile.peak_flows, profile.peak_bytes) if profile else (0, 0)
            figures = f"{amount:,} flows", f"{flows:,}"
            if kind == _SENT:
                figures = f"{wording.size(amount)} sent", wording.size(sent)
            reason = "volume: {} within 5 min, against at most {} while it was learned".format(*figures)
        flow = calls.flows[usage.rows[place]]
        finding = Finding(reason=reason, scope=Scope.SOURCE, quiet_seconds=2 * self._period_ms / 1000)
        since = max(int(flow["first_seen"]), period.began)
        return Evidence.concluded(ANOMALY.name, flow, finding, since=since, size=int(totals[_SENT, place]))
