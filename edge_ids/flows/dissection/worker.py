"""Runs as a script, with conversations arriving on standard input, which is a socket.

The only module that calls nfstream's private meter. It imports nothing of edge-ids
and little else, to stay small and start quickly.
"""

import marshal
import os
import resource
import signal
import sys

MAX_MESSAGE = 1 << 16
_NOBODY = 65_534
_HUNG_SECONDS = 1  # of CPU time, for one conversation
_NO_TIMEOUT = 1 << 40
# IP version, protocol, and for each packet its addresses, ports and bytes from the IP header on.
Conversation = tuple[int, int, list[tuple[bytes, bytes, int, int, bytes]]]


class Dissector:
    def __init__(self) -> None:
        from _lib_engine import ffi, lib

        self._ffi, self._lib = ffi, lib
        sizes = ffi.new("struct dissector_checker *")
        for part in ("flow", "flow_tcp", "flow_udp"):
            setattr(sizes, f"{part}_size", ffi.sizeof(f"struct ndpi_{part}_struct"))
        self._module = lib.dissector_init(sizes)
        lib.dissector_configure(self._module)
        self._packet = ffi.new("struct nf_packet *")

    def name(self, conversation: Conversation) -> bytes:
        """Application, category and server name, joined by zero bytes. A mere guess is left out."""
        ffi, lib, packet = self._ffi, self._lib, self._packet
        packet.ip_version, packet.protocol, packets = conversation
        flow = ffi.NULL
        settings = (0, 0, 0, len(packets) + 1, self._module, 0)  # no statistics, and no giving up early
        for src_ip, dst_ip, packet.src_port, packet.dst_port, content in packets:
            ffi.memmove(packet.src_ip, src_ip, 16)
            ffi.memmove(packet.dst_ip, dst_ip, 16)
            packet.ip_content = whole = ffi.from_buffer("uint8_t[]", _as_captured(content, packet.ip_version))
            packet.ip_content_len, packet.direction = len(whole), 0
            packet.time += 1
            if flow == ffi.NULL:
                flow = lib.meter_initialize_flow(packet, *settings)
            else:
                lib.meter_update_flow(flow, packet, _NO_TIMEOUT, _NO_TIMEOUT, *settings)
        lib.meter_expire_flow(flow, settings[3], self._module)
        texts = (flow.application_name, flow.category_name, flow.requested_server_name)
        answer = b"\0".join(map(ffi.string, texts)) if flow.confidence == lib.NDPI_CONFIDENCE_DPI else b"\0\0"
        lib.meter_free_flow(flow, settings[3], 0, 1)
        return answer


def _as_captured(content: bytes, version: int) -> bytearray:
    """The dissector passes over a packet that is shorter than its header says."""
    packet = bytearray(content)
    at, size = (2, len(packet)) if version == 4 else (4, len(packet) - 40)
    packet[at : at + 2] = size.to_bytes(2)
    return packet


def _give_up_privilege() -> None:
    """The unit forbids these calls, and there the process has no capability to begin with."""
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # no passwords on disk
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))  # no file or socket
    except (OSError, ValueError):
        pass
    try:
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)
    except OSError:
        pass


def main() -> None:
    sys.path += sys.argv[1:]
    dissector = Dissector()
    _give_up_privilege()
    while request := os.read(0, MAX_MESSAGE):
        signal.setitimer(signal.ITIMER_PROF, _HUNG_SECONDS)  # whose signal ends the process
        os.write(0, dissector.name(marshal.loads(request)))


if __name__ == "__main__":
    main()
