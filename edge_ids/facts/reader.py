"""What the readers of all protocols share: picking frames by arrays, and handing them to a parser."""

import importlib
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import repeat
from typing import Any, ClassVar, Protocol

import numpy as np

from edge_ids.batch.addresses import mac_numbers
from edge_ids.batch.arrays import Array, mask_of
from edge_ids.batch.hashing import hash_address
from edge_ids.decode.frames import gather
from edge_ids.decode.packets import TCP, UDP, Packets
from edge_ids.decode.traffic import Traffic, packet_end
from edge_ids.facts.addresses import addresses_of
from edge_ids.facts.budget import TIER_SHARES, ParsingBudget
from edge_ids.facts.fact import Fact, Headers

_READ_PORTS = (53, 67, 68, 88, 161, 546, 547, 5060, 5353)
DNS, DHCP_SERVER, DHCP_CLIENT, KERBEROS, SNMP, DHCP6_CLIENT, DHCP6_SERVER, SIP, MDNS = _READ_PORTS
_IS_READ_PORT = mask_of(_READ_PORTS)
_PLAIN_FIELDS = ("src_mac", "dst_mac", "src_port", "dst_port", "protocol", "vlan_id", "payload_size")
_FULL_SEGMENT_BYTES = 1200
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)  # masks of a word
# What a parser raises on bytes that are not what they should be.
MALFORMED = (struct.error, IndexError, ValueError)


class FrameColumns:
    """Traffic, with the columns that several readers need. A place is an index of `traffic.frames`."""

    def __init__(self, traffic: Traffic, first_number: int) -> None:
        self.traffic = traffic
        self._first_number = first_number
        frames = traffic.frames
        self.protocol, self.src_port, self.dst_port = (
            frames["protocol"],
            frames["src_port"],
            frames["dst_port"],
        )

    @cached_property
    def rare(self) -> tuple[Array, Packets]:
        """The places and rows of all but bulk traffic: TCP and UDP count only on the ports above."""
        is_rare = (self.protocol != TCP) & (self.protocol != UDP)
        for ports in (self.src_port, self.dst_port):
            is_rare |= _IS_READ_PORT.take(ports)
        places = np.flatnonzero(is_rare)
        frames = self.traffic.frames
        return places, frames if len(places) == len(frames) else frames.take(places)

    @cached_property
    def heads(self) -> tuple[Array, Array]:
        """The places of the frames with a TCP payload or a rare UDP one, and its first two bytes.

        Left out are a server's full segments, and what is zeros as far as its eighth byte.
        """
        frames, sizes = self.traffic.frames, self.traffic.frames["payload_size"]
        is_read = (self.protocol == TCP) & ((sizes < _FULL_SEGMENT_BYTES) | (self.dst_port < self.src_port))
        is_read[self.rare[0]] = True
        places = np.flatnonzero(is_read & (sizes > 0))
        words = gather(self.traffic.data, "<u8", frames["payload_at"][places])
        words &= _FIRST_BYTES.take(sizes.take(places), mode="clip")
        filled = (words != 0).nonzero()[0]
        return places.take(filled), words.take(filled).astype(np.uint16)

    def first_bytes(self, rows: Packets, count: int) -> Array:
        """A matrix of the start of each payload, with zeros after its end."""
        starts = rows["payload_at"]
        matrix = gather(self.traffic.data, f"V{count}", starts).view(np.uint8).reshape(-1, count)
        return np.asarray(matrix * _first_places(count).take(packet_end(rows) - starts, axis=0, mode="clip"))

    def headers(self, places: Array, counts: Array | None = None) -> Iterator[Headers]:
        rows = self.traffic.frames.take(places)
        return map(
            Headers,
            (places + self._first_number).tolist(),
            rows["time"].tolist(),
            addresses_of(rows, "src_ip"),
            addresses_of(rows, "dst_ip"),
            *(rows[name].tolist() for name in _PLAIN_FIELDS),
            repeat(1) if counts is None else counts.tolist(),
        )

    def bodies(self, rows: Packets) -> Iterator[bytes]:
        """The payload of TCP and UDP, and the whole message of ICMP and ARP."""
        has_ports = (rows["protocol"] == TCP) | (rows["protocol"] == UDP)
        inner = np.where(has_ports, rows["payload_at"], rows["transport_at"])
        starts = np.where(rows["ip_version"] == 0, rows["network_at"], inner)
        spans = map(slice, starts.tolist(), packet_end(rows).tolist())
        return map(memoryview.tobytes, map(memoryview(self.traffic.data).__getitem__, spans))


@cache
def _first_places(count: int) -> Array:
    """Row n has ones in its first n places."""
    return np.tri(count + 1, count, -1, np.uint8)


@contextmanager
def dpkt_module(name: str) -> Iterator[Any]:
    """Loading dpkt takes 50 ms, so it waits for a packet that needs it. Its errors become ValueError."""
    from dpkt import UnpackError

    try:
        yield importlib.import_module(f"dpkt.{name}")
    except UnpackError as error:
        raise ValueError(f"not a message of {name}") from error


def senders(rows: Packets) -> Array:
    """The sender of each frame as a number: its MAC, or its address on a link without MACs."""
    numbers = mac_numbers(rows, "src_mac")
    return numbers if numbers.all() else np.where(numbers, numbers, hash_address(rows, "src_ip"))


class ProtocolReader(Protocol):
    @property
    def skipped(self) -> int:
        """Packets that were not parsed for want of budget or room."""

    def read(self, batch: FrameColumns) -> list[Fact]: ...


class MessageReader:
    """For a protocol whose packets are among the rare ones, and can each be read alone."""

    source_share: ClassVar[int] = 512
    tier_shares: ClassVar[tuple[int, ...]] = TIER_SHARES

    def __init__(self) -> None:
        self._budget = ParsingBudget(self.source_share, self.tier_shares)

    @property
    def skipped(self) -> int:
        return self._budget.skipped

    def pick(self, traffic: Traffic, rows: Packets) -> Array:
        """A mask of the rows that are of this protocol."""
        raise NotImplementedError

    def sources(self, traffic: Traffic, rows: Packets) -> Array:
        """Whose share each row is taken from."""
        return senders(rows)

    def repeats(self, batch: FrameColumns, rows: Packets) -> Array:
        """A mask of the rows that would tell nothing new."""
        return np.zeros(len(rows), bool)

    def parse(self, headers: Headers, body: bytes) -> Iterable[Fact]:
        raise NotImplementedError

    def read(self, batch: FrameColumns) -> list[Fact]:
        places, rows = batch.rare
        if not len(rows) or not (picked := self.pick(batch.traffic, rows)).any():
            return []
        rows = rows if picked.all() else rows.compress(picked)
        counts = self._budget.admit(self.sources(batch.traffic, rows), rows["time"])
        admitted = np.flatnonzero(counts)
        if not len(admitted):
            return []
        admitted = admitted[~self.repeats(batch, rows.take(admitted))]
        every_headers, facts = batch.headers(places[picked][admitted], counts[admitted]), list[Fact]()
        for headers, body in zip(every_headers, batch.bodies(rows.take(admitted)), strict=True):
            try:
                facts += self.parse(headers, body)
            except MALFORMED:
                continue
        return facts
