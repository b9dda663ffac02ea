"""Events and counters as EVE records. Suricata's schema allows free keys only in `alert.metadata`."""

import base64
import hashlib
import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import Any, NamedTuple

import msgspec

from edge_ids.incidents.events import Event

Record = dict[str, Any]

TEST_CLASS = "test"
_PROTOCOLS = {1: "ICMP", 2: "IGMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "IPv6-ICMP", 132: "SCTP"}
_WITH_PORTS = (6, 17, 132)
_ICMP = (1, 58)
_LAST_MS = 253_402_300_799_999  # the end of the year 9999; a damaged capture can claim any time


class Signature(NamedTuple):
    number: int
    title: str
    category: str  # from Suricata's classification.config
    severity: int  # 1 is worst
    attack: tuple[str, ...] = ()  # the values of _ATTACK_KEYS


_ATTACK_KEYS = ("mitre_tactic_id", "mitre_tactic_name", "mitre_technique_id", "mitre_technique_name")
_SCAN, _TROJAN = "Detection of a Network Scan", "A Network Trojan was detected"
_DOS, _BAD = "Detection of a Denial of Service Attack", "Potentially Bad Traffic"
SIGNATURES = {
    "scan": Signature(
        9_000_001, "Scan", _SCAN, 2, ("TA0007", "Discovery", "T1046", "Network_Service_Discovery")
    ),
    "dos": Signature(
        9_000_002, "Flood", _DOS, 1, ("TA0040", "Impact", "T1499", "Endpoint_Denial_of_Service")
    ),
    "ddos": Signature(
        9_000_003, "Distributed flood", _DOS, 1, ("TA0040", "Impact", "T1498", "Network_Denial_of_Service")
    ),
    "bruteforce": Signature(
        9_000_004,
        "Password guessing",
        "Attempted User Privilege Gain",
        1,
        ("TA0006", "Credential_Access", "T1110", "Brute_Force"),
    ),
    "c2": Signature(
        9_000_005,
        "Command and control",
        _TROJAN,
        1,
        ("TA0011", "Command_And_Control", "T1071", "Application_Layer_Protocol"),
    ),
    "exfiltration": Signature(
        9_000_006,
        "Exfiltration",
        "Large Scale Information Leak",
        1,
        ("TA0010", "Exfiltration", "T1048", "Exfiltration_Over_Alternative_Protocol"),
    ),
    "anomaly": Signature(9_000_007, "Departure from the site baseline", _BAD, 3),
    TEST_CLASS: Signature(9_000_000, "Test alert", "Not Suspicious Traffic", 3),
}
_SCANS_FROM_OUTSIDE = ("TA0043", "Reconnaissance", "T1595", "Active_Scanning")

# Where each counter stands in a stats record.
_STATS = {
    "capture": {"kernel_packets": "kernel_packets", "kernel_drops": "kernel_drops"},
    "decoder": {"pkts": "packets_read", "bytes": "bytes", "invalid": "undecoded"},
    "flow": {"total": "flows", "active": "active_flows", "memcap": "evicted_flows"},
    "detect": {
        "alert": "alerts",
        "alerts_suppressed": "ignored_flows",
        "alert_queue_overflow": "spool_dropped",
    },
}


def encode(record: Mapping[str, Any]) -> bytes:
    return msgspec.json.encode(record)


def timestamp(ms: int) -> str:
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=min(max(ms, 0), _LAST_MS))
    return moment.isoformat(timespec="microseconds") + "+0000"


def community_id(src_ip: str, src_port: int, dest_ip: str, dest_port: int, protocol: int) -> str:
    """Community ID version 1 with seed 0, for any protocol but ICMP."""
    low, high = sorted([(ip_address(src_ip).packed, src_port), (ip_address(dest_ip).packed, dest_port)])
    ports = struct.pack("!HH", low[1], high[1]) if protocol in _WITH_PORTS else b""
    digest = hashlib.sha1(bytes(2) + low[0] + high[0] + bytes([protocol, 0]) + ports, usedforsecurity=False)
    return "1:" + base64.b64encode(digest.digest()).decode()


