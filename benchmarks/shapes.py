"""The captures that are timed. All are seeded, and hold whole packets."""

import csv
import gzip
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench
from benchmarks.messages import arp_exchange, handshake, lookup, write_frames
from edge_ids.decode.packets import SYN, TCP, UDP
from selection.scenarios.pcap import write_pcap
from selection.scenarios.traffic import Conversations, PacketScript

_HOME, _INTERNET = 10 << 24, 23 << 24
_WEEK_SECONDS = 7 * 86_400


def _talk(conversations: Conversations, exchanges: int) -> None:
    """Six packets to open and close, and four or five for each exchange."""
    traffic = conversations.traffic
    conversations.segment = 1448
    conversations.connect()
    for _ in range(exchanges):
        conversations.send(traffic.around(200, len(conversations), 0.6))
        conversations.send(traffic.around(1100, len(conversations), 0.9), back=True)
        conversations.wait(traffic.rng.exponential(0.5, len(conversations)))
    conversations.close()


def _sessions(
    traffic: PacketScript, flows: int, clients: int, servers: int, seconds: float, exchanges: int
) -> None:
    rng = traffic.rng
    server = rng.integers(servers, size=flows)
    ports = np.array([443, 443, 443, 80, 1883, 8883])[server % 6]
    client = _HOME + 1 + rng.integers(clients, size=flows)
    _talk(traffic.open(rng.uniform(0, seconds, flows), client, _INTERNET + server, ports), exchanges)


def _spoofed_flood(traffic: PacketScript, packets: int, seconds: float) -> None:
    rng = traffic.rng
    traffic.add(
        time=rng.uniform(0, seconds, packets),
        src=rng.integers(_INTERNET, 100 << 24, packets),
        dst=_HOME + 1,
        src_port=rng.integers(1024, 65_536, packets),
        dst_port=80,
        protocol=TCP,
        flags=SYN,
    )


def _floods_and_scans(traffic: PacketScript, packets: int) -> None:
    """20,000 packets a second: half a spoofed flood, a quarter port scans, a quarter host sweeps."""
    rng, seconds, count = traffic.rng, packets / 20_000, packets // 4
    _spoofed_flood(traffic, 2 * count, seconds)
    anywhere = _HOME + rng.integers(1 << 20, size=count)
    for target, port in ((_HOME + 2, rng.integers(1, 65_536, count)), (anywhere, 23)):
        scanner = _HOME + 100 + rng.integers(20, size=count)
        traffic.open(rng.uniform(0, seconds, count), scanner, target, port).packet(SYN)


def _huge_flows(traffic: PacketScript) -> None:
    hosts = np.arange(1, 5)
    downloads = traffic.open(np.zeros(4), _HOME + hosts, _INTERNET + hosts, 443)
    downloads.segment, downloads.bytes_a_second = 1448, 2e6
    downloads.connect().send(240_000_000, back=True).close()


