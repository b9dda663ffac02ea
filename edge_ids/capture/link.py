"""One watched interface, which may be missing, down or replaced by another of its name at any time."""

import fcntl
import socket
import struct
from typing import Literal

from edge_ids.capture.frame_counts import FrameCounts
from edge_ids.capture.libpcap import CaptureError, FilterError
from edge_ids.capture.ring import Ring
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
        self.counts = FrameCounts()
        self._ring: Ring | None = None
        self._index = 0
        self._earlier_drops = 0
        self.refresh()
        if self.failure:
            raise EdgeIdsError(self.failure)

    @property
    def is_open(self) -> bool:
        return self._ring is not None

    @property
    def packets(self) -> int:
        return self.counts.counters()["packets_read"]

    @property
    def is_behind(self) -> bool:
        return self._ring is not None and self._ring.is_behind

    def fullness(self) -> float:
        return self._ring.fullness() if self._ring else 0

    @property
    def is_busy(self) -> bool:
        """Whether `fullness` has seen a burst that waits, or a stream is being counted."""
        return self._ring is not None and (self._ring.has_burst or self.is_counting)

    @property
    def is_counting(self) -> bool:
        """Whether the kernel counts some frames without copying them."""
        return self._ring is not None and self._ring.counts.is_counting

    def is_in_doubt(self) -> bool:
        """A quick look at whether `refresh` may have work."""
        return self.state != "up" or self._ring is None or self._ring.has_failed()

    def drops(self) -> int:
        return self._earlier_drops + (self._ring.drops() if self._ring else 0)

    def refresh(self) -> None:
        """Follow the interface: let go of one that went, and open one that came."""
        state, index = interface_state(self.name)
        usable = state in ("up", "without carrier")
        is_gone = not usable or index != self._index
        if is_gone and (self.fullness() or self.is_counting):
            return  # what the kernel holds is read first
        if is_gone or (self._ring and self._ring.has_failed()):
            self.close()
        self.state, self.failure = state, ""
        if usable and not self._ring:
            try:
                self._ring, self._index = Ring(self.name, self.bpf, self._buffer_bytes), index
            except CaptureError as error:
                if interface_state(self.name) == (state, index):  # else it changed meanwhile
                    self.state, self.failure = "failing", self._explain(error)

    def read(self, enough: int, folding: bool = False) -> Traffic:
        """What the kernel has ready, with its own time stamps, but not much more than `enough` frames."""
        traffic = self._ring.read(enough, folding) if self._ring else NO_TRAFFIC
        if len(traffic):
            self.counts.add(traffic)
        return traffic

    def read_counts(self, since: int, until: int, folding: bool) -> Traffic:
        """What the kernel only counted, dated within a span. Without `folding`, it stops doing so."""
        traffic = self._ring.counts.read(since, until, folding) if self._ring else NO_TRAFFIC
        self.counts.add(traffic)
        return traffic

    def close(self) -> None:
        if self._ring:
            self._earlier_drops += self._ring.drops()
            self._ring.close()
        self._ring = None

    def _explain(self, error: CaptureError) -> str:
        cause = str(error).rstrip(".")
        if isinstance(error, FilterError):
            return f"The filter '{self.bpf}' is not valid on {self.name} ({cause}); write it as for tcpdump."
        if "permi" in cause.lower():
            return f"No permission to capture on {self.name}; run as root, or grant CAP_NET_RAW."
        return f"Cannot capture on {self.name}: {cause}; check the interface."
