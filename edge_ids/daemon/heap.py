"""Settings of glibc's allocator for a process that works through batch after batch."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # of mallopt(3)
_KEPT_FREE_BYTES, _MAPPED_FROM_BYTES = 24 << 20, 8 << 20


def reuse_freed_memory() -> None:
    """By default each batch's arrays go back to the kernel, which then has to clear them again."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
    libc.mallopt(_MMAP_THRESHOLD, _MAPPED_FROM_BYTES)
    libc.mallopt(_ARENA_MAX, 1)


def return_freed_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)
