"""Picks an incident's packets out of the ring, and writes them as a capture."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_network

import numpy as np

from edge_ids.batch.addresses import in_network
from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ARP, ICMP6, UDP
from edge_ids.decode.traffic import Traffic
from edge_ids.incidents.classes import SCAN, SPOOFING
from edge_ids.incidents.events import Event
from edge_ids.response.ring import DHCP_PORTS, DNS_PORT, NEIGHBOUR_DISCOVERY, HeaderRing
from edge_ids.site.allowance import Allowance

PACKETS_BEFORE, PACKETS_AFTER = 600, 200
MAX_BYTES = 128 << 10
_LEAD_MS, _FOLLOW_MS = 5000, 5000
_DNS_HEADER, _LONGEST_LABEL = 12, 63
_DHCP_COOKIE_AT, _DHCP_COOKIE = 236, b"\x63\x82\x53\x63"
_DHCP6_TYPES = range(1, 14)
_RECORD = struct.Struct("<4I")


@dataclass(frozen=True)
class _Packet:
    time: int
    link_type: int
    wire_size: int
    frame: bytes


class EvidenceCollector:
    """Each capture is saved at its alert, and once more with the seconds that followed."""

    def __init__(self, save: Callable[[str, bytes], None], wall_time: Callable[[int], int]) -> None:
        self.skipped = 0
        self._save, self._wall_time = save, wall_time
        self._ring = HeaderRing()
        self._following: dict[str, tuple[Event, list[_Packet]]] = {}
        self._captures = Allowance(
            burst=64, every_ms=1000
        )  # a storm of incidents must not hold up the daemon

    def watch(self, traffic: Traffic, now: int) -> None:
        self._ring.add(traffic)
        self._follow_up(now - _FOLLOW_MS)

    def take(self, incident_id: str, event: Event) -> None:
        if not self._captures.take(event.time):
            self.skipped += 1
            return
        packets = self._packets(event, event.first_seen - _LEAD_MS, event.time, PACKETS_BEFORE)
        self._following[incident_id] = event, packets
        if packets:
            self._save(incident_id, self._capture(packets))

    def finish(self) -> None:
        self._follow_up(float("inf"))

    def _follow_up(self, raised_before: float) -> None:
        for incident_id in [key for key, (event, _) in self._following.items() if event.time < raised_before]:
            event, before = self._following.pop(incident_id)
            if after := self._packets(event, event.time + 1, event.time + _FOLLOW_MS, PACKETS_AFTER):
                self._save(incident_id, self._capture(before + after))

    def _packets(self, event: Event, start: int, end: int, most: int) -> list[_Packet]:
        """Of too many, the first and the last: how it began, and what raised the alert."""
        rows, data = self._ring.between(start, end)
        chosen = np.flatnonzero(_takes_part(rows, event) & (rows["time"] >= start) & (rows["time"] <= end))
        most = min(most, most * MAX_BYTES // (PACKETS_BEFORE + PACKETS_AFTER) // _typical_bytes(rows[chosen]))
        if len(chosen) > most:
            chosen = np.concatenate([chosen[: most // 2], chosen[-(most // 2) :]])
        starts = (rows["size"].cumsum() - rows["size"])[chosen].tolist()
        names = ["time", "link_type", "wire_size", "size", "headers", "protocol", "src_port", "dst_port"]
        packets = []
        for at, (time, link, sent, size, headers, protocol, *ports) in zip(
            starts, rows[chosen][names].tolist(), strict=True
        ):
            payload = data[at + headers : at + size]
            kept = _harmless_bytes(payload, ports) if payload and protocol == UDP else len(payload)
            packets.append(_Packet(time, link, sent, data[at : at + headers + kept]))
        return packets

    def _capture(self, packets: list[_Packet]) -> bytes:
        """The pcap format has one link type, so packets from an interface of another are left out."""
        link_type = packets[0].link_type
        parts = [struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 0xFFFF, link_type)]
        size = len(parts[0])
        for packet in packets:
            size += _RECORD.size + len(packet.frame)
            if packet.link_type == link_type and size <= MAX_BYTES:
                seconds, ms = divmod(self._wall_time(packet.time), 1000)
                sizes = len(packet.frame), max(packet.wire_size, len(packet.frame))
                parts += [_RECORD.pack(seconds % (1 << 32), 1000 * ms, *sizes), packet.frame]
        return b"".join(parts)


def _typical_bytes(rows: Array) -> int:
    return _RECORD.size + (int(rows["size"].mean()) if len(rows) else 0)


def _takes_part(rows: Array, event: Event) -> Array:
    def involves(address: str) -> Array:
        return np.asarray(
            in_network(rows, "src_ip", ip_network(address)) | in_network(rows, "dst_ip", ip_network(address))
        )

    if event.sources > 1 and event.attack_class != SPOOFING.name:
        return involves(event.dest_ip)
    own = involves(event.src_ip) & (involves(event.dest_ip) if event.targets == 1 else True)
    if event.attack_class not in (SCAN.name, SPOOFING.name):
        return np.asarray(own)
    # Sweeps and forged claims are made of ARP, neighbour discovery and DHCP, in any address's name.
    is_local = (rows["ether_type"] == ARP) | (rows["protocol"] == UDP) & np.isin(rows["dst_port"], DHCP_PORTS)
    is_local |= (rows["protocol"] == ICMP6) & np.isin(rows["icmp_type"], NEIGHBOUR_DISCOVERY)
    if event.attack_class == SPOOFING.name:  # the honest claims too, to hold the forged ones against
        return np.asarray(is_local)
    mac = np.void(bytes.fromhex((event.src_mac or "00" * 6).replace(":", "")))
    return np.asarray(own | is_local & ((rows["src_mac"] == mac) | (rows["dst_mac"] == mac)))


def _harmless_bytes(payload: bytes, ports: list[int]) -> int:
    """How much of a UDP payload is a DNS question or a DHCP message. A port alone proves neither."""
    if DNS_PORT not in ports:
        is_dhcp6 = set(ports) <= {546, 547} and payload[0] in _DHCP6_TYPES
        return len(payload) if is_dhcp6 or payload.startswith(_DHCP_COOKIE, _DHCP_COOKIE_AT) else 0
    at = _DNS_HEADER
    while at < len(payload) and 0 < payload[at] <= _LONGEST_LABEL:
        at += 1 + payload[at]
    has_one_question = payload[4:6] == b"\0\1" and at + 5 <= len(payload) and payload[at] == 0
    return at + 5 if has_one_question else 0
