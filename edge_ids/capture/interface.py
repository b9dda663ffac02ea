"""One network interface, read in batches without blocking."""

from dataclasses import dataclass

from edge_ids.capture.containers import read_frames
from edge_ids.capture.libpcap import Handle
from edge_ids.decode.decoder import decode
from edge_ids.decode.traffic import Traffic


@dataclass
class Read:
    traffic: Traffic
    exhausted: bool  # the interface has nothing more for now
    error: str


class Interface:
    """Opening raises CaptureError with libpcap's cause."""

    def __init__(self, name: str, bpf: str | None, buffer_bytes: int) -> None:
        self._handle = Handle.open_interface(name, bpf, buffer_bytes)
        self._drops = 0

    def read(self) -> Read:
        copy, exhausted = self._handle.copy_frames()
        traffic = Traffic.join([decode(frames) for frames in read_frames([copy])])
        return Read(traffic, exhausted, self._handle.take_error())

    def drops(self) -> int:
        """Packets that the kernel dropped since opening, because they were not read in time."""
        self._drops += (self._handle.drops() - self._drops) % 2**32  # libpcap's counter wraps
        return self._drops

    def fileno(self) -> int:
        return self._handle.fileno()

    def close(self) -> None:
        self._handle.close()
