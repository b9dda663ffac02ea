"""Asks the libpcap that comes with nfstream how to capture on an interface, and has it compile filters."""

import ctypes
import os
import socket
from importlib.util import find_spec
from typing import Self

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError

INSTRUCTION = np.dtype([("code", "u2"), ("if_true", "u1"), ("if_false", "u1"), ("value", "u4")])
_MAX_INSTRUCTIONS = 4096
_GET_FILTER = 26  # SO_GET_FILTER
_UNKNOWN_NETMASK = 0xFFFFFFFF

# nfstream's shared object exports all of libpcap, which its Python interface leaves out.
_pcap, _libc = ctypes.CDLL(getattr(find_spec("_lib_engine"), "origin", None)), ctypes.CDLL(None)
_pcap.pcap_create.restype = ctypes.c_void_p
_pcap.pcap_statustostr.restype = _pcap.pcap_geterr.restype = ctypes.c_char_p


class CaptureError(EdgeIdsError):
    """An interface cannot be opened; the message is libpcap's or the kernel's own."""


class FilterError(CaptureError):
    pass


class Probe:
    """An interface as libpcap opens it. No packet is read through it."""

    def __init__(self, name: str) -> None:
        message = ctypes.create_string_buffer(256)
        self._handle = ctypes.c_void_p(_pcap.pcap_create(os.fsencode(name), message))
        if not self._handle:
            raise CaptureError(message.value.decode(errors="replace"))
        _pcap.pcap_set_buffer_size(self._handle, 1)
        if (status := _pcap.pcap_activate(self._handle)) < 0:
            cause, detail = _pcap.pcap_statustostr(status).decode(), self._error()
            _pcap.pcap_close(self._handle)
            raise CaptureError(f"{cause} ({detail})" if detail else cause)
        self.link_type: int = _pcap.pcap_datalink(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _pcap.pcap_close(self._handle)

    def compile(self, expression: str) -> Array:
        """The filter's instructions, read back from the kernel, as libpcap adapts them on their way there."""
        program = (ctypes.c_void_p * 2)()  # struct bpf_program
        if _pcap.pcap_compile(
            self._handle, program, os.fsencode(expression), 1, ctypes.c_uint(_UNKNOWN_NETMASK)
        ):
            raise FilterError(self._error())
        _pcap.pcap_setfilter(self._handle, program)
        _pcap.pcap_freecode(program)
        instructions, count = np.zeros(_MAX_INSTRUCTIONS, INSTRUCTION), ctypes.c_uint(_MAX_INSTRUCTIONS)
        place = ctypes.c_void_p(instructions.ctypes.data)
        descriptor = _pcap.pcap_fileno(self._handle)
        failed = _libc.getsockopt(descriptor, socket.SOL_SOCKET, _GET_FILTER, place, ctypes.byref(count))
        if failed or not count.value:
            raise FilterError("the kernel cannot run it")
        return instructions[: count.value]

    def _error(self) -> str:
        return str(_pcap.pcap_geterr(self._handle).decode(errors="replace"))
