"""The tables behind some paths: plain files, gzip, the members of a zip, the files of a folder."""

import gzip
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, cast

import webencodings

from edge_ids.errors import EdgeIdsError

BLOCK_BYTES = 4 << 20
MAX_PARTS = 10_000
# Real tables shrink to a fiftieth at best; a decompression bomb shrinks to a thousandth.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 64 << 20
_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".parquet", ".gz", ".zip"}
_BAD_ZIP = (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError)
_NOT_TABLES = (".", "__macosx", "~$", "readme", "license")


@dataclass(frozen=True)
class Part:
    path: Path
    size: int  # as stored
    member: str | None = None  # of a zip
    named: bool = True  # by the user, and not just found in a folder or zip

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def inner_path(self) -> PurePath:
        return PurePath(self.member or self.path)

    @property
    def file_name(self) -> str:
        return self.inner_path.name.lower()

    @property
    def folder_name(self) -> str:
        """Of the folder or zip that holds it."""
        return (
            (self.inner_path.parent.name or self.path.stem)
            if self.member
            else self.path.absolute().parent.name
        )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member:
                    stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
                packed = stream.read(2) == b"\x1f\x8b"
                stream.seek(0)
                yield cast(IO[bytes], stack.enter_context(gzip.open(stream))) if packed else stream
        except (EOFError, zlib.error, gzip.BadGzipFile, *_BAD_ZIP) as error:
            raise EdgeIdsError(f"{self} is cut off or damaged ({error}); get a fresh copy.") from error

    def text(self) -> Generator[str, None, None]:
        """In pieces. UTF-8 unless a byte-order mark says otherwise; other bytes become escapes."""
        with self.open() as stream:
            yield from webencodings.iter_decode(self._blocks(stream), "utf-8", "backslashreplace")[0]

    def _blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while block := stream.read(BLOCK_BYTES):
            self.check_expansion(stream.tell())
            yield block

    def check_expansion(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * self.size):
            raise EdgeIdsError(
                f"{self} unpacks to over {MAX_EXPANSION} times its size, which is the limit; "
                "if it is a real table, unpack it first."
            )


def find_parts(paths: Sequence[Path]) -> list[Part]:
    """Each table once: paths in the order given, and what a folder or zip holds by name."""
    parts: dict[tuple[Path, str | None], Part] = {}
    for path in paths:
        found = list(_parts_of(path, named=True))
        if not found:
            raise EdgeIdsError(f"{path} holds no table; give CSV or Parquet files, or a folder of them.")
        for part in found:
            parts.setdefault((part.path.resolve(), part.member), part)
        if len(parts) > MAX_PARTS:
            raise EdgeIdsError(f"{path} holds over {MAX_PARTS:,} tables, which is the limit; join them.")
    return list(parts.values())


def _parts_of(path: Path, named: bool) -> Iterator[Part]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.is_file() and _looks_like_table(file.relative_to(path)):
                yield from _parts_of(file, named=False)
        return
    if not path.exists():
        raise EdgeIdsError(f"{path} does not exist; check the path.")
    if not path.is_file():
        raise EdgeIdsError(f"{path} is a pipe or device, and a table is read twice; save it to a file.")
    with path.open("rb") as stream:
        zipped = stream.read(4) == b"PK\x03\x04"
    yield from _members(path, named) if zipped else [Part(path, path.stat().st_size, named=named)]


def _members(path: Path, named: bool) -> Iterator[Part]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = sorted(archive.infolist(), key=lambda member: member.filename)
        if any(member.header_offset < 0 for member in members):
            raise zipfile.BadZipFile
    except _BAD_ZIP as error:
        raise EdgeIdsError(f"{path} is a cut-off or damaged zip; get a fresh copy.") from error
    if any(member.filename in ("[Content_Types].xml", "content.xml") for member in members):
        raise EdgeIdsError(f"{path} is a spreadsheet workbook; save the sheet as CSV UTF-8.")
    tables = [member for member in members if _looks_like_table(PurePath(member.filename))]
    Part(path, path.stat().st_size).check_expansion(sum(member.file_size for member in tables))
    for member in tables:
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise EdgeIdsError(f"{path} is encrypted or packed in an unusual way; unpack it first.")
        yield Part(path, member.compress_size, member.filename, named and len(tables) == 1)


def _looks_like_table(path: PurePath) -> bool:
    is_table = path.suffix.lower() in _SUFFIXES or (".log" in path.suffixes and "conn" in path.name)
    return is_table and not any(name.lower().startswith(_NOT_TABLES) for name in path.parts)
