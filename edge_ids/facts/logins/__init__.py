"""Logins and how they went.

A connection is followed from a segment that opens a login, or from its handshake on a login port, until its
dialogue has a verdict. No password leaves this package: a fact has only a keyed digest.
"""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

from edge_ids.batch.arrays import Array, among, one_of
from edge_ids.batch.hashing import hash_host, mix
from edge_ids.decode.packets import ACK, FIN, RST, SYN, Packets
from edge_ids.decode.traffic import packet_end
from edge_ids.facts.budget import ParsingBudget
from edge_ids.facts.fact import Fact
from edge_ids.facts.logins.dialogue import Dialogue
from edge_ids.facts.logins.openings import BY_PORT, OPENINGS, find_openings
from edge_ids.facts.logins.shapes import BlankMySql
from edge_ids.facts.reader import MALFORMED, FrameColumns

MAX_CONNECTIONS = 4096
READ_BYTES = 1500  # of a segment
_MAX_SEGMENTS, _IDLE_MS = 400, 130_000  # of a connection; sshd waits 120 s for a login
_PAIR_SHARE = 512
_NO_OPENING, _HANDSHAKE = -1, -2
_Told = tuple[
    int, bool, type[Fact], tuple[Any, ...]
]  # a row, whether it is the client's, and a fact's fields


class Login(Fact, frozen=True, gc=False):
    """One try. The headers go from the client to the server, at the time of the verdict."""

    application: str
    accepted: bool | None  # None if no verdict was seen, as with a web form
    user: int  # a digest, or HIDDEN
    credential: int  # a digest of user and password, or HIDDEN if the password is encrypted or hashed


class ServiceProbe(Fact, frozen=True, gc=False):
    name: str  # of one of Nmap's probes or, if it `is_signed`, of the scanner in a request's user agent
    is_signed: bool


@dataclass(slots=True)
class _Connection:
    dialogue: Dialogue
    ports: int  # the two, XORed
    client_is_higher: bool  # of the two ends' hashes
    heard_at: int = 0
    segments: int = 0
    is_answered: bool = False
    latest: deque[tuple[bool, int, int]] = field(default_factory=lambda: deque(maxlen=8))


