"""Whether a capture's alerts agree with its label."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass

from edge_ids.batch.addresses import Network
from edge_ids.incidents.classes import NORMAL
from edge_ids.incidents.events import Event
from selection.data.manifest import Capture

# Publishers draw no common line between these.
_COUNTS_AS = {"ddos": "dos", "exfiltration": "c2"}


@dataclass(frozen=True)
class Verdict:
    """One incident, as its first right alert gives it, or else its first alert."""

    attack_class: str
    src_ip: str
    dest_ip: str
    reason: str
    first_seen: int
    time: int
    right_attacker: bool
    right_class: bool


def verdicts(alerts: Sequence[Event], capture: Capture) -> list[Verdict]:
    by_incident: dict[int, list[Verdict]] = {}
    for alert in alerts:
        by_incident.setdefault(alert.incident, []).append(_verdict(alert, capture))
    return [
        max(own, key=lambda each: (each.right_attacker, each.right_class)) for own in by_incident.values()
    ]


def names_attacker(alert: Event, capture: Capture) -> bool:
    """Where the sources are many, the alert must name the target."""
    if capture.label == NORMAL:
        return False
    if capture.sources or capture.attacker_macs:
        return _among(alert.src_ip, capture.sources) or alert.src_mac in capture.attacker_macs
    return not capture.targets or _among(alert.dest_ip, capture.targets)


def _verdict(alert: Event, capture: Capture) -> Verdict:
    right_attacker = names_attacker(alert, capture)
    given, labelled = (_COUNTS_AS.get(name, name) for name in (alert.attack_class.lower(), capture.label))
    return Verdict(
        attack_class=alert.attack_class,
        src_ip=alert.src_ip,
        dest_ip=alert.dest_ip,
        reason=alert.reason,
        first_seen=alert.first_seen,
        time=alert.time,
        right_attacker=right_attacker,
        right_class=right_attacker and given == labelled,
    )


def _among(address: str, networks: Sequence[Network]) -> bool:
    return any(ipaddress.ip_address(address) in network for network in networks)
