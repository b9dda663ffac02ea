"""DNS and multicast DNS (RFC 1035 and RFC 6762)."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from edge_ids.batch.addresses import Address
from edge_ids.batch.arrays import Array
from edge_ids.batch.hashing import hash_address, hash_rows, mix
from edge_ids.decode.packets import TCP, Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.facts.addresses import address_from
from edge_ids.facts.budget import WindowCounts
from edge_ids.facts.fact import Fact, Headers, text_from
from edge_ids.facts.reader import DNS, MALFORMED, MDNS, FrameColumns, MessageReader, dpkt_module

_COUNTS = [(name, ">u2") for name in ("questions", "answers", "authorities", "additions")]
_HEADER = np.dtype([("id", ">u2"), ("flags", ">u2"), *_COUNTS, ("first_label", "u1")])
_RECORD = struct.Struct("!H6xH")
_HEADER_BYTES, _LENGTH_BYTES = 12, 2  # over TCP, a message follows its length
_RESPONSE, _OPCODE = 0x8000, 0x7800
_A, _AAAA, _HTTPS = 1, 28, 65
_SHORT_LABEL, _SHORT_NAME_BYTES, _EXTENSION_BYTES = 11, 34, 11
_CUT_BYTES, _LONG_QUESTION_BYTES = 30, 130  # of a name that a short snap length cut, only a long one is told
_COMPARED_BYTES, _REPEAT_MS = 128, 60_000
_ADDRESS_BYTES = {_A: 4, _AAAA: 16}
_MAX_RECORDS, _MAX_NAME, _MAX_LABEL, _MAX_READ_BYTES = 32, 255, 63, 1500
# A name keeps its length and its labels: a byte that no host name has becomes "?".
_LEGIBLE = bytes(c if 32 < c < 127 and c != ord(".") else ord("?") for c in range(256)).lower()


class DnsQuestion(Fact, frozen=True, gc=False):
    """From the client, `headers.src_ip`. One for the address of a short name is left to its answer."""

    name: str  # in lower case, without the last dot; it ends in "???" if the capture cut it
    record_type: int


class DnsAnswer(Fact, frozen=True, gc=False):
    """To the client, `headers.dst_ip`. The same addresses for a short name are told once a minute."""

    name: str  # as it was asked for
    record_type: int
    addresses: tuple[bytes, ...]  # packed, of the name, or of the aliases that it leads to
    data_size: int  # bytes in the records that are neither addresses nor aliases on the way to them
    data_checksum: int


class HostName(Fact, frozen=True, gc=False):
    """Multicast DNS says that `address` is `name`.local. A repeater says so for other hosts."""

    name: str
    address: Address


class DnsReader(MessageReader):
    source_share = 1024  # a browser asks three questions about each of a page's many hosts

    def __init__(self) -> None:
        super().__init__()
        self._answers = WindowCounts(16)

    def pick(self, traffic: Traffic, rows: Packets) -> Array:
        is_multicast = rows["src_port"] == MDNS
        on_port: Array = (rows["src_port"] == DNS) | (rows["dst_port"] == DNS)
        if not on_port.any() and not is_multicast.any():
            return on_port
        header = traffic.peek(rows, _HEADER, _LENGTH_BYTES * (rows["protocol"] == TCP))
        is_response, is_plain = header["flags"] >= _RESPONSE, header["flags"] & _OPCODE == 0
        picked: Array = is_plain & np.where(
            on_port, header["questions"] == 1, is_multicast & is_response & (header["answers"] > 0)
        )
        # The type is followed by the class, and often by an empty extension.
        name_bytes = (
            rows["payload_size"] - (_HEADER_BYTES + 4) - _EXTENSION_BYTES * header["additions"].astype(int)
        )
        is_short = (
            (header["first_label"] <= _SHORT_LABEL) & (name_bytes <= _SHORT_NAME_BYTES) & (name_bytes > 0)
        )
        kinds = traffic.peek(rows, ">u2", _HEADER_BYTES + name_bytes * is_short)
        picked &= is_response | ~is_short | ~_asks_for_address(kinds)
        return picked

    def sources(self, traffic: Traffic, rows: Packets) -> Array:
        """An answer is taken from its client's share, as one resolver answers everybody."""
        is_answer = (rows["src_port"] == DNS) & (rows["dst_port"] != DNS)
        return np.where(is_answer, ~hash_address(rows, "dst_ip"), hash_address(rows, "src_ip"))

    def repeats(self, batch: FrameColumns, rows: Packets) -> Array:
        """Answers with a short name's addresses, if no other answer has ended in the same address since."""
        messages, sizes = batch.first_bytes(rows, _COMPARED_BYTES), rows["payload_size"].astype(np.intp)
        name_bytes = 1 + messages[:, _HEADER_BYTES:].argmin(axis=1)
        is_plain = (rows["src_port"] == DNS) & (rows["protocol"] != TCP) & (messages[:, 2] >= _RESPONSE >> 8)
        is_plain &= (messages[:, _HEADER_BYTES] <= _SHORT_LABEL) & (name_bytes <= _SHORT_NAME_BYTES)
        is_plain &= _asks_for_address(batch.traffic.peek(rows, ">u2", _HEADER_BYTES + name_bytes))
        is_repeat = np.zeros(len(rows), bool)
        if len(plain := np.flatnonzero(is_plain & (sizes <= _COMPARED_BYTES))):
            messages[:, :2] = 0  # each has a number of its own
            ends = batch.traffic.peek(rows, "u4", sizes - 4 - _EXTENSION_BYTES * (messages[:, 11] > 0))
            slots = mix(ends.take(plain).astype(np.uint64), np.ones(1, np.uint64)) >> 32 << 32
            keys = slots | hash_rows(messages.take(plain, axis=0).view(np.uint32)) >> 32
            is_repeat[plain] = self._answers.add(keys, rows["time"].take(plain) // _REPEAT_MS)[0] > 0
        return is_repeat

    def parse(self, headers: Headers, body: bytes) -> Iterable[Fact]:
        start = _LENGTH_BYTES * (headers.protocol == TCP)
        # Without its number, a message that is repeated is found in the caches.
        message = b"\0\0" + body[start + 2 : start + _MAX_READ_BYTES]
        if headers.src_port != DNS and headers.dst_port != DNS:
            return [HostName(headers, *host) for host in _hosts(message)]
        if message[2] & 0x80:
            return (DnsAnswer(headers, *_answer(message)),)
        if headers.payload_size >= max(len(body) + _CUT_BYTES, _LONG_QUESTION_BYTES):
            start_of_name = message[_HEADER_BYTES + 1 :].translate(_LEGIBLE).decode()
            return (DnsQuestion(headers, f"{start_of_name}.{_CUT_BYTES * '?'}", _A),)
        return (DnsQuestion(headers, *_question(message)[:2]),)


def _asks_for_address(kinds: Array) -> Array:
    return np.asarray((kinds == _A) | (kinds == _AAAA) | (kinds == _HTTPS))


def _question(message: bytes) -> tuple[str, int, int]:
    """The name, the type and where they end. dpkt refuses the names that are not UTF-8, as tunnels' are.

    A name that the capture cut short raises IndexError.
    """
    labels, at = [], _HEADER_BYTES
    while length := message[at]:
        labels.append(message[at + 1 : at + 1 + length].translate(_LEGIBLE))
        at += 1 + length
        if length > _MAX_LABEL or at > _HEADER_BYTES + _MAX_NAME:
            raise ValueError("not a name")
    return b".".join(labels).decode(), int.from_bytes(message[at + 1 : at + 3]), at + 5


def _after_name(message: bytes, at: int) -> int:
    while 0 < message[at] <= _MAX_LABEL:
        at += 1 + message[at]
    return at + (2 if message[at] else 1)


def _records(message: bytes, at: int, count: int) -> Iterator[tuple[int, int, bytes]]:
    """Where each record starts, its type and its data, as far as they were captured.

    dpkt's own loop gives up a whole message for one record of a newer type, such as HTTPS or RRSIG.
    """
    try:
        for _ in range(min(count, _MAX_RECORDS)):
            fixed = _after_name(message, at)
            kind, length = _RECORD.unpack_from(message, fixed)
            yield at, kind, message[fixed + 10 : fixed + 10 + length]
            at = fixed + 10 + length
    except MALFORMED:
        return


@lru_cache(256)
def _answer(message: bytes) -> tuple[str, int, tuple[bytes, ...], int, int]:
    name, asked_type, end = _question(message)
    addresses, size, checksum = [], 0, 0
    for _, kind, value in _records(message, end, message[6] << 8 | message[7]):
        if _ADDRESS_BYTES.get(kind) == len(value):
            addresses.append(value)
        elif kind == asked_type:  # a sum, as servers shuffle the records
            size, checksum = size + len(value), checksum + zlib.crc32(value)
    return name, asked_type, tuple(addresses), size, checksum


@lru_cache(256)
def _hosts(message: bytes) -> tuple[tuple[str, Address], ...]:
    questions, *counts = struct.unpack_from("!4x4H", message)
    at, hosts = _HEADER_BYTES, []
    for _ in range(questions):
        at = _after_name(message, at) + 4
    for start, kind, value in _records(message, at, sum(counts)):
        if _ADDRESS_BYTES.get(kind) == len(value):
            with dpkt_module("dns") as dns:
                name, _, suffix = dns.unpack_name(message, start)[0].rpartition(".")
            if name and suffix.lower() == "local":
                hosts.append((text_from(name.encode()), address_from(value)))
    return tuple(hosts)