class LoginReader:
    def __init__(self) -> None:
        self._budget = ParsingBudget(_PAIR_SHARE)
        self._connections: OrderedDict[int, _Connection] = OrderedDict()  # the longest silent first
        self._ports = np.zeros(1 << 16, np.int16)  # how many of them have these ports, XORed
        self._evicted = 0

    @property
    def skipped(self) -> int:
        return self._budget.skipped + self._evicted

    def read(self, batch: FrameColumns) -> list[Fact]:
        frames = batch.traffic.frames
        self._forget_silent(int(frames["time"][0]))
        openings = self._openings(batch)
        if not self._connections and openings is None:
            return []
        openings = np.full(len(frames), _NO_OPENING) if openings is None else openings
        ports, opens = batch.src_port ^ batch.dst_port, openings != _NO_OPENING
        is_followed = self._ports > 0
        is_followed[ports[opens]] = True
        places = np.flatnonzero(is_followed.take(ports))
        places = places[
            (frames["payload_size"][places] > 0) | (frames["tcp_flags"][places] & (SYN | FIN | RST) > 0)
        ]
        rows = frames.take(places)
        source, target = (mix(hash_host(rows, f"{end}_ip"), rows[f"{end}_port"]) for end in ("src", "dst"))
        keys = source + target
        followed = np.fromiter(self._connections, np.uint64, len(self._connections))
        chosen = among(keys, np.sort(np.concatenate([followed, keys[opens[places]]])))
        places = places[chosen]
        told = self._follow(
            batch, rows.compress(chosen), keys[chosen], (source > target)[chosen], openings[places]
        )
        if not told:
            return []
        every_headers = batch.headers(places[[each[0] for each in told]])
        return [
            kind(headers if by_client else headers.reversed(), *fields)
            for headers, (_, by_client, kind, fields) in zip(every_headers, told, strict=True)
        ]

    def _openings(self, batch: FrameColumns) -> Array | None:
        """For each frame, the opening that it is and that the budget allows; None if there is none."""
        frames = batch.traffic.frames
        handshakes = np.flatnonzero(one_of(batch.src_port, BY_PORT))
        handshakes = handshakes[frames["tcp_flags"][handshakes] & (SYN | ACK) == SYN | ACK]
        places, kinds = find_openings(batch)
        if not len(places) and not len(handshakes):
            return None
        openings = np.full(len(frames), _NO_OPENING)
        openings[places], openings[handshakes] = kinds, _HANDSHAKE
        places = np.flatnonzero(openings != _NO_OPENING)
        rows = frames.take(places)
        counts = self._budget.admit(hash_host(rows, "src_ip") + hash_host(rows, "dst_ip"), rows["time"])
        openings[places[counts == 0]] = _NO_OPENING
        return openings

    def _follow(
        self, batch: FrameColumns, rows: Packets, keys: Array, sides: Array, openings: Array
    ) -> list[_Told]:
        """Hand each segment to its connection's dialogue."""
        told, data = list[_Told](), batch.traffic.data
        ends = np.minimum(packet_end(rows), rows["payload_at"] + READ_BYTES)
        names = ("time", "src_port", "dst_port", "tcp_flags", "tcp_seq", "payload_size", "payload_at")
        columns = (
            values.tolist() for values in (keys, sides, openings, *(rows[name] for name in names), ends)
        )
        for row, values in enumerate(zip(*columns, strict=True)):
            key, side, opening, time, src_port, dst_port, flags, sequence, size, start, end = values
            connection = self._connections.get(key)
            if connection and time - connection.heard_at > _IDLE_MS:
                self._drop(key)
                connection = None
            if opening != _NO_OPENING and (not connection or isinstance(connection.dialogue, BlankMySql)):
                connection = self._open(key, side, opening, src_port, dst_port)
            if not connection:
                continue
            by_client, connection.heard_at = side == connection.client_is_higher, time
            self._connections.move_to_end(key)
            if size and not (sequence and (side, sequence, size) in connection.latest):  # not sent again
                connection.latest.append((side, sequence, size))
                _hear(connection, by_client, bytes(data[start:end]), size, time)
            dialogue = connection.dialogue
            connection.is_answered |= not by_client
            if flags & FIN and by_client:
                dialogue.leave()
            # The client's FIN ends it only on a feed that has none of the server's packets.
            is_closed = flags & RST or (flags & FIN and not (by_client and connection.is_answered))
            if is_closed and not dialogue.is_over:
                dialogue.close()
            if dialogue.attempts or dialogue.probes:
                told += [(row, by_client, Login, attempt) for attempt in dialogue.attempts]
                told += [(row, by_client, ServiceProbe, probe) for probe in dialogue.probes]
                dialogue.attempts, dialogue.probes = [], []
            if is_closed or dialogue.is_over:
                self._drop(key)
        return told

    def _open(self, key: int, side: bool, opening: int, src_port: int, dst_port: int) -> _Connection:
        if opening == _HANDSHAKE:
            dialogue, by_client = BY_PORT[src_port](), False
        else:
            kind, sender, _ = OPENINGS[opening]
            dialogue, by_client = kind(), src_port > dst_port if sender is None else sender
        if key in self._connections:
            self._drop(key)
        elif len(self._connections) >= MAX_CONNECTIONS:
            self._drop(next(iter(self._connections)))
            self._evicted += 1
        connection = self._connections[key] = _Connection(dialogue, src_port ^ dst_port, side == by_client)
        self._ports[connection.ports] += 1
        return connection

    def _drop(self, key: int) -> None:
        self._ports[self._connections.pop(key).ports] -= 1

    def _forget_silent(self, now: int) -> None:
        silent = takewhile(lambda item: now - item[1].heard_at > _IDLE_MS, self._connections.items())
        for key, _ in list(silent):
            self._drop(key)


def _hear(connection: _Connection, by_client: bool, payload: bytes, size: int, time: int) -> None:
    dialogue = connection.dialogue
    try:
        (dialogue.client if by_client else dialogue.server)(payload, size, time)
    except MALFORMED:
        dialogue.is_over = True
    connection.segments += 1
    dialogue.is_over |= connection.segments >= _MAX_SEGMENTS
    connection.client_is_higher ^= dialogue.sides_mistaken
    dialogue.sides_mistaken = False
