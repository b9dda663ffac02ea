"""Turns states and counters into the problems that an operator should hear of, and logs each once."""

import logging
from collections import deque
from collections.abc import Mapping

from edge_ids.capture.live import LiveCapture

REMEMBERED_SECONDS = 300  # a loss stays a problem this long
ONE_SIDED = "Only one direction of the traffic is seen; mirror both, or floods and UDP scans may be missed."
_SAMPLE_SECONDS = 10
_MANY_UNDECODED = 1000
_LOSSES = {
    "kernel_drops": "The kernel dropped {} packets lately; raise buffer_megabytes, or set a bpf filter.",
    "evicted_flows": "The flow table was full and shed {} flows lately; this is usual only in a flood.",
    "evicted_hosts": "The host tables were full and shed {} entries lately; this is usual only in a flood.",
    "shed_evidence": "The incident table was full and shed {} entries lately; this is usual only in a flood.",
    "refused_devices": "The device table had no room for {} sightings lately; this is usual only in a flood.",
    "detector_faults": "A detector failed {} times lately; report the traceback in the log.",
    "dissector_crashes": "The dissector crashed {} times lately, so some flows lack their application.",
    "spool_dropped": "The spool lost {} messages lately; restore the broker, or raise spool_limit.",
    "unwritten_alerts": "An output fell behind and lost {} alerts lately; check its reader or disk.",
    "spool_failures": "The spool failed {} times lately; check the disk of the state folder.",
    "publisher_crashes": "The publisher was restarted {} times lately; report the traceback in the log.",
}
_log = logging.getLogger(__name__)


def link_problems(capture: LiveCapture, silence_seconds: int) -> dict[str, str]:
    problems = {}
    for feed in capture.feeds:
        link, silent = feed.link, capture.silent_seconds(feed)
        if link.state != "up":
            problems[f"interface {link.name}"] = (
                link.failure or f"Interface {link.name} is {link.state}; capture goes on once it is up."
            )
        elif 0 < silence_seconds <= silent:
            problems[f"interface {link.name}"] = (
                f"Interface {link.name} has been silent for over {silence_seconds} s; "
                "check the cable, the mirror port and the filter."
            )
    return problems


class Health:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # by subject
        self._samples: deque[tuple[float, Mapping[str, int]]] = deque([(0, {})])

    def update(self, uptime: float, counters: Mapping[str, int], states: Mapping[str, str]) -> None:
        """`states` holds a sentence for each subject that is in a bad state now, and may hold empty ones."""
        problems = {subject: text for subject, text in states.items() if text} | self._losses(
            uptime, counters
        )
        for subject, text in problems.items():
            if subject not in self.problems or (subject in states and text != self.problems[subject]):
                _log.warning("%s", text)
        for subject in self.problems.keys() - problems.keys():
            _log.info("No longer a problem: %s.", subject.replace("_", " "))
        self.problems = problems

    def _losses(self, uptime: float, counters: Mapping[str, int]) -> dict[str, str]:
        samples = self._samples
        if uptime - samples[-1][0] >= _SAMPLE_SECONDS:
            samples.append((uptime, counters))
        while len(samples) > 1 and uptime - samples[1][0] >= REMEMBERED_SECONDS:
            samples.popleft()
        rise = {name: value - samples[0][1].get(name, 0) for name, value in counters.items()}
        losses = {name: text.format(rise[name]) for name, text in _LOSSES.items() if rise.get(name, 0) > 0}
        undecoded = rise.get("malformed", 0) + rise.get("unreadable", 0)  # ARP and the like are ordinary
        if undecoded >= max(_MANY_UNDECODED, rise["packets_read"] / 2):
            losses["undecoded"] = (
                f"{undecoded} of the last {rise['packets_read']} packets could not be decoded; "
                "watch an interface that carries plain IP."
            )
        if counters.get("one_sided"):
            losses["one_sided"] = ONE_SIDED
        return losses
