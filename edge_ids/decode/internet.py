"""Decoding steps for IP and transport headers."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.layer import DONE, IP, LATER_FRAGMENT, MALFORMED, PROTOCOL, Kind, Layer, Next, Step
from edge_ids.decode.packets import ICMP, ICMP6, IPV4, IPV6, TCP, UDP
from edge_ids.decode.tunnels import open_tunnels

_TRANSPORT = PROTOCOL + TCP  # stands for every protocol that is no extension header
_FRAGMENT, _AUTHENTICATION = 44, 51
_OPTION_HEADERS = (0, 43, 60, 135)
_EXTENSIONS = np.array([_FRAGMENT, _AUTHENTICATION, *_OPTION_HEADERS])
_AFTER_IPV6 = np.full(256, _TRANSPORT)
_AFTER_IPV6[_EXTENSIONS] = PROTOCOL + _EXTENSIONS
_MAX_OFFLOADED_BYTES = 1 << 20

_IPV4_HEADER = np.dtype(
    {
        "names": ["first", "size", "id", "fragment", "ttl", "protocol", "src", "dst"],
        "formats": ["u1", ">u2", ">u2", ">u2", "u1", "u1", "u4", "u4"],
        "offsets": [0, 2, 4, 6, 8, 9, 12, 16],
    }
)
_IPV6_HEADER = np.dtype(
    {
        "names": ["first", "size", "protocol", "hops", "src", "dst"],
        "formats": ["u1", ">u2", "u1", "u1", "2u8", "2u8"],
        "offsets": [0, 4, 6, 7, 8, 24],
    }
)
_TRANSPORT_HEADER = np.dtype(
    {
        "names": ["src", "dst", "seq", "length", "flags"],
        "formats": [">u2", ">u2", ">u4", "u1", "u1"],
        "offsets": [0, 2, 4, 12, 13],
        "itemsize": 16,
    }
)


def _either_ip(layer: Layer) -> Next:
    return np.where(layer.read("u1") >> 4 == 6, IPV6, IPV4), 0


def _ipv4(layer: Layer) -> Next:
    header, found = layer.read(_IPV4_HEADER), layer.found
    found["src_ip"], found["dst_ip"] = header["src"], header["dst"]
    found["protocol"], found["ttl"], found["ip_id"] = header["protocol"], header["ttl"], header["id"]
    _store_network(layer, 4, header["size"], 0)
    first, is_later = header["first"].copy(), header["fragment"].astype(np.uint16) & 0x1FFF > 0
    is_broken = first - np.uint8(0x45) > 10  # version 4, and a header of 5 to 15 words
    kind: Array | Kind = _TRANSPORT
    if (is_broken | is_later).any():
        kind = np.where(is_broken, MALFORMED, np.where(is_later, LATER_FRAGMENT, kind))
    return kind, 4 * (first & 15)


def _ipv6(layer: Layer) -> Next:
    header, found = layer.read(_IPV6_HEADER), layer.found
    found["src_ip"], found["dst_ip"] = header["src"], header["dst"]
    found["protocol"], found["ttl"] = header["protocol"], header["hops"]
    _store_network(layer, 6, header["size"], 40)
    return np.where(header["first"] >> 4 == 6, _AFTER_IPV6.take(header["protocol"]), MALFORMED), 40


def _store_network(layer: Layer, version: int, stated: Array, uncounted: int) -> None:
    """Offloading leaves the length at zero, for a packet that fills its frame and may pass 64 KiB."""
    packets, found, size = layer.packets, layer.found, stated.astype(np.uint32)
    if np.count_nonzero(size) < len(size):
        rest = packets["frame_at"] + packets["wire_size"] - layer.position - uncounted
        size = np.where(size, size, rest.clip(0, _MAX_OFFLOADED_BYTES))
    found["ip_size"], found["network_at"] = size + uncounted, layer.position
    found["ip_version"], found["ether_type"] = version, IPV4 if version == 4 else IPV6


def _after_extension(layer: Layer) -> Array:
    layer.found["protocol"] = protocol = layer.read("u1")
    return _AFTER_IPV6.take(protocol)


def _options(layer: Layer) -> Next:
    return _after_extension(layer), 8 + 8 * layer.number("u1", 1)


def _authentication(layer: Layer) -> Next:
    return _after_extension(layer), 8 + 4 * layer.number("u1", 1)


def _fragment(layer: Layer) -> Next:
    is_later = layer.number(">u2", 2) >> 3 > 0
    return np.where(is_later, LATER_FRAGMENT, _after_extension(layer)), 8


def _transport(layer: Layer) -> Next:
    header, packets, found, position = (
        layer.read(_TRANSPORT_HEADER),
        layer.packets,
        layer.found,
        layer.position,
    )
    protocol, size = packets["protocol"], packets["ip_size"].astype(np.int32)
    size += packets["network_at"] - position
    # A scanner's tiny first fragment holds the ports, but not the flags.
    is_tcp, is_udp = (protocol == TCP) & (size >= 4), (protocol == UDP) & (size >= 4)
    has_flags = is_tcp & (size >= 14)
    is_icmp, has_ports = (protocol == ICMP) | (protocol == ICMP6), is_tcp | is_udp
    src, dst = header["src"].astype(np.uint16), header["dst"].astype(np.uint16)
    if is_icmp.any():
        found["icmp_type"], found["icmp_code"] = (src >> 8) * is_icmp, (src & 255) * is_icmp
    found["src_port"], found["dst_port"] = src * has_ports, dst * has_ports
    found["tcp_flags"] = header["flags"].copy() * has_flags
    found["tcp_seq"] = header["seq"] if has_flags.all() else header["seq"].astype(np.uint32) * has_flags
    has_payload = has_ports | is_icmp
    length = (header["length"].copy() >> 4) * has_flags * np.uint8(4)
    length += (has_payload & ~has_flags) * np.uint8(8)
    found["payload_size"] = np.maximum(size - length, 0) * has_payload
    found["transport_at"], found["payload_at"] = position, position + length
    needed = has_flags * np.uint8(10) + has_ports * np.uint8(4)  # up to the flags, or the ports
    is_broken = (position + needed > packets["frame_end"]) | (size < 0)
    kind, skipped = (DONE, 0) if is_tcp.all() else open_tunnels(protocol, src * is_udp, dst * is_udp)
    return np.where(is_broken, MALFORMED, kind) if is_broken.any() else kind, skipped


INTERNET_STEPS: dict[Kind, Step] = {
    IP: _either_ip,
    IPV4: _ipv4,
    IPV6: _ipv6,
    **{PROTOCOL + protocol: _options for protocol in _OPTION_HEADERS},
    PROTOCOL + _AUTHENTICATION: _authentication,
    PROTOCOL + _FRAGMENT: _fragment,
    _TRANSPORT: _transport,
}