def _sparse_week(traffic: PacketScript) -> None:
    """Twenty devices that report every five minutes, each time with a DNS lookup."""
    rng = traffic.rng
    device = np.arange(20).repeat(_WEEK_SECONDS // 300)
    times = np.tile(np.arange(0, _WEEK_SECONDS, 300), 20) + 15 * device + rng.uniform(0, 5, len(device))
    traffic.open(times, _HOME + 2 + device, _HOME + 1, 53, UDP).ask(35, 90)
    _talk(traffic.open(times + 0.2, _HOME + 2 + device, _INTERNET + device % 5, 8883), exchanges=1)


def _lookups(rng: random.Random) -> Iterator[bytes]:
    """A few names are asked for all the time, and many seldom."""
    for number in range(250_000):
        name = int(50_000 ** rng.random())
        yield from lookup(
            10 + rng.randrange(200), f"h{name}.vendor{name % 2_000}.example", (13 << 24) + name, number
        )


def _handshakes(rng: random.Random) -> Iterator[bytes]:
    for number in range(60_000):
        yield from handshake(
            10 + rng.randrange(200), (13 << 24) + rng.randrange(3_000), number, rng.randbytes(600)
        )


def _arp_storm(rng: random.Random) -> Iterator[bytes]:
    for _ in range(500_000):
        yield from arp_exchange(10 + rng.randrange(50), 100 + rng.randrange(1_000))


def _devices(rng: random.Random) -> Iterator[bytes]:
    for number in range(50_000):
        device = 10 + rng.randrange(4_000)
        server = (13 << 24) + device % 300
        yield from arp_exchange(device, 1)
        yield from lookup(device, f"api.vendor{device % 300}.example", server, number)
        yield from handshake(device, server, number, rng.randbytes(200))


@dataclass(frozen=True)
class Shape:
    title: str
    write: Callable[[Bench, Path], None]


def _generated(title: str, fill: Callable[[PacketScript], None], ipv6: bool = False) -> Shape:
    def write(_: Bench, path: Path) -> None:
        traffic = PacketScript(np.random.default_rng(0))
        fill(traffic)
        write_pcap(path, traffic.packets(), ipv6, numbered=True)

    return Shape(title, write)


def _spoken(title: str, frames: Callable[[random.Random], Iterator[bytes]], microseconds_apart: int) -> Shape:
    return Shape(title, lambda _, path: write_frames(path, frames(random.Random(0)), microseconds_apart))


def _gzip_public_captures(bench: Bench, path: Path) -> None:
    with capture(bench, "real").open("rb") as plain, gzip.open(path, "wb", compresslevel=6) as packed:
        shutil.copyfileobj(plain, packed)


def _join_public_captures(bench: Bench, path: Path) -> None:
    folder = bench.public("captures")
    with (folder / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] != "format" and "ether" in row.values()]
    subprocess.run(
        ["mergecap", "-F", "pcap", "-w", path, *(folder / row["path"] for row in rows)], check=True
    )


_MIXED = partial(_sessions, flows=50_000, clients=200, servers=2_000, seconds=600, exchanges=3)
SHAPES = {
    "large": _generated("10M packets in 500k flows", partial(_MIXED, flows=500_000, seconds=6_000)),
    "mixed": _generated("1M packets in 50k flows", _MIXED),
    "flood": _generated("300k one-packet flows", partial(_spoofed_flood, packets=300_000, seconds=30)),
    "huge": _generated("1M packets in 4 flows", _huge_flows),
    "hosts": _generated(
        "1M packets in 100k flows among 100k hosts",
        partial(_sessions, flows=100_000, clients=60_000, servers=60_000, seconds=600, exchanges=1),
    ),
    "ipv6": _generated("1M IPv6 packets in 50k flows", _MIXED, ipv6=True),
    "week": _generated("A sparse week: 500k packets in 80k flows", _sparse_week),
    "dns": _spoken("250k DNS lookups", _lookups, 1_000),
    "tls": _spoken("60k TLS handshakes", _handshakes, 1_000),
    "arp": _spoken("An ARP storm of 1M frames", _arp_storm, 100),
    "devices": _spoken("4,000 devices, 700k frames", _devices, 5_000),
    "real": Shape("The public Ethernet captures, merged", _join_public_captures),
    "gzip": Shape("The same, gzipped", _gzip_public_captures),
    "small": _generated("2k packets in 100 flows", partial(_MIXED, flows=100)),
    "attacks-1m": _generated("1M", partial(_floods_and_scans, packets=1_000_000)),
    "attacks-10m": _generated("10M", partial(_floods_and_scans, packets=10_000_000)),
}


def capture(bench: Bench, name: str) -> Path:
    path = bench.work / f"{name}.pcap"
    if not path.exists():
        draft = path.with_suffix(".draft")
        SHAPES[name].write(bench, draft)
        draft.rename(path)
    return path
