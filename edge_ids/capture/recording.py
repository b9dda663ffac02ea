"""One capture file or pipe, read by the engine where it can be and by the converter elsewhere."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array, changes, join_records
from edge_ids.capture.chunks import read_chunks
from edge_ids.capture.containers import DamageError, is_capture, read_frames
from edge_ids.capture.engine import BATCH_PACKETS, ETHERNET_LINK, CaptureError, Engine
from edge_ids.capture.timeline import middle_stamp
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import Frames
from edge_ids.decode.packets import NO_PACKETS
from edge_ids.errors import EdgeIdsError

STANDARD_INPUT = Path("-")
_CHUNK_BYTES, _PEEK_BYTES = 1 << 20, 1 << 15


class NotCaptureError(EdgeIdsError):
    pass


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = "Standard input" if path == STANDARD_INPUT else str(path)
        self.is_file = path != STANDARD_INPUT and not (path.is_fifo() or path.is_char_device())
        self.frames_read = self.decoded = 0
        self.link_types: set[int] = set()  # of the frames that the converter has passed
        self.damage = ""

    def first_stamp(self) -> int:
        """When a file starts, going by the median of its first frames. Zero if it has none."""
        try:
            with closing(self._frames(_PEEK_BYTES)) as stream:
                return next((middle_stamp(frames.time) for frames in stream), 0)
        except DamageError:  # reported when the file's turn comes
            return 0

    def __iter__(self) -> Iterator[Array]:
        """The decoded packets of each BATCH_PACKETS frames, whatever the container."""
        with closing(self._frames(_CHUNK_BYTES)) as stream:
            converter = _Converter(stream)
            if not (self.is_file and (yield from self._read_with_engine(converter))):
                yield from self._convert_rest(converter)
        if converter.damage:
            self.damage = (
                f"{self.name} {converter.damage}; only its first {self.frames_read:,} packets were read."
            )

    def _read_with_engine(self, converter: "_Converter") -> Generator[Array, None, bool]:
        """Whether that read everything. The converter knows more formats, and can place damage."""
        try:
            engine = Engine.open_file(self.path)
        except CaptureError:
            return False
        with closing(engine):
            while engine.link_type() == ETHERNET_LINK:
                batch = engine.read()
                if engine.take_error():
                    break
                packets = batch.packets
                if not batch.sure.all():
                    rescued, numbers, _ = converter.convert(self.frames_read + np.flatnonzero(~batch.sure))
                    if len(rescued):
                        order = np.append(self.frames_read + np.flatnonzero(batch.sure), numbers).argsort()
                        packets = join_records([packets, rescued]).take(order)
                yield self._counted(packets, len(batch.sure))
                if len(batch.sure) < BATCH_PACKETS:
                    return True
        return False

    def _convert_rest(self, converter: "_Converter") -> Iterator[Array]:
        found = BATCH_PACKETS
        while found == BATCH_PACKETS:
            packets, _, found = converter.convert(self.frames_read + np.arange(BATCH_PACKETS))
            yield self._counted(packets, found)

    def _counted(self, packets: Array, frames: int) -> Array:
        self.frames_read += frames
        self.decoded += len(packets)
        return packets

    def _frames(self, chunk_bytes: int) -> Generator[Frames, None, None]:
        with (
            nullcontext(sys.stdin.buffer if sys.stdin else BytesIO())
            if self.path == STANDARD_INPUT
            else self.path.open("rb") as file
        ):
            chunks = read_chunks(file, chunk_bytes)
            first = next(chunks, b"")
            if not is_capture(first):
                raise NotCaptureError(
                    f"{self.name} is {'not a pcap or pcapng capture' if first else 'empty'}; "
                    "give a capture, plain or gzipped, as tcpdump or Wireshark saves it."
                )
            for frames in read_frames(chain([first], chunks)):
                self.link_types.update(frames.link_type[changes(frames.link_type)].tolist())
                yield frames


class _Converter:
    """Decodes frames by their number in the file. It reads no further than it is asked to."""

    def __init__(self, stream: Iterator[Frames]) -> None:
        self._stream = stream
        self._frames: Frames | None = None
        self._first = self._end = 0  # the numbers of those frames
        self.damage = ""

    def convert(self, numbers: Array) -> tuple[Array, Array, int]:
        """For rising numbers: the packets that decode, their numbers, and how many of the frames exist."""
        packets, decoded, found = [NO_PACKETS], [numbers[:0]], 0
        while found < len(numbers) and (frames := self._advance(numbers[found])) is not None:
            wanted = numbers[found : numbers.searchsorted(self._end)]
            part, valid = decode(frames[wanted - self._first])
            packets.append(part)
            decoded.append(wanted[valid])
            found += len(wanted)
        return join_records(packets), np.concatenate(decoded), found

    def _advance(self, number: int) -> Frames | None:
        try:
            while self._end <= number:
                self._frames = next(self._stream)
                self._first, self._end = self._end, self._end + len(self._frames)
        except StopIteration:
            return None
        except DamageError as error:
            self.damage = str(error)
            return None
        return self._frames
