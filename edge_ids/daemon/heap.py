"""How a process that works through batch after batch keeps and returns its memory, with glibc on Linux."""

import ctypes
import mmap
import re
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # of mallopt(3)
_KEPT_FREE_BYTES, _MAPPED_FROM_BYTES = 24 << 20, 8 << 20
# In smaps: a part of a library that cannot be written, and has no page that differs from its file.
_PURE_LIBRARY = re.compile(
    rb"^(\w+)-(\w+) r-.p .*\.so\b.*\n(?:[A-Z].*\n)*?Anonymous: +0 kB\n(?:[A-Z].*\n)*?Swap: +0 kB$",
    re.MULTILINE,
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
    libc = ctypes.CDLL(None)
    for found in _PURE_LIBRARY.finditer(Path("/proc/self/smaps").read_bytes()):
        start, end = int(found[1], 16), int(found[2], 16)
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
