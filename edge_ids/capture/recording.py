"""One capture file or pipe."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import changes
from edge_ids.capture.chunks import read_chunks
from edge_ids.capture.containers import DamageError, is_capture, read_frames
from edge_ids.capture.timeline import middle_stamp
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import BATCH_FRAMES, Frames
from edge_ids.decode.traffic import Traffic
from edge_ids.errors import EdgeIdsError

STANDARD_INPUT = Path("-")
_CHUNK_BYTES, _PEEK_BYTES = 4 << 20, 1 << 15


class NotCaptureError(EdgeIdsError):
    pass


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = "Standard input" if path == STANDARD_INPUT else str(path)
        self.is_file = path != STANDARD_INPUT and not (path.is_fifo() or path.is_char_device())
        self.frames_read = self.decoded = 0
        self.link_types: set[int] = set()
        self.damage = ""

    def first_stamp(self) -> int:
        """When a file starts, going by the median of its first frames. Zero if it has none."""
        try:
            with closing(self._frames(_PEEK_BYTES)) as stream:
                return next((middle_stamp(frames.time) for frames in stream), 0)
        except DamageError:  # reported when the file's turn comes
            return 0

    def __iter__(self) -> Iterator[Traffic]:
        try:
            for frames in self._frames(_CHUNK_BYTES):
                for start in range(0, len(frames), BATCH_FRAMES):
                    traffic = decode(frames[start : start + BATCH_FRAMES])
                    self.frames_read += len(traffic)
                    self.decoded += int(np.count_nonzero(traffic.frames["uncounted"] == 0))
                    yield traffic
        except DamageError as error:
            self.damage = f"{self.name} {error}; only its first {self.frames_read:,} packets were read."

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
