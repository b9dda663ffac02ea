"""How a process that works through batch after batch keeps and returns its memory, with glibc on Linux."""

import ctypes
import mmap
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # of mallopt(3)
_KEPT_FREE_BYTES, _MAPPED_FROM_BYTES = 24 << 20, 8 << 20
_READ_ONLY = (b"r--p", b"r-xp")
_MAPPING = re.compile(
    rb"^(\w+)-(\w+) (\S+) \S+ \S+ \d+ *(.*)\n(?:[A-Z].*\n)*?Anonymous: +(\d+)", re.MULTILINE
)


def reuse_freed_memory() -> None:
    """By default each batch's arrays go back to the kernel, which then has to clear them again."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
    libc.mallopt(_MMAP_THRESHOLD, _MAPPED_FROM_BYTES)
    libc.mallopt(_ARENA_MAX, 1)


def return_freed_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def unmap_spent_code() -> None:
    """Most of onnxruntime only loads models. What is still needed comes back from the page cache."""
    with suppress(OSError):
        mappings = _MAPPING.findall(Path("/proc/self/smaps").read_bytes())
        for (start, end, access, file, changed), (_, _, next_access, next_file, _) in pairwise(mappings):
            # The last read-only part of a library was relocated, which an emulator's smaps does not show.
            is_as_in_file = access == b"r-xp" or (
                access == b"r--p" and next_file == file and next_access in _READ_ONLY
            )
            if is_as_in_file and b".so" in file and changed == b"0":
                place, size = ctypes.c_void_p(int(start, 16)), ctypes.c_size_t(int(end, 16) - int(start, 16))
                ctypes.CDLL(None).madvise(place, size, mmap.MADV_DONTNEED)
