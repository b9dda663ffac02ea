"""One capture file or pipe."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from io import BufferedIOBase, BytesIO
from itertools import chain
from pathlib import Path
from typing import cast

from edge_ids.capture.containers import DamageError, UnknownFormatError, read_frames
from edge_ids.capture.frame_counts import FrameCounts
from edge_ids.capture.inflating import Inflating
from edge_ids.capture.timeline import middle_stamp
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import Frames, in_batches
from edge_ids.decode.traffic import Traffic
from edge_ids.errors import EdgeIdsError

STANDARD_INPUT = Path("-")
_PEEK_BYTES, _PIPE_BYTES = 1 << 15, 1 << 20


class NotCaptureError(EdgeIdsError):
    pass


class Recording:
    """Making one reads its start, and raises NotCaptureError or OSError. A file is then closed again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = "Standard input" if path == STANDARD_INPUT else str(path)
        self.counts = FrameCounts()
        self._damage = ""
        self._pipe: Iterator[Frames] | None = None
        if path == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
            stream = self._frames(lambda: _PIPE_BYTES)
            first = next(stream, None)
            self._pipe = chain([first] if first else [], stream)
        else:
            with closing(self._frames(lambda: _PEEK_BYTES)) as stream:
                first = next(stream, None)
        self.first_stamp = middle_stamp(first.time) if first else 0

    def play(self, most_bytes: Callable[[], int]) -> Iterator[Traffic]:
        """Non-empty batches, with their times as recorded."""
        for frames in self._pipe or self._frames(most_bytes):
            for rows in in_batches(len(frames)):
                traffic = decode(frames[rows])
                self.counts.add(traffic)
                yield traffic

    def fault(self) -> str:
        """Once played: a sentence on what could not be checked, if anything."""
        counts = self.counts.counters()
        read = counts["packets_read"]
        if self._damage:
            return f"{self.name} {self._damage}; only its first {read:,} packets were read."
        lost = counts["malformed"] + counts["unreadable"]
        # A rotated file may catch nothing but ARP and one broken frame. Encrypted Wi-Fi is mostly beacons.
        if counts["undecoded"] == read and (counts["unreadable"] or 2 * lost > read):
            return (
                f"{self.name}: none of its {read:,} packets could be decoded as IP, "
                "so nothing in it was checked; capture on an interface that carries unencrypted IP."
            )
        return ""

    def _frames(self, most_bytes: Callable[[], int]) -> Generator[Frames, None, None]:
        with (
            nullcontext(sys.stdin.buffer if sys.stdin else BytesIO())
            if self.path == STANDARD_INPUT
            else self.path.open("rb") as file
        ):
            try:
                yield from read_frames(Inflating(cast(BufferedIOBase, file)), most_bytes)
            except DamageError as error:
                self._damage = str(error)
            except UnknownFormatError as error:
                raise NotCaptureError(
                    f"{self.name} {error}; "
                    "give a capture, plain or gzipped, as tcpdump or Wireshark saves it."
                ) from None
