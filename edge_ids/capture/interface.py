"""One network interface, read in batches without blocking."""

from dataclasses import dataclass

from edge_ids.batch.arrays import Array
from edge_ids.capture.containers import read_frames
from edge_ids.capture.engine import BATCH_PACKETS, ETHERNET_LINK, RAW_IP_LINK, Engine
from edge_ids.decode.decoder import decode
from edge_ids.decode.packets import NO_PACKETS

_SKIPPED_RUN = 16  # frames in a row that the engine may skip before the converter gets its turn


@dataclass
class Read:
    packets: Array  # the decoded ones, of dtype PACKET
    undecoded: int
    exhausted: bool  # the interface has nothing more for now
    error: str


class Interface:
    """Opening raises CaptureError with libpcap's cause.

    A live frame cannot be read twice. So once the engine has failed on this interface's traffic, that
    batch's failures count as undecoded and the converter reads all that follows.
    """

    def __init__(self, name: str, bpf: str | None, buffer_bytes: int) -> None:
        self._engine = Engine.open_interface(name, bpf, buffer_bytes)
        self._converting = self._engine.link_type() not in (ETHERNET_LINK, RAW_IP_LINK)
        self._skipped = self._drops = 0

    def read(self) -> Read:
        return self._convert() if self._converting else self._decode()

    def _decode(self) -> Read:
        batch = self._engine.read()
        undecoded = len(batch.sure) - len(batch.packets)
        self._skipped = max(self._skipped + undecoded - len(batch.packets), 0)
        self._converting = batch.misread or self._skipped > _SKIPPED_RUN
        return Read(batch.packets, undecoded, len(batch.sure) < BATCH_PACKETS, self._engine.take_error())

    def _convert(self) -> Read:
        copy, exhausted = self._engine.copy_frames()
        packets, undecoded = NO_PACKETS, 0
        for frames in read_frames([copy]):  # one chunk gives at most one set of frames
            packets = decode(frames)[0]
            undecoded = len(frames) - len(packets)
        return Read(packets, undecoded, exhausted, self._engine.take_error())

    def drops(self) -> int:
        """Packets that the kernel dropped since opening, because they were not read in time."""
        self._drops += (self._engine.drops() - self._drops) % 2**32  # libpcap's counter wraps
        return self._drops

    def fileno(self) -> int:
        return self._engine.fileno()

    def close(self) -> None:
        self._engine.close()
