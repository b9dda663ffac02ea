"""Capture files in every variant of their formats, from records of a time and a frame."""

import struct

from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.packets import NO_PACKETS, Packets

START_MS = 1_700_000_000_000


def stamped(frames, start=START_MS, step=10):
    return [(start + step * number, bytes(frame)) for number, frame in enumerate(frames)]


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


def read(*paths):
    files = CaptureFiles(paths)
    return Packets.join([NO_PACKETS, *(traffic.packets for traffic in files)]).records(), files


def written(folder, data, name="capture.pcap"):
    path = folder / name
    path.write_bytes(data)
    return path
