"""Keeps the daemon's connections to its broker away from the detector, and nothing else."""

import socket
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import TCP
from edge_ids.decode.traffic import Traffic

# Last packets may still be in the capture buffer, or be sent again by the kernel, after a socket closes.
LINGER_SECONDS = 120


@dataclass
class _Connection:
    local_ip: Array
    local_port: int
    remote_ip: Array
    remote_port: int
    forget_at: float = float("inf")


def _words(address: str) -> Array:
    return np.frombuffer(ip_address(address).packed.ljust(16, b"\0"), np.uint64)


class OwnTraffic:
    """One thread connects, one connection at a time; another filters."""

    def __init__(self) -> None:
        self._connections: deque[_Connection] = deque(maxlen=256)

    def reserve(self, host: str, port: int) -> int:
        """A free port to connect from, so that both ends are known before the first packet leaves."""
        self.release()
        with socket.socket() as holder:
            holder.bind(("", 0))
            local_port: int = holder.getsockname()[1]
        for family, *_, remote in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect(remote)  # sends nothing; the kernel just picks the source address
                self._remember(probe, local_port)
        return local_port

    def confirm(self, stream: socket.socket) -> None:
        """A name can resolve to another address the second time, so the real one replaces the guesses."""
        self.release()
        with suppress(OSError):  # the broker has hung up already
            self._remember(stream, stream.getsockname()[1])

    def release(self) -> None:
        """The latest connection has ended."""
        for each in self._connections.copy():
            each.forget_at = min(each.forget_at, time.monotonic() + LINGER_SECONDS)

    def _remember(self, connected: socket.socket, local_port: int) -> None:
        local, remote = connected.getsockname(), connected.getpeername()
        self._connections.append(_Connection(_words(local[0]), local_port, _words(remote[0]), remote[1]))

    def without(self, traffic: Traffic) -> Traffic:
        packets, now = traffic.frames, time.monotonic()
        connections = [each for each in self._connections.copy() if each.forget_at > now]
        if not connections:
            return traffic
        own = np.zeros(len(packets), np.bool_)
        is_local_port = np.zeros(1 << 16, np.bool_)
        is_local_port[[each.local_port for each in connections]] = True
        for local, remote in (("src", "dst"), ("dst", "src")):
            rows = np.flatnonzero(is_local_port[packets[f"{local}_port"]] & (packets["protocol"] == TCP))
            near = packets.take(rows)
            for each in connections if len(rows) else ():
                own[rows] |= (
                    (near[f"{local}_port"] == each.local_port)
                    & (near[f"{remote}_port"] == each.remote_port)
                    & (near[f"{local}_ip"] == each.local_ip).all(axis=1)
                    & (near[f"{remote}_ip"] == each.remote_ip).all(axis=1)
                )
        return traffic.take(~own) if own.any() else traffic
