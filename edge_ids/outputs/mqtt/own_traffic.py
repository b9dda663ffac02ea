"""Keeps the daemon's connections to its broker away from the detector, and nothing else."""

import socket
import time
from collections import deque
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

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

    def connect(self, host: str, port: int, timeout: float) -> socket.socket:
        """As `socket.create_connection`, but both ends are known before the first packet leaves."""
        *others, last = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        for family, *_, remote in others:
            try:
                return self._connect_to(family, remote, timeout)
            except OSError:
                continue
        return self._connect_to(last[0], last[4], timeout)

    def _connect_to(self, family: int, remote: Any, timeout: float) -> socket.socket:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(remote)  # sends nothing; the kernel just picks the source address
            (local_ip, _, *scope), remote_ip = probe.getsockname(), probe.getpeername()[0]
        stream = socket.socket(family, socket.SOCK_STREAM)
        try:
            stream.bind((local_ip, 0, *scope))
            self.release()
            local_port = stream.getsockname()[1]
            self._connections.append(_Connection(_words(local_ip), local_port, _words(remote_ip), remote[1]))
            stream.settimeout(timeout)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stream.connect(remote)
        except OSError:
            stream.close()
            raise
        return stream

    def release(self) -> None:
        """The latest connection has ended."""
        if self._connections:
            latest = self._connections[-1]
            latest.forget_at = min(latest.forget_at, time.monotonic() + LINGER_SECONDS)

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
