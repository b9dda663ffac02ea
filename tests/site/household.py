"""Days of a home network's frames, packed by hand since scapy would take minutes over them."""

import ipaddress
import struct
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import dpkt

from edge_ids.decode.packets import ACK, FIN, PSH, SYN, TCP, UDP
from edge_ids.detectors import DETECTORS

DEVICE_DETECTORS = [each for each in DETECTORS if each.__module__.startswith("edge_ids.detectors.devices.")]
START = 1_700_000_000  # seconds, as all times here are; the others count from it
MINUTE, HOUR, DAY = 60, 3600, 86_400
_SEGMENT, _KEPT_PAYLOAD = 1448, 600
_EVERYBODY = "ff:ff:ff:ff:ff:ff"


class Node(NamedTuple):
    address: str
    mac: str
    ttl: int = 64


ROUTER = Node("192.168.1.1", "00:1c:7f:00:00:01")


def device(number, address=None):
    return Node(address or f"192.168.1.{number}", f"24:6f:28:00:{number >> 8:02x}:{number & 255:02x}")


def remote(address, router=ROUTER):
    return Node(address, router.mac, 52)


@lru_cache(4096)
def _packed(text):
    return (
        bytes.fromhex(text.replace(":", ""))
        if len(text) == 17 and text[2::3] == ":::::"
        else ipaddress.ip_address(text).packed
    )


class Household:
    def __init__(self, start=START):
        self.start, self.frames, self._ports = start, [], count()

    def send(self, time, source, target, ports, payload=b"", flags=None):
        """A datagram, or a segment if it has flags. A payload may be just a size."""
        size, payload = (payload, b"") if isinstance(payload, int) else (len(payload), payload)
        if flags is None:
            protocol, header = UDP, struct.pack("!4H", *ports, 8 + size, 0)
        else:
            protocol, header = TCP, struct.pack("!2H2I2B3H", *ports, 0, 0, 0x50, flags, 65_535, 0, 0)
        ends = _packed(source.address) + _packed(target.address)
        if len(ends) == 8:
            ip = struct.pack("!3H4x2B2x", 0x0800, 0x4500, 20 + len(header) + size, source.ttl, protocol)
        else:
            ip = struct.pack("!HIH2B", 0x86DD, 6 << 28, len(header) + size, protocol, source.ttl)
        self._add(
            time,
            source,
            target.mac,
            ip + ends + header + payload[:_KEPT_PAYLOAD],
            size - len(payload[:_KEPT_PAYLOAD]),
        )

    def connect(self, time, client, server, port):
        """Returns the connection, for `exchange`."""
        ports = 40_000 + next(self._ports) % 20_000, port
        self.send(time, client, server, ports, flags=SYN)
        self.send(time + 0.02, server, client, ports[::-1], flags=SYN | ACK)
        return client, server, ports

    def exchange(self, time, connection, request=120, answer=80):
        """At 1.4 MB a second. Returns when it ends."""
        client, server, ports = connection
        for sender, receiver, own, message in (
            (client, server, ports, request),
            (server, client, ports[::-1], answer),
        ):
            whole = isinstance(message, bytes)
            for part in (
                [message] if whole else [min(_SEGMENT, message - at) for at in range(0, message, _SEGMENT)]
            ):
                self.send(time := time + 0.001, sender, receiver, own, part, PSH | ACK)
            if not message:
                self.send(time := time + 0.001, sender, receiver, own, flags=ACK)
        return time

    def call(self, time, client, server, port=443, request=300, answer=900, name=None):
        """A connection of one exchange, after a look-up if the server has a name."""
        if name:
            self.look_up(time - 0.05, client, name, server.address)
        connection = self.connect(time, client, server, port)
        end = self.exchange(time + 0.04, connection, request, answer)
        self.send(end + 0.01, client, server, connection[2], flags=FIN | ACK)

    def look_up(self, time, client, name, address):
        packed, port = _packed(address), 40_000 + next(self._ports) % 20_000
        kind = 1 if len(packed) == 4 else 28
        question = _dns_name(name) + struct.pack("!2H", kind, 1)
        answer = struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(packed)) + packed
        resolver = ROUTER if ":" not in client.address else ROUTER._replace(address="fe80::1")
        self.send(time, client, resolver, (port, 53), struct.pack("!6H", 1, 0x0100, 1, 0, 0, 0) + question)
        self.send(
            time + 0.01,
            resolver,
            client,
            (53, port),
            struct.pack("!6H", 1, 0x8180, 1, 1, 0, 0) + question + answer,
        )

    def announce_name(self, time, node, name):
        packed = _packed(node.address)
        record = _dns_name(f"{name}.local") + struct.pack("!2HIH", 1, 1, 120, 4) + packed
        group = Node("224.0.0.251", "01:00:5e:00:00:fb")
        self.send(time, node, group, (5353, 5353), struct.pack("!6H", 0, 0x8400, 0, 1, 0, 0) + record)

    def lease(self, time, node, name=""):
        named = [(12, name.encode())] * bool(name)
        request = dpkt.dhcp.DHCP(chaddr=_packed(node.mac), opts=[(53, b"\3"), *named])
        self.send(
            time,
            node._replace(address="0.0.0.0"),
            Node("255.255.255.255", _EVERYBODY),
            (68, 67),
            bytes(request),
        )
        grant = dpkt.dhcp.DHCP(
            op=2, chaddr=_packed(node.mac), yiaddr=int.from_bytes(_packed(node.address)), opts=[(53, b"\5")]
        )
        self.send(time + 0.01, ROUTER, node, (67, 68), bytes(grant))

    def arp(self, time, node, other, answering=False):
        fields = {"sha": _packed(node.mac), "spa": _packed(node.address), "tpa": _packed(other.address)}
        message = dpkt.arp.ARP(op=1 + answering, **fields)
        self._add(time, node, other.mac if answering else _EVERYBODY, b"\x08\x06" + bytes(message), 0)

    def routine(self, client, start=0, end=2 * DAY, every=HOUR):
        """Reports to a cloud whose address is another each time."""
        for number, time in enumerate(range(start, end, every)):
            self.call(time + 1, client, remote(f"52.1.{number % 200}.7"), name="eu.api.vendor.example.com")
        return self

    def write(self, path):
        self.frames.sort(key=lambda frame: frame[0])
        with path.open("wb") as file:
            file.write(struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 1))
            for time, frame, missing in self.frames:
                stamp = divmod(round((self.start + time) * 1e6), 10**6)
                file.write(struct.pack("<4I", *stamp, len(frame), len(frame) + missing) + frame)
        return path

    def _add(self, time, source, target_mac, body, missing):
        self.frames.append((time, _packed(target_mac) + _packed(source.mac) + body, missing))


def _dns_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"
