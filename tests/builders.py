"""Decoded packets, made directly."""

import numpy as np

from edge_ids.batch.arrays import join_records
from edge_ids.decode.frames import PADDING
from edge_ids.decode.packets import ACK, PACKET, SYN, TCP, UDP, Packets
from edge_ids.decode.traffic import Traffic, packet_end
from edge_ids.flows.meter import Meter
from edge_ids.flows.stream import snapshots
from edge_ids.flows.timeouts import Timeouts


def packets(times, src=1, dst=2, **fields):
    """Hosts are numbered from 10.0.0.0."""
    made = np.zeros(len(times), PACKET)
    made["time"] = times
    for name, host in (("src_ip", src), ("dst_ip", dst)):
        made[name][:, 0] = np.asarray((10 << 24) + np.asarray(host), np.uint32).byteswap()
    usual = {"ip_version": 4, "protocol": TCP, "src_port": 40_000, "dst_port": 80, "ip_size": 60}
    for name, value in (usual | fields).items():
        made[name] = value
    return made


def chatter(seed, count):
    """Random packets among a few endpoints, with bursts and silences."""
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 5, 300, 2000, 15_000], count, p=[0.2, 0.3, 0.3, 0.18, 0.02])
    payload = rng.choice([0, 20, 1400], count)
    return packets(
        1_000_000 + np.cumsum(gaps),
        src=rng.integers(1, 4, count),
        dst=rng.integers(1, 4, count),
        src_port=rng.integers(1, 3, count),
        dst_port=rng.integers(1, 3, count),
        protocol=rng.choice([TCP, UDP], count, p=[0.8, 0.2]),
        tcp_flags=rng.integers(0, 32, count),
        payload_size=payload,
        ip_size=payload + 40,
    )


def in_order(*parts):
    joined = join_records(parts)
    return joined.take(np.argsort(joined["time"], kind="stable"))


def as_table(stream):
    return stream if isinstance(stream, Packets) else Packets.of(stream)


def as_traffic(stream, data=PADDING):
    return Traffic(as_table(stream), data)


def bytes_of(traffic, row, start="frame_at"):
    """A whole frame, or a packet from one of its other positions on."""
    end = row["frame_end"] if start == "frame_at" else packet_end(row)
    return bytes(traffic.data[row[start] : end])


def metered(stream):
    return join_records(list(snapshots([as_traffic(stream)], Meter(Timeouts()))))


def detect(pipeline, stream, batch=4096, **options):
    """All of a pipeline's events on the packets."""
    events = []
    for start in range(0, len(stream), batch):
        piece = stream[start : start + batch]
        events += pipeline.feed(as_traffic(piece), int(piece["time"][-1]), **options)
    return events + pipeline.finish()


def probes(start=1000, count=100, gap=10, **fields):
    """Unanswered SYNs, to one port after another unless told otherwise."""
    numbers = np.arange(count)
    usual = {"dst_port": 1 + numbers % 65_535, "src_port": 1024 + numbers % 60_000, "tcp_flags": SYN}
    return packets(start + gap * numbers, **usual | fields)


def answers(requests, delay=1, **fields):
    """One packet back for each."""
    made = requests.copy()
    made["time"] += delay
    made["ip_id"] += delay  # or it would pass for a second copy of an earlier packet
    for part in ("ip", "port", "mac"):
        made[f"src_{part}"], made[f"dst_{part}"] = requests[f"dst_{part}"], requests[f"src_{part}"]
    for name, value in fields.items():
        made[name] = value
    return made


def connections(syns, asked=0, answered=0, closing=0):
    """A handshake for each SYN, then messages of these sizes, then a last packet with these flags."""
    accepts = answers(syns, tcp_flags=SYN | ACK)
    requests = answers(accepts, 2, tcp_flags=ACK, payload_size=asked, ip_size=40 + asked)
    parts = [syns, accepts, answers(accepts, tcp_flags=ACK), requests]
    if answered:
        parts.append(answers(requests, tcp_flags=ACK, payload_size=answered, ip_size=40 + answered))
    if closing:
        parts.append(answers(accepts, 6, tcp_flags=closing))
    return in_order(*parts)


def started(events):
    return [(each.attack_class, each.src_ip, each.dest_ip) for each in events if each.kind == "started"]
