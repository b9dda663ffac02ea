"""One watched interface, which may be missing, down or replaced by another of its name at any time."""

import fcntl
import socket
import struct
from typing import Literal

import numpy as np

from edge_ids.capture.interface import Interface
from edge_ids.capture.libpcap import CaptureError
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.errors import EdgeIdsError

State = Literal["up", "without carrier", "down", "missing", "failing"]

_GET_FLAGS, _UP, _RUNNING = 0x8913, 0x1, 0x40  # SIOCGIFFLAGS, IFF_UP, IFF_RUNNING


def interface_state(name: str) -> tuple[State, int]:
    """The state, and the index that tells an interface from an earlier one of its name."""
    if name == "any":
        return "up", 0
    try:
        index = socket.if_nametoindex(name)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            answer = fcntl.ioctl(probe, _GET_FLAGS, struct.pack("16s24x", name.encode()))
    except OSError:
        return "missing", 0
    (flags,) = struct.unpack_from("H", answer, 16)
    return ("down" if not flags & _UP else "up" if flags & _RUNNING else "without carrier"), index


def unknown_interface(name: str) -> EdgeIdsError:
    known = ", ".join(each for _, each in socket.if_nameindex())
    return EdgeIdsError(f"There is no interface '{name}'; use one of {known} or any.")


class Link:
    def __init__(self, name: str, bpf: str | None, buffer_megabytes: int) -> None:
        """Raises EdgeIdsError if the interface is there but cannot be captured."""
        self.name, self.bpf = name, bpf
        self._buffer_bytes = buffer_megabytes << 20
        self.state: State = "missing"
        self.failure = ""
        self.packets = self.undecoded = 0
        self.backlogged = False  # the last read left packets in the kernel's buffer
        self._interface: Interface | None = None
        self._index = 0
        self._earlier_drops = 0
        self.refresh()
        if self.failure:
            raise EdgeIdsError(self.failure)

    @property
    def is_open(self) -> bool:
        return self._interface is not None

    def fileno(self) -> int:
        return self._interface.fileno() if self._interface else -1

    def drops(self) -> int:
        return self._earlier_drops + (self._interface.drops() if self._interface else 0)

    def refresh(self) -> None:
        """Follow the interface: let go of one that went, and open one that came."""
        state, index = interface_state(self.name)
        usable = state in ("up", "without carrier")
        if not usable or index != self._index:
            if self.backlogged:
                return  # what the buffer holds is read first
            self.close()
        self.state, self.failure = state, ""
        if usable and not self._interface:
            try:
                self._interface, self._index = Interface(self.name, self.bpf, self._buffer_bytes), index
            except CaptureError as error:
                if interface_state(self.name) == (state, index):  # else it changed meanwhile
                    self.state, self.failure = "failing", self._explain(str(error).rstrip("."))

    def read(self) -> Traffic:
        """What the kernel has ready, with its own time stamps."""
        if not self._interface:
            return NO_TRAFFIC
        read = self._interface.read()
        self.packets += len(read.traffic)
        self.undecoded += int(np.count_nonzero(read.traffic.frames["uncounted"]))
        self.backlogged = not read.exhausted
        if read.error:
            self.close()  # the next refresh finds out why, and opens it again
        return read.traffic

    def close(self) -> None:
        if self._interface:
            self._earlier_drops += self._interface.drops()
            self._interface.close()
        self._interface, self.backlogged = None, False

    def _explain(self, cause: str) -> str:
        if "permission" in cause.lower():
            return f"No permission to capture on {self.name}; run as root, or grant CAP_NET_RAW."
        if "BPF" in cause:
            return f"The filter '{self.bpf}' is not valid on {self.name}; write it as for tcpdump."
        return f"Cannot capture on {self.name}: {cause}; check the interface."
