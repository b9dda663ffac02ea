"""Frames for tests: from scapy's packets to traffic or a capture file, and quick TCP frames in bulk."""

import struct
from io import BytesIO

from edge_ids.capture.containers import read_frames
from edge_ids.decode.decoder import decode
from edge_ids.decode.traffic import Traffic

SYN, RST_ACK = 0x02, 0x14


def pcap_of(scapy_packets, link_type=1):
    """The bytes of a capture, in the order of each packet's `time`."""
    parts = [struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 262_144, link_type)]
    for packet in sorted(scapy_packets, key=lambda packet: packet.time):
        frame, stamp = bytes(packet), divmod(round(packet.time * 10**6), 10**6)
        parts += [struct.pack("<4I", *stamp, len(frame), len(frame)), frame]
    return b"".join(parts)


def traffic_of(scapy_packets, link_type=1):
    capture = BytesIO(pcap_of(scapy_packets, link_type))
    return Traffic.join([decode(frames) for frames in read_frames(capture)])


def write_capture(path, scapy_packets, link_type=1):
    path.write_bytes(pcap_of(scapy_packets, link_type))
    return path


def tcp_frame(src, dst, src_port, dst_port, flags=SYN, payload=0):
    """Between made-up hosts of 10.0.0.0/8. No kernel answers it, as the MACs are nobody's."""
    ethernet = struct.pack("!HIHIH", 0x0200, dst, 0x0200, src, 0x0800)
    ip = struct.pack("!BxHIBBxxII", 0x45, 40 + payload, 0, 64, 6, (10 << 24) + src, (10 << 24) + dst)
    return ethernet + ip + struct.pack("!HH8xBBH4x", src_port, dst_port, 0x50, flags, 1024) + bytes(payload)


def refused_scan(src=1, dst=2, ports=range(1, 301)):
    for port in ports:
        yield tcp_frame(src, dst, 40_000, port)
        yield tcp_frame(dst, src, port, 40_000, RST_ACK)
