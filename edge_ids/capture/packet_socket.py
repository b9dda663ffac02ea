"""The options of Linux's packet sockets that both the ring and the kernel's counts use."""

import socket
import struct
from contextlib import ExitStack

from edge_ids.batch.arrays import Array

SOL_PACKET, ALL_PROTOCOLS = 263, 3
_STATISTICS, _ATTACH_FILTER = 6, 26


def filtered(kind: int, protocol: int, instructions: Array) -> socket.socket:
    with ExitStack() as undo:
        opened = undo.enter_context(socket.socket(socket.AF_PACKET, kind, protocol))
        opened.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, as_program(instructions))
        undo.pop_all()
    return opened


def as_program(instructions: Array) -> bytes:
    """A struct sock_fprog, which only points to the instructions."""
    return struct.pack("HP", len(instructions), instructions.ctypes.data)


def statistics(opened: socket.socket) -> tuple[int, int]:
    """The packets that passed the filter since the last call, and how many of them found no room."""
    return struct.unpack("2I", opened.getsockopt(SOL_PACKET, _STATISTICS, 8))
