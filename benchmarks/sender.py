"""Sends a generated capture at a set rate, in bursts, which reaches higher rates than tcpreplay."""

import ctypes
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from edge_ids.capture.containers import read_frames

_BURST = 64
_THREADS = 2  # one sends less than the daemon can take
_SOL_PACKET, _QDISC_BYPASS = 263, 20
_libc = ctypes.CDLL(None, use_errno=True)


class Sender:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._chunks = list(read_frames(file))  # owns the bytes
        parts = [
            np.stack([np.frombuffer(chunk.data, np.uint8).ctypes.data + chunk.start, chunk.captured], axis=1)
            for chunk in self._chunks
        ]
        self._vectors = np.concatenate(parts)  # struct iovec
        self._messages = np.zeros((len(self._vectors), 8), np.int64)  # struct mmsghdr, on 64 bits
        self._messages[:, 2] = self._vectors.ctypes.data + self._vectors.strides[0] * np.arange(
            len(self._vectors)
        )
        self._messages[:, 3] = 1

    def send(self, wire: socket.socket, rate: int, seconds: float) -> float:
        """Loop the capture into a bound packet socket. Returns the packets a second that were reached."""
        wire.setsockopt(_SOL_PACKET, _QDISC_BYPASS, 1)
        with ThreadPoolExecutor(_THREADS) as pool:
            starts = (len(self._messages) * thread // _THREADS for thread in range(_THREADS))
            return sum(pool.map(lambda start: self._loop(wire, start, rate / _THREADS, seconds), starts))

    def _loop(self, wire: socket.socket, start: int, rate: float, seconds: float) -> float:
        address, size = self._messages.ctypes.data, self._messages.strides[0]
        sent, began = 0, time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            if sent > rate * elapsed:
                time.sleep(sent / rate - elapsed)
            first = (start + sent) % len(self._messages)
            burst = min(_BURST, len(self._messages) - first)
            count = _libc.sendmmsg(wire.fileno(), ctypes.c_void_p(address + size * first), burst, 0)
            if count < 0:
                raise OSError(ctypes.get_errno(), "The sender's link refused a packet")
            sent += count
        return sent / elapsed
