"""DHCP and DHCPv6 (RFC 2131 and RFC 8415)."""

import struct
from collections.abc import Iterator
from ipaddress import IPv4Network

from edge_ids.batch.addresses import Address
from edge_ids.batch.arrays import Array, one_of
from edge_ids.decode.packets import UDP, Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.facts.addresses import address_from, addresses_in
from edge_ids.facts.fact import Fact, Headers, Mac, text_from
from edge_ids.facts.reader import (
    DHCP6_CLIENT,
    DHCP6_SERVER,
    DHCP_CLIENT,
    DHCP_SERVER,
    MessageReader,
    dpkt_module,
)

_PORTS = (DHCP_SERVER, DHCP_CLIENT, DHCP6_CLIENT, DHCP6_SERVER)
_FIXED_BYTES = 240  # before the options, the last four of them a magic number
_SOLICIT, _ADVERTISE, _REQUEST, _RENEW, _REBIND, _REPLY, _INFORMATION_REQUEST = 1, 2, 3, 5, 6, 7, 11
_CLIENT_ID, _LEASES, _LEASED_ADDRESS, _WANTED_OPTIONS, _DNS_SERVERS, _CLIENT_NAME = 1, 3, 5, 6, 23, 39


class LeaseRequest(Fact, frozen=True, gc=False):
    """A client asks for an address or for settings."""

    mac: Mac  # as the message gives it; in DHCPv6 the frame's
    client_id: bytes  # what the server knows the client by: that MAC, or the identifier of DHCPv6
    host_name: str  # or empty
    relayed: bool  # the client is on another link
    software: bytes  # its options in order, and those it asks for: the same for clients of one make


class Lease(Fact, frozen=True, gc=False):
    """A server's answer. It is only an offer unless `granted`."""

    mac: Mac  # the client's
    client_id: bytes
    address: Address | None  # None in an answer that has settings only
    granted: bool
    seconds: int
    server: Address
    router: Address | None
    network: IPv4Network | None  # from the address and its netmask
    dns_servers: tuple[Address, ...]


class DhcpReader(MessageReader):
    def pick(self, traffic: Traffic, rows: Packets) -> Array:
        picked: Array = (rows["protocol"] == UDP) & one_of(rows["dst_port"], _PORTS)
        return picked

    def parse(self, headers: Headers, body: bytes) -> Iterator[Fact]:
        return (_version_4 if headers.src_ip.version == 4 else _version_6)(headers, body)


def _version_4(headers: Headers, body: bytes) -> Iterator[Fact]:
    (mac,) = struct.unpack_from("28x6s", body)  # whatever length is stated: some tools give 16
    if len(body) < headers.payload_size:  # a short snap length leaves who asked, and what was offered
        body = body[: _FIXED_BYTES - 4].ljust(_FIXED_BYTES, b"\0")
    with dpkt_module("dhcp") as dhcp:
        message = dhcp.DHCP(body)
    options = dict(message.opts) if message.magic == dhcp.DHCP_MAGIC else {}
    kind = options.get(dhcp.DHCP_OPT_MSGTYPE, [message.op])[0]  # BOOTP's 1 and 2 read as discover and offer
    if kind in (dhcp.DHCPDISCOVER, dhcp.DHCPREQUEST, dhcp.DHCPINFORM):
        name = text_from(options.get(dhcp.DHCP_OPT_HOSTNAME, b""))
        software = bytes(options.keys()) + options.get(dhcp.DHCP_OPT_PARAM_REQ, b"")
        yield LeaseRequest(headers, mac, mac, name, bool(message.giaddr), software)
    elif kind in (dhcp.DHCPOFFER, dhcp.DHCPACK):
        routers, servers, dns_servers = (
            addresses_in(options.get(code, b""), 4)
            for code in (dhcp.DHCP_OPT_ROUTER, dhcp.DHCP_OPT_SERVER_ID, dhcp.DHCP_OPT_DNS_SVRS)
        )
        prefix_length = int.from_bytes(options.get(dhcp.DHCP_OPT_NETMASK, b"")[:4]).bit_count()
        has_network = message.yiaddr and prefix_length
        yield Lease(
            headers,
            mac,
            client_id=mac,
            address=address_from(message.yiaddr.to_bytes(4)) if message.yiaddr else None,
            granted=kind == dhcp.DHCPACK,
            seconds=int.from_bytes(options.get(dhcp.DHCP_OPT_LEASE_SEC, b"")[:4]),
            server=servers[0] if servers else headers.src_ip,
            router=routers[0] if routers else None,
            network=IPv4Network((message.yiaddr, prefix_length), strict=False) if has_network else None,
            dns_servers=dns_servers,
        )


def _options_6(body: bytes, start: int) -> dict[int, bytes]:
    """dpkt has no DHCPv6."""
    options: dict[int, bytes] = {}
    while start + 4 <= len(body):
        code, length = struct.unpack_from("!HH", body, start)
        options.setdefault(code, body[start + 4 : start + 4 + length])
        start += 4 + length
    return options


def _version_6(headers: Headers, body: bytes) -> Iterator[Fact]:
    kind, options = body[0], _options_6(body, 4)
    client_id = options.get(_CLIENT_ID, b"")[:130]
    if kind in (_SOLICIT, _REQUEST, _RENEW, _REBIND, _INFORMATION_REQUEST):
        name = options.get(_CLIENT_NAME, b"")  # flags, then a name as DNS writes it
        first_label = name[2 : 2 + name[1]] if len(name) > 1 else b""
        software = bytes(code & 255 for code in options) + options.get(_WANTED_OPTIONS, b"")
        yield LeaseRequest(headers, headers.src_mac, client_id, text_from(first_label), False, software[:255])
    elif kind in (_ADVERTISE, _REPLY):
        leased = _options_6(options.get(_LEASES, b""), 12).get(_LEASED_ADDRESS, bytes(24))
        packed, seconds = struct.unpack_from("!16s4xI", leased)
        yield Lease(
            headers,
            headers.dst_mac,
            client_id,
            address=address_from(packed) if seconds else None,
            granted=kind == _REPLY,
            seconds=seconds,
            server=headers.src_ip,
            router=None,
            network=None,
            dns_servers=addresses_in(options.get(_DNS_SERVERS, b""), 16),
        )
