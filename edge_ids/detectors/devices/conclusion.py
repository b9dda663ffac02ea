"""What the detectors of habits and beacons conclude at one snapshot."""

from typing import NamedTuple

from edge_ids.detectors.devices.rhythm import Beat, Step
from edge_ids.incidents.classes import C2
from edge_ids.incidents.evidence import Evidence, Finding
from edge_ids.site.calls import Calls

REPEAT_MS = 30_000  # between two findings about one thing
TYPING_SECONDS = 1800  # how long the incident of a channel that a person drives waits for more
_MISSED_CALLS = 3  # after which a beacon's incident ends


class Conclusion(NamedTuple):
    attack_class: str
    finding: Finding
    since: int

    def evidence(self, calls: Calls, step: Step) -> Evidence:
        flow = calls.flows[step.row]
        return Evidence.concluded(
            self.attack_class,
            flow,
            self.finding,
            since=self.since,
            proven=bool(step.opened and flow["dst_payload"]),
            packets=int(flow["new_src_packets"]),
            size=int(flow["new_src_bytes"]),
        )


def beacon(beat: Beat, reason: str, name: str | None) -> Conclusion:
    quiet_seconds = _MISSED_CALLS * beat.period / 1000
    finding = Finding(reason=reason, count=beat.calls, domain=name, quiet_seconds=quiet_seconds)
    return Conclusion(C2.name, finding, beat.since)
