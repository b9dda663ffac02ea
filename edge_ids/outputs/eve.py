"""Events and counters as EVE records. Suricata's schema allows free keys only in `alert.metadata`."""

import base64
import hashlib
import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import Any

import msgspec

from edge_ids.incidents.classes import CLASSES
from edge_ids.incidents.events import Event
from edge_ids.site.device import Device
from edge_ids.site.vendors import vendor_of

Record = dict[str, Any]

_PROTOCOLS = {1: "ICMP", 2: "IGMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "IPv6-ICMP", 132: "SCTP"}
_WITH_PORTS = (6, 17, 132)
_ICMP_PAIRS = {  # each request's type with its reply's
    1: {8: 0, 10: 9, 13: 14, 15: 16, 17: 18},
    58: {128: 129, 130: 131, 133: 134, 135: 136, 139: 140, 144: 145},
}
_LAST_MS = 253_402_300_799_999  # the end of the year 9999; a damaged capture can claim any time

# Where each counter stands in a stats record.
_STATS = {
    "capture": {"kernel_packets": "kernel_packets", "kernel_drops": "kernel_drops"},
    "decoder": {"pkts": "packets_read", "bytes": "bytes", "invalid": "malformed"},
    "flow": {"total": "flows", "active": "active_flows", "memcap": "evicted_flows"},
    "detect": {
        "alert": "alerts",
        "alerts_suppressed": "ignored_flows",
        "alert_queue_overflow": "spool_dropped",
    },
}


def encode(record: object) -> bytes:
    return msgspec.json.encode(record)


def timestamp(ms: int) -> str:
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=min(max(ms, 0), _LAST_MS))
    return moment.isoformat(timespec="microseconds") + "+0000"


def community_id(event: Event) -> str:
    """Version 1 with seed 0."""
    ports, one_way = (event.src_port, event.dest_port), False
    if (pairs := _ICMP_PAIRS.get(event.protocol)) is not None:
        answers = {**pairs, **{reply: request for request, reply in pairs.items()}}
        ports = event.icmp_type, answers.get(event.icmp_type, event.icmp_code)
        one_way = event.icmp_type not in answers
    ends = [(ip_address(event.src_ip).packed, ports[0]), (ip_address(event.dest_ip).packed, ports[1])]
    low, high = ends if one_way else sorted(ends)
    tail = struct.pack("!HH", low[1], high[1]) if pairs or event.protocol in _WITH_PORTS else b""
    digest = hashlib.sha1(
        bytes(2) + low[0] + high[0] + bytes([event.protocol, 0]) + tail, usedforsecurity=False
    )
    return "1:" + base64.b64encode(digest.digest()).decode()


def alert_kinds() -> list[tuple[str, int]]:
    """Each known class with each severity that it can have."""
    return [(name, severity) for name, each in CLASSES.items() for severity in {each.signature.severity, 3}]


def stats(time: str, sensor: str, uptime: int, counters: Mapping[str, int]) -> Record:
    groups = {
        group: {key: counters[counter] for key, counter in keys.items() if counter in counters}
        for group, keys in _STATS.items()
    }
    totals = {"uptime": uptime, **_present(**groups)}
    return {"timestamp": time, "event_type": "stats", "host": sensor, "stats": totals}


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

    def records(self, events: Iterable[Event], newcomers: Iterable[Device] = ()) -> list[Record]:
        made = [self.device(device) for device in newcomers]
        for event in events:
            if event.is_alert:
                made.append(self.alert(event))
            if event.kind != "reminder":
                made.append(self.incident(event))
        return made

    def alert(self, event: Event) -> Record:
        signature = event.signature
        incident, technique = self.incident_id(event), signature.technique
        metadata = {
            "class": event.attack_class,
            "reason": event.reason,
            "state": event.kind,
            "alert_id": self._message_id(event),
            "incident_id": incident,
            "score": f"{event.score:.2f}",
            "model": self.model,
            **_extent(event),
            **_names(event),
            **_present(dest_network=event.dest_network, open_ports=",".join(map(str, event.open_ports))),
            **{f"mitre_{key}": text for key, text in (technique._asdict() if technique else {}).items()},
        }
        return {
            "timestamp": self._time(event.time),
            "event_type": "alert",
            "flow_id": int(incident, 16) % (1 << 51),
            "host": self.sensor,
            **_present(in_iface=self.interface, pcap_filename=self.capture_file),
            **_endpoints(event),
            "alert": {
                "action": "blocked" if event.blocked else "allowed",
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
            "incident_id": self.incident_id(event),
            "state": event.kind,
            "class": event.attack_class,
            "src_ip": event.src_ip,
            "dest_ip": event.dest_ip,
            **_names(event),
            **_present(vlan=event.vlan and [event.vlan]),
            "reason": event.reason,
            "first_seen": self._time(event.first_seen),
            "last_seen": self._time(event.last_seen),
            **_extent(event),
            "packets": event.packets_to_server + event.packets_to_client,
            "bytes": event.bytes_to_server + event.bytes_to_client,
        }

    def device(self, device: Device) -> Record:
        """A device that has joined the site. Its times are on the calendar already."""
        first_seen = timestamp(device.first_seen)
        return {
            "timestamp": first_seen,
            "event_type": "device",
            "host": self.sensor,
            "id": _identifier(self.sensor, device.key, device.first_seen),
            "mac": device.mac,
            "addresses": list(device.addresses),
            "name": device.name,
            "vendor": vendor_of(device.mac),
            "first_seen": first_seen,
        }

    def _time(self, ms: int) -> str:
        return timestamp(self.wall_time(ms))

    def incident_id(self, event: Event) -> str:
        return _identifier(self.sensor, self.run, event.incident)

    def _message_id(self, event: Event) -> str:
        return _identifier(self.incident_id(event), event.kind, event.time, event.flows)


def _present(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value}


def _extent(event: Event) -> Record:
    return {"flows": event.flows, "sources": event.sources, "targets": event.targets, "ports": event.ports}


def _names(event: Event) -> Record:
    return _present(src_name=event.src_name, dest_name=event.dest_name, app=event.app, domain=event.domain)


def _endpoints(event: Event) -> Record:
    record: Record = _present(vlan=event.vlan and [event.vlan]) | {
        "src_ip": event.src_ip,
        "dest_ip": event.dest_ip,
    }
    if event.protocol in _WITH_PORTS:
        record |= {"src_port": event.src_port, "dest_port": event.dest_port}
    elif event.protocol in _ICMP_PAIRS:
        record |= {"icmp_type": event.icmp_type, "icmp_code": event.icmp_code}
    if event.protocol:  # ARP has none
        record["proto"] = _PROTOCOLS.get(event.protocol, str(event.protocol))
        record["community_id"] = community_id(event)
    return record | _present(ether=_present(src_mac=event.src_mac, dest_mac=event.dest_mac))
