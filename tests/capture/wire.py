"""Frames and capture files, built byte by byte."""

import struct
from ipaddress import ip_address

from edge_ids.batch.arrays import join_records
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.packets import NO_PACKETS

START_MS = 1_700_000_000_000
SRC_MAC, DST_MAC = bytes.fromhex("b827eb000001"), bytes.fromhex("b827eb000002")
ENDS = {4: ("192.0.2.1", "192.0.2.2"), 6: ("2001:db8::1", "2001:db8::2")}


def tcp(src_port=40_000, dst_port=80, flags=2, payload=b""):
    return struct.pack("!HH8xBBH4x", src_port, dst_port, 5 << 4, flags, 1024) + payload


def udp(src_port=40_000, dst_port=9_999, payload=b""):
    return struct.pack("!HHH2x", src_port, dst_port, 8 + len(payload)) + payload


def ip(body, protocol=6, version=4, ends=None, fragment=0, size=None):
    addresses = b"".join(ip_address(end).packed for end in ends or ENDS[version])
    if version == 6:
        return (
            struct.pack("!IHBB", 6 << 28, len(body) if size is None else size, protocol, 64)
            + addresses
            + body
        )
    size = 20 + len(body) if size is None else size
    return struct.pack("!BxH2xHBB2x", 0x45, size, fragment, 64, protocol) + addresses + body


def ether_type(packet):
    return b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd"


def ethernet(packet, tags=b""):
    return DST_MAC + SRC_MAC + tags + ether_type(packet) + packet


def snap(packet):
    return b"\xaa\xaa\x03\0\0\0" + ether_type(packet) + packet


def ppp(packet):
    return (b"\0\x21" if packet[0] >> 4 == 4 else b"\0\x57") + packet


def wifi(packet, control=b"\x08\x01", qos=b""):
    return control + bytes(2) + bytes(6) + SRC_MAC + DST_MAC + bytes(2) + qos + snap(packet)


def nflog(packet, order):
    prefix = struct.pack(f"{order}HH", 7, 10) + b"ab\0\0"
    family = b"\x02" if packet[0] >> 4 == 4 else b"\x0a"
    return family + bytes(3) + prefix + struct.pack(f"{order}HH", 4 + len(packet), 9) + packet


def tunnel(body, protocol):
    return ethernet(ip(body, protocol, ends=("198.51.100.1", "198.51.100.2")))


ARP = b"\xff" * 6 + SRC_MAC + b"\x08\x06\0\x01\x08\0\x06\x04\0\x01" + bytes(38)
MACS = DST_MAC + SRC_MAC
# Name: (link type, how an IP packet is framed)
LINKS = {
    "ethernet": (1, ethernet),
    "vlan": (1, lambda p: ethernet(p, b"\x81\0\0\x07")),
    "qinq": (1, lambda p: ethernet(p, b"\x88\xa8\0\x05\x81\0\0\x07")),
    "qinq that looks like IP": (1, lambda p: ethernet(p, b"\x88\xa8\x45\x05\x81\0\0\x07")),
    "snap": (1, lambda p: MACS + struct.pack("!H", len(p) + 8) + snap(p)),
    "mpls": (1, lambda p: MACS + b"\x88\x47\0\x01\0\x40\0\x02\x01\x40" + p),
    "pseudowire": (1, lambda p: MACS + b"\x88\x47\0\x02\x01\x40" + bytes(4) + ethernet(p)),
    "pppoe": (1, lambda p: MACS + b"\x88\x64\x11\0\0\x01" + struct.pack("!H", len(p) + 2) + ppp(p)),
    "ip in ip": (1, lambda p: tunnel(p, 4 if p[0] >> 4 == 4 else 41)),
    "gre": (1, lambda p: tunnel(b"\x20\0" + ether_type(p) + bytes(4) + p, 47)),
    "erspan": (1, lambda p: tunnel(b"\x10\0\x88\xbe" + bytes(4) + b"\x10" + bytes(7) + ethernet(p), 47)),
    "vxlan": (1, lambda p: tunnel(udp(50_000, 4789, b"\x08" + bytes(7) + ethernet(p)), 17)),
    "geneve": (1, lambda p: tunnel(udp(50_000, 6081, b"\x01\0\x65\x58" + bytes(8) + ethernet(p)), 17)),
    "loopback": (0, lambda p: struct.pack("<I", 2 if p[0] >> 4 == 4 else 30) + p),
    "ppp": (9, lambda p: b"\xff\x03" + ppp(p)),
    "cisco hdlc": (104, lambda p: b"\x0f\0" + ether_type(p) + p),
    "raw": (101, lambda p: p),
    "cooked": (113, lambda p: b"\0\0\0\x01\0\x06" + SRC_MAC + bytes(2) + ether_type(p) + p),
    "cooked v2": (276, lambda p: ether_type(p) + bytes(6) + b"\0\x01\0\x06" + SRC_MAC + bytes(2) + p),
    "nflog": (239, lambda p: nflog(p, "<")),
    "802.11": (105, wifi),
    "radiotap": (127, lambda p: b"\0\0\x08\0" + bytes(4) + wifi(p, b"\x88\x01", bytes(2))),
}


def stamped(frames, start=START_MS, step=10):
    return [(start + step * number, frame) for number, frame in enumerate(frames)]


def pcap(records, link_type=1, order="<", magic=0xA1B2C3D4, keep=None):
    per_ms, extra = {0xA1B2C3D4: (1000, 0), 0xA1B23C4D: (1_000_000, 0), 0xA1B2CD34: (1000, 8)}[magic]
    parts = [struct.pack(f"{order}IHH8xII", magic, 2, 4, 262_144, link_type)]
    for time, frame in records:
        sizes = len(frame[:keep]), len(frame)
        parts += [
            struct.pack(f"{order}4I", time // 1000, time % 1000 * per_ms, *sizes),
            bytes(extra),
            frame[:keep],
        ]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + size + body + size


def pcapng(records, link_types=(1,), order="<"):
    """The records take turns on the interfaces, whose clocks tick in nanoseconds."""
    parts = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    parts += [block(1, struct.pack(f"{order}H2xIHHB7x", link, 0, 9, 1, 9), order) for link in link_types]
    for number, (time, frame) in enumerate(records):
        fields = number % len(link_types), *divmod(time * 10**6, 1 << 32), len(frame), len(frame)
        parts.append(block(6, struct.pack(f"{order}5I", *fields) + frame, order))
    return b"".join(parts)


def scan(version=4, ports=300):
    """Probes, each refused."""
    return [
        packet
        for port in range(1, ports + 1)
        for packet in (
            ip(tcp(40_000, port), version=version),
            ip(tcp(port, 40_000, flags=0x14), version=version, ends=ENDS[version][::-1]),
        )
    ]


def read(*paths):
    files = CaptureFiles(paths)
    return join_records([NO_PACKETS, *(traffic.packets for traffic in files)]), files


def written(folder, data, name="capture.pcap"):
    path = folder / name
    path.write_bytes(data)
    return path
