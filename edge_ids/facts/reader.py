"""What the readers of all protocols share: picking frames by arrays, and handing them to a parser."""

import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np
from dpkt import UnpackError

from edge_ids.batch.arrays import Array
from edge_ids.batch.hashing import hash_address
from edge_ids.decode.packets import TCP, UDP, Packets
from edge_ids.decode.traffic import Traffic, packet_end
from edge_ids.facts.budget import Budget
from edge_ids.facts.fact import Fact, Headers, address_from

DNS, DHCP_SERVER, DHCP_CLIENT, KERBEROS, DHCP6_CLIENT, DHCP6_SERVER = 53, 67, 68, 88, 546, 547
SIP, MDNS = 5060, 5353
_IS_READ_PORT = np.zeros(1 << 16, bool)
_IS_READ_PORT[[DNS, DHCP_SERVER, DHCP_CLIENT, KERBEROS, DHCP6_CLIENT, DHCP6_SERVER, SIP, MDNS]] = True
_PLAIN_FIELDS = ("src_mac", "dst_mac", "src_port", "dst_port", "protocol", "vlan_id", "payload_size")
# What dpkt, struct and slicing raise on bytes that are not what they should be.
MALFORMED = (UnpackError, struct.error, IndexError, ValueError)


class Batch:
    """Traffic, with the columns that several readers need. A place is an index of `traffic.frames`."""

    def __init__(self, traffic: Traffic, first_number: int) -> None:
        self.traffic = traffic
        self._first_number = first_number
        frames = traffic.frames
        # Reading a field strides through the whole batch, so each is copied once.
        self.protocol, self.src_port, self.dst_port = (
            frames[name].copy() for name in ("protocol", "src_port", "dst_port")
        )

    @cached_property
    def rare(self) -> tuple[Array, Packets]:
        """The places and rows of all but bulk traffic: TCP and UDP count only on the ports above."""
        has_no_ports = (self.protocol != TCP) & (self.protocol != UDP)
        places = np.flatnonzero(
            has_no_ports | _IS_READ_PORT.take(self.src_port) | _IS_READ_PORT.take(self.dst_port)
        )
        return places, self.traffic.frames.take(places)

    def packets(self, places: Array, counts: Array) -> Iterator[tuple[Headers, bytes]]:
        """Each frame's headers, and its bytes after the IP header or, if it has ports, after those."""
        rows = self.traffic.frames.take(places)
        has_ports = (rows["protocol"] == TCP) | (rows["protocol"] == UDP)
        inner = np.where(has_ports, rows["payload_at"], rows["transport_at"])
        starts = np.where(rows["ip_version"] == 0, rows["network_at"], inner).tolist()
        widths = np.where(rows["ip_version"] == 6, 16, 4).tolist()
        ends = (_addresses(rows[field].tobytes(), widths) for field in ("src_ip", "dst_ip"))
        headers = map(
            Headers,
            (places + self._first_number).tolist(),
            rows["time"].tolist(),
            *ends,
            *(rows[name].tolist() for name in _PLAIN_FIELDS),
            counts.tolist(),
        )
        data = self.traffic.data
        bodies = (
            bytes(data[start:end]) for start, end in zip(starts, packet_end(rows).tolist(), strict=True)
        )
        return zip(headers, bodies, strict=True)


def _addresses(packed: bytes, widths: list[int]) -> list[object]:
    return [address_from(packed[16 * row : 16 * row + width]) for row, width in enumerate(widths)]


def mac_numbers(rows: Packets) -> Array:
    """The sender of each frame as a number: its MAC, or its address on a link without MACs."""
    padded = np.zeros((len(rows), 8), np.uint8)
    padded[:, :6] = rows["src_mac"].copy().view(np.uint8).reshape(-1, 6)
    numbers = padded.view(np.uint64)[:, 0]
    return numbers if numbers.all() else np.where(numbers, numbers, hash_address(rows, "src_ip"))


class Reader(Protocol):
    @property
    def skipped(self) -> int:
        """Packets that were not parsed for want of budget or room."""

    def read(self, batch: Batch) -> list[Fact]: ...


class MessageReader:
    """For a protocol whose packets are among the rare ones, and can each be read alone."""

    source_share: ClassVar[int] = 512

    def __init__(self) -> None:
        self._budget = Budget(self.source_share)

    @property
    def skipped(self) -> int:
        return self._budget.skipped

    def pick(self, traffic: Traffic, rows: Packets) -> Array:
        """A mask of the rows that are of this protocol."""
        raise NotImplementedError

    def sources(self, traffic: Traffic, rows: Packets) -> Array:
        """Whose share each row is taken from."""
        return mac_numbers(rows)

    def parse(self, headers: Headers, body: bytes) -> Iterable[Fact]:
        raise NotImplementedError

    def read(self, batch: Batch) -> list[Fact]:
        places, rows = batch.rare
        if not len(rows) or not (picked := self.pick(batch.traffic, rows)).any():
            return []
        rows = rows.compress(picked)
        counts = self._budget.admit(self.sources(batch.traffic, rows), rows["time"])
        facts: list[Fact] = []
        for headers, body in batch.packets(places[picked][counts > 0], counts[counts > 0]):
            try:
                facts += self.parse(headers, body)
            except MALFORMED:
                continue
        return facts
