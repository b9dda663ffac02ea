"""A network to stage traffic on."""

import ipaddress
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array
from selection.scenarios.pcap import mac_of, write_pcap
from selection.scenarios.traffic import PacketScript

SSDP_GROUP, MDNS_GROUP, BROADCAST = (
    int(ipaddress.IPv4Address(a)) for a in ("239.255.255.250", "224.0.0.251", "255.255.255.255")
)
ECHO_REQUEST, ECHO_REPLY, PORT_UNREACHABLE, TIME_EXCEEDED = 8 << 8, 0, 3 << 8 | 3, 11 << 8
_LAN = int(ipaddress.IPv4Address("192.168.0.0"))
_OUTSIDE = int(ipaddress.IPv4Address("198.18.0.0"))  # reserved for benchmarks, so nobody real is named
OUTSIDE_HOSTS = 1 << 17


class Scene(PacketScript):
    """Traffic with a local network, an outside world, and a length in seconds."""

    def __init__(self, rng: np.random.Generator, seconds: float) -> None:
        super().__init__(rng)
        self.seconds = seconds
        self.gateway = _LAN + 257
        self.broker = _LAN + 258
        self.makers: dict[int, int] = {}  # the first three bytes of some hosts' MACs
        self.first_device = self._next_host = _LAN + 266

    def write(self, path: Path, ipv6: bool = False, whole: bool = True) -> None:
        """As the gateway's inner interface sees it: frames of outsiders have the gateway's MAC."""
        packets = self.packets()
        for end in ("src", "dst"):
            outside = (packets[end] >= _OUTSIDE) & (packets[end] < _OUTSIDE + OUTSIDE_HOSTS)
            packets[f"{end}_link"][outside] = self.gateway
        readable = len(self.texts) > 1
        write_pcap(path, packets, ipv6, whole=whole, numbered=readable, texts=self.texts, makers=self.makers)

    def mac(self, host: int) -> bytes:
        return mac_of(host, self.makers)

    def devices(self, count: int) -> Array:
        """Local hosts that nothing has used yet."""
        self._next_host += count
        return np.arange(self._next_host - count, self._next_host)

    def device(self) -> int:
        return int(self.devices(1)[0])

    def outsiders(self, count: int) -> Array:
        return np.asarray(_OUTSIDE + self.rng.integers(1, OUTSIDE_HOSTS, count))

    def outsider(self) -> int:
        return int(self.outsiders(1)[0])

    def anyone(self) -> int:
        return self.device() if self.chance(0.5) else self.outsider()

    def high_port(self) -> int:
        return int(self.rng.integers(1024, 65_535))

    def moment(self) -> float:
        return float(self.rng.uniform(0, 0.5 * self.seconds))

    def throughout(self, period: float, jitter: float = 0.05, most: int = 3000) -> Array:
        """Times about a period apart, until the end or until there are `most`."""
        count = int(np.clip(self.seconds / period, 1, most))
        return self.ticks(self.rng.uniform(0, min(period, self.seconds)), count, period, jitter)
