"""Lets the kernel count the frames of the heaviest streams, so that it need not copy them.

This is folding, done before the ring. The ring's socket shares its packets with a few more (PACKET_FANOUT in
packet(7)), and a program deals out each packet: to the ring, unless it has one of the chosen likenesses. The
socket of a likeness is never read, so all that it does is count, which it does exactly.
"""

import socket
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.capture import packet_socket
from edge_ids.capture.dealing import dealing_program
from edge_ids.capture.folding import Likeness, heaviest
from edge_ids.decode.packets import NO_PACKETS, POSITIONS, Packets
from edge_ids.decode.traffic import Traffic

MAX_LIKENESSES = 24
_LEAST_FRAMES = 256  # of one likeness in a batch, to be taken on
_LEAST_RATE, _JUDGED_MS = 100, 900  # frames a second, to be kept
_CHOICE_SECONDS = 0.9  # a new program stalls the caller for some milliseconds
_MOST_FOLDED = 256  # frames in one row
_FANOUT, _FANOUT_DATA, _BY_PROGRAM, _NEW_GROUP = 18, 22, 6, 0x2000


@dataclass(eq=False)
class _Counter:
    socket: socket.socket
    likeness: Likeness | None = None
    example: Packets = NO_PACKETS
    frames: int = 0  # these two since it was last judged
    watched_ms: int = 0

    def is_spent(self, frames: int, ms: int) -> bool:
        self.frames, self.watched_ms = self.frames + frames, self.watched_ms + ms
        if self.watched_ms < _JUDGED_MS:
            return False
        is_slow = self.frames < _LEAST_RATE * self.watched_ms / 1000
        self.frames = self.watched_ms = 0
        return is_slow


class KernelCounts:
    """Where the kernel refuses any of it, all frames simply go on reaching the ring."""

    def __init__(self, ring: socket.socket, instructions: Array) -> None:
        """`ring` is bound, and has the filter `instructions`."""
        self._ring, self._instructions = ring, instructions
        self._counters: list[_Counter] = []  # in the order of joining, by which the program names them
        self._owed: list[tuple[Packets, int]] = []  # of likenesses that were given up
        self._group: int | None = None
        self._chosen_at, self._serial = float("-inf"), 0
        with suppress(OSError):  # now, as the socket is deaf for an instant
            ring.setsockopt(packet_socket.SOL_PACKET, _FANOUT, (_BY_PROGRAM | _NEW_GROUP) << 16)
            self._group = ring.getsockopt(packet_socket.SOL_PACKET, _FANOUT) & 0xFFFF

    @property
    def is_counting(self) -> bool:
        return bool(self._owed) or any(each.likeness for each in self._counters)

    def choose(self, traffic: Traffic) -> None:
        """Take on the likenesses that are heavy among folded frames."""
        if self._group is None or time.monotonic() - self._chosen_at < _CHOICE_SECONDS:
            return
        taken = [each.likeness for each in self._counters if each.likeness]
        if len(taken) < MAX_LIKENESSES and (heavy := heaviest(traffic, _LEAST_FRAMES, MAX_LIKENESSES)):
            self._chosen_at = time.monotonic()
            if fresh := [each for each in heavy if each[0] not in taken]:
                with suppress(OSError):
                    self._take_on(fresh[: MAX_LIKENESSES - len(taken)], self._group)

    def read(self, since: int, until: int, may_go_on: bool) -> Traffic:
        """Rows without bytes for the frames counted since the last call, spread evenly over a span."""
        busy = [each for each in self._counters if each.likeness]
        counts = [packet_socket.statistics(each.socket)[0] for each in busy]
        found, self._owed = [*self._owed, *zip((each.example for each in busy), counts, strict=True)], []
        judged = zip(busy, counts, strict=True)
        if spent := [each for each, count in judged if each.is_spent(count, until - since) or not may_go_on]:
            self._give_up(spent)
        return Traffic.merge([self._rows(*each, since, until) for each in found if each[1]])

    def close(self) -> None:
        for counter in self._counters:
            counter.socket.close()

    def _take_on(self, fresh: list[tuple[Likeness, Packets]], group: int) -> None:
        while len(free := [each for each in self._counters if not each.likeness]) < len(fresh):
            self._counters.append(_Counter(self._joined_socket(group)))
        self._deal({counter: likeness for counter, (likeness, _) in zip(free, fresh, strict=False)})
        for counter, (_, example) in zip(free, fresh, strict=False):
            counter.example, counter.frames, counter.watched_ms = example, _LEAST_FRAMES, 0
            example.update(dict.fromkeys(POSITIONS, 0))

    def _give_up(self, spent: list[_Counter]) -> None:
        with suppress(OSError):
            self._deal(dict.fromkeys(spent))
            self._owed += [(each.example, packet_socket.statistics(each.socket)[0]) for each in spent]

    def _deal(self, changes: dict[_Counter, Likeness | None]) -> None:
        """When this returns, no CPU runs the old program any more. If it raises, nothing has changed."""
        likenesses = [changes.get(each, each.likeness) for each in self._counters]
        program = dealing_program({number: each for number, each in enumerate(likenesses, 1) if each})
        self._ring.setsockopt(packet_socket.SOL_PACKET, _FANOUT_DATA, packet_socket.as_program(program))
        for counter, likeness in changes.items():
            counter.likeness = likeness

    def _joined_socket(self, group: int) -> socket.socket:
        with ExitStack() as undo:
            counter = undo.enter_context(packet_socket.filtered(self._ring.type, 0, self._instructions))
            counter.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 0)  # full after a packet or two
            counter.bind((self._ring.getsockname()[0], packet_socket.ALL_PROTOCOLS))
            counter.setsockopt(packet_socket.SOL_PACKET, _FANOUT, _BY_PROGRAM << 16 | group)
            packet_socket.statistics(counter)  # until it joined, it was given everything
            undo.pop_all()
        return counter

    def _rows(self, example: Packets, count: int, since: int, until: int) -> Traffic:
        size = -(-count // _MOST_FOLDED)
        places = np.arange(size + 1)
        rows = example.take(np.zeros(size, np.intp))
        rows["repeats"] = np.diff(places * count // size) - 1
        rows["time"] = since + places[1:] * (until - since) // size
        rows["ip_id"] = self._serial + places[1:]  # or they would be taken for copies of one packet
        self._serial += size
        return Traffic(rows)
