"""The daemon's memory under floods of many kinds, each sent as fast as this machine can."""

import json
import random
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import click

from benchmarks.harness import Bench, table
from benchmarks.messages import arp_exchange, chat, datagram, handshake, lookup, syn, write_frames
from benchmarks.sender import Sender
from benchmarks.sensors import OURS, SENSORS, Sensor
from tests.support.network import Host

_FRAMES, _NO_LIMIT = 300_000, 10**8
_START_SECONDS, _SECONDS_A_REPEAT = 2, 4


def _far(rng: random.Random) -> int:
    return rng.randrange(1 << 24, 200 << 24)


def _near(rng: random.Random) -> int:
    return rng.randrange(256, 1 << 24)


def _port(rng: random.Random) -> int:
    return rng.randrange(1024, 65_536)


def _lookup(rng: random.Random) -> list[bytes]:
    name = f"{rng.randbytes(20).hex()}.domain{rng.randrange(10_000)}.example"
    return lookup(_near(rng), name, _far(rng), rng.randrange(1 << 20))


def _login(rng: random.Random) -> list[bytes]:
    request = b"GET / HTTP/1.1\r\nAuthorization: Basic %s\r\n\r\n" % rng.randbytes(6).hex().encode()
    return chat(_near(rng), 2, _port(rng), 80, request, b"HTTP/1.1 401 Unauthorized\r\n\r\n", 1)


# Each gives the frames of one exchange.
FLOODS: dict[str, Callable[[random.Random], list[bytes]]] = {
    "SYNs from forged outside addresses": lambda rng: [syn(_far(rng), 1, _port(rng), 80)],
    "SYNs from forged local addresses and MACs": lambda rng: [syn(_near(rng), 1, _port(rng), 80)],
    "Datagrams of 1,100 bytes": lambda rng: [datagram(_far(rng), 1, _port(rng), _port(rng), bytes(1100))],
    "20 hosts that scan all ports of all hosts": lambda rng: [
        syn(10 + rng.randrange(20), _near(rng), _port(rng), rng.randrange(65_536))
    ],
    "ARP between forged hosts": lambda rng: arp_exchange(_near(rng), _near(rng)),
    "DNS look-ups of random names by forged devices, answered": _lookup,
    "TLS connections of forged devices": lambda rng: handshake(
        _near(rng), _far(rng), rng.randrange(1 << 20), rng.randbytes(100)
    ),
    "Refused logins of forged devices": _login,
}


def _capture(bench: Bench, title: str) -> Path:
    path, rng = bench.work / f"flood-{list(FLOODS).index(title)}.pcap", random.Random(0)
    if not path.exists():
        frames: Iterator[bytes] = chain.from_iterable(iter(lambda: FLOODS[title](rng), None))
        write_frames(path.with_suffix(".draft"), islice(frames, _FRAMES), 1)
        path.with_suffix(".draft").rename(path)
    return path


def _endure(bench: Bench, sender: Host, watched: Host, titles: Sequence[str]) -> list[str]:
    seconds = _SECONDS_A_REPEAT * bench.repeat
    with tempfile.TemporaryDirectory() as folder, sender.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("eth0", 0))
        with closing(Sensor(watched, SENSORS[OURS], Path(folder))) as daemon:
            time.sleep(_START_SECONDS)
            rates = [Sender(_capture(bench, title)).send(wire, _NO_LIMIT, seconds) for title in titles]
            peaks = daemon.peak_megabytes()
        counts = json.loads(daemon.lines()[-1])["stats"]["capture"]
    read = 1 - counts["kernel_drops"] / counts["kernel_packets"]
    return [
        f"{round(sum(rates) / len(rates), -4):,.0f}",
        f"{read:.0%}",
        f"{max(peaks):.0f} MB, {sum(peaks):.0f} MB",
    ]


def memory(bench: Bench) -> str:
    """Peak memory of `run` under each kind of flood, and under all in turn. Needs root."""
    rows = []
    with closing(Host("10.9.0.1")) as sender, closing(Host("10.9.0.2")) as watched:
        sender.cable(watched, addressed=False)
        for name, titles in ({title: [title] for title in FLOODS} | {"All in turn": list(FLOODS)}).items():
            rows.append([name, *_endure(bench, sender, watched, titles)])
            click.echo(rows[-1], err=True)
    return table(["Flood", "Packets a second", "Read", "Its largest process, and all"], rows)
