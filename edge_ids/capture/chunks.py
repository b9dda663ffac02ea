"""A file's or pipe's bytes in large pieces, inflated if they are gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from edge_ids.capture.containers import DamageError

MAX_INFLATION, FREE_INFLATED_BYTES = 500, 64 << 20
_GZIP_MAGIC = b"\x1f\x8b"


class _Resumed:
    """A pipe cannot go back, so this hands out again what was read to recognise it."""

    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self._start, self._file = start, file
        self.position = 0

    def read(self, size: int) -> bytes:
        start, self._start = self._start[:size], self._start[size:]
        data = start + self._file.read(size - len(start))
        self.position += len(data)
        return data


def read_chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    start = file.read(len(_GZIP_MAGIC))
    source = _Resumed(start, file)
    return _inflate(source, size) if start == _GZIP_MAGIC else iter(lambda: source.read(size), b"")


def _inflate(source: _Resumed, size: int) -> Iterator[bytes]:
    chunk, inflated, problem = bytearray(), 0, ""
    try:
        with gzip.GzipFile(fileobj=source, mode="rb") as file:  # type: ignore[call-overload]
            while not problem and (piece := file.read1(size)):  # `read` would lose the bytes before a cut
                chunk += piece
                inflated += len(piece)
                if inflated > FREE_INFLATED_BYTES + MAX_INFLATION * source.position:
                    problem = (
                        f"inflates to more than {MAX_INFLATION} times its size "
                        "(if you trust it, pipe it in through zcat)"
                    )
                elif len(chunk) >= size:
                    yield bytes(chunk)
                    chunk.clear()
    except EOFError:
        problem = f"is cut off at byte {source.position:,}"
    except (gzip.BadGzipFile, zlib.error):
        problem = f"has damaged gzip data before byte {source.position:,}"
    if chunk:
        yield bytes(chunk)
    if problem:
        raise DamageError(problem)
