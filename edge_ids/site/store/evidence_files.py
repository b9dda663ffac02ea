"""The incidents' captures: a file each, in a folder of bounded size."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_ids.site.store.database import give_to, make_private

EVIDENCE_FOLDER = "evidence"
_BLOCK_BYTES = 4096  # the least that a file takes on disk
_LARGEST_BYTES = 1 << 20


@contextmanager
def _entered(state_dir: Path) -> Iterator[int]:
    """No link is followed, so that the service's user cannot have root read or write another file."""
    folder = os.open(state_dir / EVIDENCE_FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield folder
    finally:
        os.close(folder)


def _name(incident_id: str) -> str:
    return Path(f"{incident_id}.pcap").name


def read_evidence(state_dir: Path, incident_id: str) -> bytes | None:
    with suppress(FileNotFoundError), _entered(state_dir) as folder:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with os.fdopen(os.open(_name(incident_id), flags, dir_fd=folder), "rb") as file:
            return file.read(_LARGEST_BYTES)
    return None


class EvidenceFolder:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._sizes: dict[str, int] = {}  # by name, the oldest first
        self._total = 0
        with suppress(FileNotFoundError), _entered(state_dir) as folder:
            found = [(entry.name, entry.stat(follow_symlinks=False)) for entry in os.scandir(folder)]
            for name, status in sorted(found, key=lambda each: each[1].st_mtime_ns):
                if name.endswith((".pcap", ".draft")):
                    self._count(name, status.st_size)

    def save(self, incident_id: str, capture: bytes) -> None:
        owner, name, draft = self._state_dir.stat(), _name(incident_id), Path(".draft")
        (self._state_dir / EVIDENCE_FOLDER).mkdir(0o750, exist_ok=True)
        with _entered(self._state_dir) as folder:
            give_to(folder, owner)
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)
            with os.fdopen(make_private(draft, owner, folder), "wb") as file:
                file.write(capture)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        self._count(name, len(capture))

    def discard(self, incident_ids: Iterable[str]) -> None:
        for name in self._sizes.keys() & map(_name, incident_ids):
            self._delete(name)

    def shrink_to(self, most_bytes: int) -> None:
        while self._total > most_bytes:
            self._delete(next(iter(self._sizes)))

    def _count(self, name: str, size: int) -> None:
        on_disk = -(-size // _BLOCK_BYTES) * _BLOCK_BYTES
        self._total += on_disk - self._sizes.pop(name, 0)
        self._sizes[name] = on_disk

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _entered(self._state_dir) as folder:
            os.unlink(name, dir_fd=folder)
        self._total -= self._sizes.pop(name)
