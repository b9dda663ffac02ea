"""A file's or pipe's bytes, inflated if they are gzipped."""

from io import BufferedIOBase

from isal import igzip_lib

from edge_ids.capture.containers import DamageError

MAX_INFLATION, FREE_INFLATED_BYTES = 500, 64 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_TRAILER_BYTES = 8
_PACKED_BYTES, _INFLATED_BYTES = 32 << 10, 256 << 10  # at a time


class Inflating:
    def __init__(self, file: BufferedIOBase) -> None:
        self._file = file
        self._packed = file.read(len(_GZIP_MAGIC))  # read, but not yet used: a pipe cannot go back
        self._is_gzip = self._packed == _GZIP_MAGIC
        self._member: igzip_lib.IgzipDecompressor | None = None
        self._read = self._inflated = 0

    def readinto(self, buffer: memoryview) -> int:
        """Some bytes, or none at the end. Raises DamageError only once all before it has been given."""
        if self._is_gzip:
            piece = self._inflate(min(len(buffer), _INFLATED_BYTES))
        elif self._packed:
            piece, self._packed = self._packed, b""
        else:
            return self._file.readinto(buffer)
        buffer[: len(piece)] = piece
        return len(piece)

    def _inflate(self, most: int) -> bytes:
        if self._inflated > FREE_INFLATED_BYTES + MAX_INFLATION * self._read:
            raise DamageError(
                f"inflates to more than {MAX_INFLATION} times its size "
                "(if you trust it, pipe it in through zcat)"
            )
        piece = b""
        while not piece and (member := self._current_member()):
            is_at_end = member.needs_input and not self._packed and not self._read_more()
            # The checksum goes in apart, as a call that finds it wrong gives none of its bytes.
            given = (len(self._packed[:-_TRAILER_BYTES]) or _TRAILER_BYTES) * member.needs_input
            packed, self._packed = self._packed[:given], self._packed[given:]
            try:
                piece = member.decompress(packed, most)
            except igzip_lib.IsalError:  # type: ignore[misc]
                raise DamageError(f"has damaged gzip data before byte {self._read:,}") from None
            if member.eof:
                self._member, self._packed = None, member.unused_data + self._packed
            elif is_at_end and not piece:
                raise DamageError(f"is cut off at byte {self._read:,}")
        self._inflated += len(piece)
        return piece

    def _current_member(self) -> igzip_lib.IgzipDecompressor | None:
        """A gzip file is any number of members, and perhaps zeros after them."""
        while not self._member and (self._packed or self._read_more()):
            self._packed = self._packed.lstrip(b"\0")
            if self._packed:
                self._member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        return self._member

    def _read_more(self) -> bool:
        self._packed = self._file.read(_PACKED_BYTES)
        self._read += len(self._packed)
        return bool(self._packed)
