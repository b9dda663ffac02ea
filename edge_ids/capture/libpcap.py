"""The libpcap that comes with nfstream, for live capture."""

import ctypes
import os
from typing import Self

import _lib_engine
from _lib_engine import ffi, lib

from edge_ids.decode.frames import BATCH_FRAMES
from edge_ids.errors import EdgeIdsError

_INTERFACE = 1
_RING_TIMEOUT_MS = 100
_WHOLE_PACKETS = 262_144
_COPY_PACKETS, _COPY_BYTES = 256, 1 << 20

# The engine's shared object also exports libpcap, which its Python interface leaves out.
_pcap, _libc = ctypes.CDLL(_lib_engine.__file__), ctypes.CDLL(None, use_errno=True)
_pcap.pcap_statustostr.restype = ctypes.c_char_p
for _function in (
    _pcap.pcap_geterr,
    _pcap.pcap_dump_fopen,
    _libc.open_memstream,
):
    _function.restype = ctypes.c_void_p


class CaptureError(EdgeIdsError):
    """libpcap refused to open or read; the message is libpcap's own."""


class Handle:
    """One libpcap handle."""

    def __init__(self, address: int) -> None:
        self._address, self._handle = ctypes.c_void_p(address), ffi.cast("pcap_t *", address)

    @classmethod
    def open_interface(cls, name: str, bpf: str | None, buffer_bytes: int) -> Self:
        message = ffi.new("char[256]")
        handle = lib.capture_open(os.fsencode(name), _INTERFACE, message, buffer_bytes)
        if handle == ffi.NULL:
            raise CaptureError(ffi.string(message).decode(errors="replace"))
        engine = cls(int(ffi.cast("uintptr_t", handle)))
        _pcap.pcap_set_timeout(engine._address, _RING_TIMEOUT_MS)
        _pcap.pcap_set_promisc(engine._address, 1)
        _pcap.pcap_set_snaplen(engine._address, _WHOLE_PACKETS)
        # The engine's own call hides the cause, and fails on the warning that `any` cannot be promiscuous.
        status = _pcap.pcap_activate(engine._address)
        detail = engine.take_error()
        if status < 0:
            engine.close()
            cause = _pcap.pcap_statustostr(status).decode()
            raise CaptureError(f"{cause} ({detail})" if detail else cause)
        if bpf and lib.capture_set_filter(handle, bpf.encode(), message):  # which then closes the handle
            raise CaptureError(ffi.string(message).decode(errors="replace"))
        _pcap.pcap_setnonblock(engine._address, 1, ctypes.create_string_buffer(256))
        return engine

    def copy_frames(self) -> tuple[bytes, bool]:
        """Some waiting frames, undecoded, as the bytes of a pcap file; and whether that was all of them."""
        data, size = ctypes.c_void_p(), ctypes.c_size_t()
        file = ctypes.c_void_p(_libc.open_memstream(ctypes.byref(data), ctypes.byref(size)))
        writer = ctypes.c_void_p(_pcap.pcap_dump_fopen(self._address, file))
        copied = 0
        for _ in range(BATCH_FRAMES // _COPY_PACKETS if writer else 0):
            copied = _pcap.pcap_dispatch(self._address, _COPY_PACKETS, _pcap.pcap_dump, writer)
            if copied <= 0 or _pcap.pcap_dump_ftell(writer) >= _COPY_BYTES:
                break
        _libc.fclose(file)
        frames = ctypes.string_at(data, size.value)
        _libc.free(data)
        return frames, copied <= 0

    def take_error(self) -> str:
        """Why reading stopped, or nothing if it only ran out of frames."""
        address = _pcap.pcap_geterr(self._address)
        message = ctypes.string_at(address).decode(errors="replace")
        ctypes.memset(address, 0, 1)
        return message

    def drops(self) -> int:
        """Packets that the kernel's buffer had no room for since opening, modulo 2**32."""
        received_dropped_lost = (ctypes.c_uint * 3)()
        _pcap.pcap_stats(self._address, received_dropped_lost)
        return int(received_dropped_lost[1])

    def fileno(self) -> int:
        return int(_pcap.pcap_get_selectable_fd(self._address))

    def link_type(self) -> int:
        return int(_pcap.pcap_datalink(self._address))

    def close(self) -> None:
        lib.capture_close(self._handle)
