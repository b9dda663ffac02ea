"""nfstream's capture engine, driven in batches. The only module that touches its private C interface."""

import ctypes
import os
import sys
import threading
from dataclasses import dataclass
from itertools import repeat
from operator import length_hint
from pathlib import Path
from typing import Self

import _lib_engine
import numpy as np
from _lib_engine import ffi, lib

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import GENEVE_PORT, GRE, PACKET, TCP, UDP, VXLAN_PORTS
from edge_ids.errors import EdgeIdsError

BATCH_PACKETS = 12_288  # more is slightly faster, but a flood of new flows then needs more memory
ETHERNET_LINK, RAW_IP_LINK = 1, 12
_FILE, _INTERFACE = 0, 1
_LOCKED_BY_CALLER = 2
_FILE_BUFFER_BYTES = 128 << 10
_RING_TIMEOUT_MS = 100
_WHOLE_PACKETS = 262_144
_MAX_LINK_BYTES = 256
_COPY_PACKETS, _COPY_BYTES = 256, 1 << 20

_CHECKED = ("ip_version", "protocol", "dst_port", "raw_size", "ip_size", "transport_size", "ip_content_len")
_STRUCT = np.dtype(
    {
        "names": _CHECKED,
        "formats": ["u1", "u1", "u2", "u2", "u2", "u2", "u2"],
        "offsets": [ffi.offsetof("struct nf_packet", name) for name in _CHECKED],
        "itemsize": PACKET.itemsize,
    }
)

# The engine's shared object also exports libpcap, which its Python interface leaves out.
_pcap, _libc = ctypes.CDLL(_lib_engine.__file__), ctypes.CDLL(None, use_errno=True)
_pcap.pcap_statustostr.restype = ctypes.c_char_p
for _function in (
    _pcap.pcap_geterr,
    _pcap.pcap_fopen_offline,
    _pcap.pcap_dump_fopen,
    _libc.fopen,
    _libc.open_memstream,
):
    _function.restype = ctypes.c_void_p


class CaptureError(EdgeIdsError):
    """libpcap refused to open or read; the message is libpcap's own."""


@dataclass
class Batch:
    packets: Array  # of dtype PACKET, for the frames that are `sure`
    sure: Array  # for each frame, whether the engine decoded it and can be believed
    misread: bool  # whether some frame was IP of a kind that the engine gets wrong


class _Scratch(threading.local):
    """The structs that the engine fills. Making the pointers costs more than reading a small file."""

    def __init__(self) -> None:
        self._structs = ffi.new("struct nf_packet[]", BATCH_PACKETS)  # owns the memory
        self.pointers = list(map(self._structs.__add__, range(BATCH_PACKETS)))
        self.bytes = np.frombuffer(ffi.buffer(self._structs), np.uint8).reshape(BATCH_PACKETS, -1)


_scratch = _Scratch()


class Engine:
    """One libpcap handle."""

    def __init__(self, address: int, mode: int, file_buffer: object = None) -> None:
        self._address, self._handle = ctypes.c_void_p(address), ffi.cast("pcap_t *", address)
        self._mode = mode
        self._file_buffer = file_buffer  # must outlive the handle

    @classmethod
    def open_file(cls, path: Path) -> Self:
        file = ctypes.c_void_p(_libc.fopen(os.fsencode(path), b"rb"))
        if not file:
            raise CaptureError(os.strerror(ctypes.get_errno()))
        buffer, message = ctypes.create_string_buffer(_FILE_BUFFER_BYTES), ctypes.create_string_buffer(256)
        _libc.setvbuf(file, buffer, 0, ctypes.c_size_t(len(buffer)))  # fewer system calls
        if sys.platform == "linux":
            _libc["__fsetlocking"](file, _LOCKED_BY_CALLER)  # or every packet takes the lock twice
        address = _pcap.pcap_fopen_offline(file, message)
        if not address:
            _libc.fclose(file)
            raise CaptureError(message.value.decode(errors="replace"))
        return cls(address, _FILE, buffer)

    @classmethod
    def open_interface(cls, name: str, bpf: str | None, buffer_bytes: int) -> Self:
        message = ffi.new("char[256]")
        handle = lib.capture_open(os.fsencode(name), _INTERFACE, message, buffer_bytes)
        if handle == ffi.NULL:
            raise CaptureError(ffi.string(message).decode(errors="replace"))
        engine = cls(int(ffi.cast("uintptr_t", handle)), _INTERFACE)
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

    def read(self) -> Batch:
        """Decode up to BATCH_PACKETS frames, with no Python bytecode for each. Fewer: no more for now."""
        pointers = iter(_scratch.pointers)
        settings = map(repeat, (0, 1, 0, self._mode))  # no tunnels, one meter
        try:
            bytearray(map(lib.capture_next, repeat(self._handle), pointers, *settings))
            count = BATCH_PACKETS
        except ValueError:  # the cheapest way to stop at a negative result, which is no byte
            count = BATCH_PACKETS - length_hint(pointers) - 1
        used = _scratch.bytes[:count]
        structs = used.view(_STRUCT).ravel()
        decoded = structs["ip_version"] != 0
        misread = _misread(structs, decoded)
        sure = decoded & ~misread
        structs["transport_size"] = structs["ip_content_len"] = 0  # the upper halves of PACKET's sizes
        packets = used.compress(sure, axis=0).view(PACKET).ravel()
        used.fill(0)  # the engine sets only the fields that a packet has
        return Batch(packets, sure, bool(misread.any()))

    def copy_frames(self) -> tuple[bytes, bool]:
        """Some waiting frames, undecoded, as the bytes of a pcap file; and whether that was all of them."""
        data, size = ctypes.c_void_p(), ctypes.c_size_t()
        file = ctypes.c_void_p(_libc.open_memstream(ctypes.byref(data), ctypes.byref(size)))
        writer = ctypes.c_void_p(_pcap.pcap_dump_fopen(self._address, file))
        copied = 0
        for _ in range(BATCH_PACKETS // _COPY_PACKETS if writer else 0):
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


def _misread(structs: Array, decoded: Array) -> Array:
    """The frames that need the converter, as far as the engine's own result shows."""
    version, protocol, port, frame, ip, transport, captured = (structs[name].copy() for name in _CHECKED)
    is_tcp, is_udp = protocol == TCP, protocol == UDP
    header = np.uint8(10) * version - np.uint8(20)  # 20 bytes for IPv4, 40 for IPv6
    odd_ports = (ip - transport != header) | (transport == 0)  # perhaps a later fragment, or offloaded
    odd_ports |= captured < header + np.uint8(4) + np.uint8(10) * is_tcp  # snapped before the flags
    is_tunnel = (port == VXLAN_PORTS[0]) | (port == VXLAN_PORTS[1]) | (port == GENEVE_PORT)
    # It guesses IP from four bits, whatever the EtherType says. An offloaded frame's 16-bit size wraps.
    is_not_ip = (ip > frame) & (frame - ip > _MAX_LINK_BYTES)
    wrong = (is_tcp | is_udp) & odd_ports | is_udp & is_tunnel | (protocol == GRE) | is_not_ip
    gave_up = frame > 0  # on an IP header, such as one whose length offloading left at zero
    return np.where(decoded, wrong, gave_up)