def _signature(event: Event) -> Signature:
    name = event.attack_class
    own = SIGNATURES.get(name) or Signature(9_100_000 + zlib.crc32(name.encode()) % 100_000, name, _BAD, 2)
    if not event.background:
        return own
    attack = _SCANS_FROM_OUTSIDE if name == "scan" else own.attack
    return Signature(own.number + 100, f"{own.title}, many sources summed up", own.category, 3, attack)


def _identifier(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=10).hexdigest()


@dataclass(frozen=True)
class Recorder:
    """Writes the records of one sensor and model."""

    sensor: str
    model: str  # its digest
    wall_time: Callable[[int], int] = int  # from the pipeline's timeline to the calendar
    run: str = ""  # sets these incidents apart from the equally numbered ones of other runs
    interface: str | None = None
    capture_file: str | None = None

    def alert(self, event: Event) -> Record:
        signature = _signature(event)
        incident = self._incident_id(event)
        metadata = {
            "class": event.attack_class,
            "reason": event.reason,
            "state": event.kind,
            "alert_id": self._message_id(event),
            "incident_id": incident,
            "score": f"{event.score:.2f}",
            "model": self.model,
            **_extent(event),
            **dict(zip(_ATTACK_KEYS, signature.attack, strict=False)),
        }
        return {
            "timestamp": self._time(event.time),
            "event_type": "alert",
            "flow_id": int(incident, 16) % (1 << 51),
            "host": self.sensor,
            **_present(in_iface=self.interface, pcap_filename=self.capture_file),
            **_endpoints(event),
            "alert": {
                "action": "allowed",
                "gid": 1,
                "signature_id": signature.number,
                "rev": 1,
                "signature": f"EDGE-IDS {signature.title}",
                "category": signature.category,
                "severity": signature.severity,
                "metadata": {name: [str(value)] for name, value in metadata.items()},
            },
            "flow": {
                "pkts_toserver": event.packets_to_server,
                "pkts_toclient": event.packets_to_client,
                "bytes_toserver": event.bytes_to_server,
                "bytes_toclient": event.bytes_to_client,
                "start": self._time(event.first_seen),
                "end": self._time(event.last_seen),
            },
        }

    def incident(self, event: Event) -> Record:
        """The start or end of an incident. EVE has no such record, so the form is this project's own."""
        return {
            "timestamp": self._time(event.time),
            "event_type": "incident",
            "host": self.sensor,
            "id": self._message_id(event),
            "incident_id": self._incident_id(event),
            "state": event.kind,
            "class": event.attack_class,
            "src_ip": event.src_ip,
            "dest_ip": event.dest_ip,
            "reason": event.reason,
            "first_seen": self._time(event.first_seen),
            "last_seen": self._time(event.last_seen),
            **_extent(event),
            "packets": event.packets_to_server + event.packets_to_client,
            "bytes": event.bytes_to_server + event.bytes_to_client,
        }

    def stats(self, time: int, uptime: int, counters: Mapping[str, int]) -> Record:
        groups = {
            group: {key: counters[counter] for key, counter in keys.items() if counter in counters}
            for group, keys in _STATS.items()
        }
        return {
            "timestamp": self._time(time),
            "event_type": "stats",
            "host": self.sensor,
            "stats": {"uptime": uptime, **_present(**groups)},
        }

    def _time(self, ms: int) -> str:
        return timestamp(self.wall_time(ms))

    def _incident_id(self, event: Event) -> str:
        return _identifier(self.sensor, self.run, event.incident)

    def _message_id(self, event: Event) -> str:
        return _identifier(self._incident_id(event), event.kind, event.time, event.flows)


def _present(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value}


def _extent(event: Event) -> Record:
    return {"flows": event.flows, "sources": event.sources, "targets": event.targets, "ports": event.ports}


def _endpoints(event: Event) -> Record:
    record: Record = {"src_ip": event.src_ip, "dest_ip": event.dest_ip}
    if event.protocol in _WITH_PORTS:
        record |= {"src_port": event.src_port, "dest_port": event.dest_port}
    record["proto"] = _PROTOCOLS.get(event.protocol, str(event.protocol))
    if event.protocol not in _ICMP:  # its id needs the type and code, which the engine does not give
        flow = (event.src_ip, event.src_port, event.dest_ip, event.dest_port, event.protocol)
        record["community_id"] = community_id(*flow)
    return record | _present(ether=_present(src_mac=event.src_mac, dest_mac=event.dest_mac))
