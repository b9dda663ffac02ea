"""Traffic on a cable between two hosts, for a given number of seconds."""

import random
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from benchmarks.harness import Bench
from benchmarks.messages import arp_exchange, chat, lookup
from benchmarks.sender import Sender
from benchmarks.shapes import capture
from tests.support.network import Host

FLOOD_RATE = 100_000
_DEVICES, _CONNECTION_RATE, _PORT = 50, 2_000, 8080


@dataclass(frozen=True)
class Cable:
    bench: Bench
    sender: Host
    watched: Host

    def offload(self, enabled: bool) -> None:
        features = [word for name in ("tso", "gso", "gro") for word in (name, "on" if enabled else "off")]
        for host in (self.sender, self.watched):
            with host.entered():
                subprocess.run(["ethtool", "-K", "eth0", *features], check=True, capture_output=True)


def _ticks(rate: float, seconds: float) -> Iterator[int]:
    began = time.monotonic()
    for tick in count():
        if (elapsed := time.monotonic() - began) >= seconds:
            return
        time.sleep(max(tick / rate - elapsed, 0))
        yield tick


def idle(_: Cable, seconds: float) -> None:
    time.sleep(seconds)


def quiet_site(cable: Cable, seconds: float) -> None:
    """Each device reports every five seconds, and now and then looks up its server or asks for the router."""
    rng = random.Random(0)
    for tick in _ticks(_DEVICES / 5, seconds):
        device = 10 + tick % _DEVICES
        server = (13 << 24) + device % 7
        frames = chat(device, server, 40_000 + device, 8883, rng.randbytes(120), rng.randbytes(30), tick)
        frames += lookup(device, f"api.vendor{device % 7}.example", server, tick) * (rng.random() < 0.1)
        cable.sender.inject(frames + arp_exchange(device, 1) * (rng.random() < 0.1))


def stream(cable: Cable, seconds: float, streams: int = 1) -> None:
    with cable.watched.entered():
        server = subprocess.Popen(["iperf3", "--server", "--one-off", "--forceflush"], stdout=subprocess.PIPE)
    with server, cable.sender.entered():
        try:
            next(line for line in server.stdout or () if b"listening" in line)
            options = [
                "--bitrate",
                str(10**9 // streams),
                "--parallel",
                str(streams),
                "--time",
                str(round(seconds)),
            ]
            subprocess.run(["iperf3", "-c", cable.watched.address, *options], check=True, capture_output=True)
        finally:
            server.kill()


def connections(cable: Cable, seconds: float) -> None:
    """Real ones from fifty addresses, each with a request and an answer."""
    sources = [f"{cable.sender.address.rpartition('.')[0]}.{100 + number}" for number in range(_DEVICES)]
    cable.sender.ip(*(f"address replace {source}/24 dev eth0" for source in sources))
    with cable.watched.entered():
        server = socket.create_server((cable.watched.address, _PORT))
    with server, cable.sender.entered():
        for tick in _ticks(_CONNECTION_RATE, seconds):
            with socket.create_connection(server.getsockname(), 5, (sources[tick % _DEVICES], 0)) as client:
                client.sendall(b"GET /state/%d HTTP/1.1\r\nHost: hub.example\r\n\r\n" % tick)
                with server.accept()[0] as accepted:
                    accepted.recv(4096)
                    accepted.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 400\r\n\r\n" + bytes(400))
                client.recv(4096)


def flood(cable: Cable, seconds: float) -> None:
    with cable.sender.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("eth0", 0))
        Sender(capture(cable.bench, "flood")).send(wire, FLOOD_RATE, seconds)
