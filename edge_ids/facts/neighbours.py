"""ARP, and IPv6 neighbour discovery (RFC 826 and RFC 4861)."""

import struct
from collections.abc import Iterable, Iterator
from enum import Enum
from ipaddress import IPv6Network

from edge_ids.batch.addresses import Address
from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ARP, ICMP6, Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.facts.addresses import address_from, addresses_in
from edge_ids.facts.fact import Fact, Headers, Mac
from edge_ids.facts.reader import MessageReader

_ARP, _ARP_FOR_IPV4 = struct.Struct("!2x4sH6s4s6x4s"), b"\x08\0\6\4"
_NO_ADDRESS = bytes(4)
_ROUTER_ADVERTISEMENT, _ADVERTISEMENT = 134, 136  # a solicitation lies between
_SOURCE_MAC, _TARGET_MAC, _PREFIX, _DNS_SERVERS = 1, 2, 3, 25
_PREFERENCES = (0, 1, 0, -1)  # RFC 4191, by the two bits
_ON_LINK_OR_AUTONOMOUS = 0xC0


class Manner(Enum):
    ASKING = "asking"  # the sender's address, in a request for another
    ANSWERING = "answering"  # a reply, whether or not anybody asked
    ANNOUNCING = "announcing"  # to all: gratuitous ARP, or an advertisement to a group


ASKING, ANSWERING, ANNOUNCING = Manner  # reading a member from its class is slow
_MANNERS = {1: ASKING, 2: ANSWERING}  # by ARP's operation


class Claim(Fact, frozen=True, gc=False):
    """`address` is said to be at `mac`. Anybody can say so, and the frame may be from another MAC."""

    address: Address
    mac: Mac
    manner: Manner
    peer: Address  # who is asked for or answered


class AddressProbe(Fact, frozen=True, gc=False):
    """A host that has no address yet asks whether `address` is free."""

    address: Address
    mac: Mac


class RouterAdvertisement(Fact, frozen=True, gc=False):
    router: Address
    mac: Mac
    lifetime: int  # seconds as a default router; 0 from one that only announces prefixes or routes
    preference: int  # -1, 0 or 1
    prefixes: tuple[IPv6Network, ...]  # of this link
    dns_servers: tuple[Address, ...]


class NeighbourReader(MessageReader):
    source_share = 600  # a /24 swept twice
    tier_shares = (500, 2_000, 800, 600, 400)

    def pick(self, traffic: Traffic, rows: Packets) -> Array:
        kind = rows["icmp_type"]
        is_discovery = (
            (rows["protocol"] == ICMP6) & (kind >= _ROUTER_ADVERTISEMENT) & (kind <= _ADVERTISEMENT)
        )
        # Hosts drop discovery that has passed a router.
        picked: Array = (rows["ether_type"] == ARP) | (is_discovery & (rows["ttl"] == 255))
        return picked

    def parse(self, headers: Headers, body: bytes) -> Iterable[Fact]:
        if headers.protocol != ICMP6:
            return _arp(headers, body)
        return (_router if body[0] == _ROUTER_ADVERTISEMENT else _discovery)(headers, body)


def _arp(headers: Headers, body: bytes) -> Iterable[Fact]:
    form, operation, mac, address, peer = _ARP.unpack_from(body)
    if form != _ARP_FOR_IPV4 or not (manner := _MANNERS.get(operation)):
        return ()
    if address != _NO_ADDRESS:
        manner = ANNOUNCING if address == peer else manner
        return (Claim(headers, address_from(address), mac, manner, address_from(peer)),)
    return (AddressProbe(headers, address_from(peer), mac),) if manner is ASKING and address != peer else ()


def _options(body: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """dpkt knows no options of neighbour discovery. Lengths count eight bytes, the first two included."""
    while start + 2 <= len(body) and (end := start + 8 * body[start + 1]) > start and end <= len(body):
        yield body[start], body[start + 2 : end]
        start = end


def _discovery(headers: Headers, body: bytes) -> Iterator[Fact]:
    kind, packed = struct.unpack_from("B7x16s", body)
    target, options = address_from(packed), dict(_options(body, 24))
    if kind == _ADVERTISEMENT:
        manner = ANNOUNCING if headers.dst_ip.is_multicast else ANSWERING
        yield Claim(headers, target, options.get(_TARGET_MAC, headers.src_mac)[:6], manner, headers.dst_ip)
    elif headers.src_ip.is_unspecified:
        yield AddressProbe(headers, target, headers.src_mac)
    else:
        yield Claim(headers, headers.src_ip, options.get(_SOURCE_MAC, headers.src_mac)[:6], ASKING, target)


def _router(headers: Headers, body: bytes) -> Iterator[Fact]:
    flags, lifetime = struct.unpack_from("!5xBH8x", body)
    mac, prefixes, dns_servers = headers.src_mac, [], list[Address]()
    for kind, value in _options(body, 16):
        if kind == _SOURCE_MAC:
            mac = value[:6]
        elif kind == _PREFIX:
            length, use, valid_seconds, packed = struct.unpack_from("!BBI8x16s", value)
            if valid_seconds and use & _ON_LINK_OR_AUTONOMOUS and length <= 128:
                prefixes.append(IPv6Network((packed, length), strict=False))
        elif kind == _DNS_SERVERS:
            dns_servers += addresses_in(value[6:], 16)
    preference = _PREFERENCES[flags >> 3 & 3]
    yield RouterAdvertisement(
        headers, headers.src_ip, mac, lifetime, preference, tuple(prefixes), tuple(dns_servers)
    )
