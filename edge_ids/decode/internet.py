"""Decoding steps for IP, tunnels and transport headers."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.layer import ETHERNET, IP, NOTHING, PROTOCOL, Layer, Next, Step
from edge_ids.decode.packets import GRE, ICMP, ICMP6, IPV4, IPV6, LATER_FRAGMENT, TCP, UDP

TRANSPORT = PROTOCOL + 256  # any protocol that has no step of its own
_FRAGMENT, _AUTHENTICATION = 44, 51
_OPTION_HEADERS = (0, 43, 60, 135)
VXLAN_PORTS, GENEVE_PORT = (4789, 8472), 6081
_IP_IN_IP = (4, 41)
_BRIDGED_ETHERNET, _ERSPAN, _ERSPAN_3 = 0x6558, 0x88BE, 0x22EB
_MAX_OFFLOADED_BYTES = 1 << 20

_IPV4 = np.dtype(
    {
        "names": ["first", "size", "id", "fragment", "ttl", "protocol", "src", "dst"],
        "formats": ["u1", ">u2", ">u2", ">u2", "u1", "u1", "u4", "u4"],
        "offsets": [0, 2, 4, 6, 8, 9, 12, 16],
    }
)
_IPV6 = np.dtype([("first", "u4"), ("size", ">u2"), ("protocol", "u1"), ("hops", "u1"), ("ends", "4u8")])
_PORTS = np.dtype(
    [("src", ">u2"), ("dst", ">u2"), ("seq", ">u4"), ("ack", "V4"), ("length", "u1"), ("flags", "u1")]
)


def _kinds_by_protocol(with_steps: tuple[int, ...]) -> Array:
    kinds = np.full(256, TRANSPORT)
    kinds[list(with_steps)] = PROTOCOL + np.array(with_steps)
    kinds[list(_IP_IN_IP)] = IP
    return kinds


_AFTER_IPV4 = _kinds_by_protocol((GRE,))
_AFTER_IPV6 = _kinds_by_protocol((GRE, _FRAGMENT, _AUTHENTICATION, *_OPTION_HEADERS))


def _ip(layer: Layer) -> Next:
    version = layer.read("u1") >> 4
    layer.store("ip_version", version)
    layer.store("ether_type", np.where(version == 6, IPV6, IPV4))
    layer.store("network_at", layer.position)
    kind, length = np.full((2, len(version)), NOTHING)
    for chosen, step in ((version == 4, _ipv4), (version == 6, _ipv6)):
        if chosen.any():
            kind[chosen], length[chosen] = step(layer.where(chosen))
    return kind, length


def _ipv4(layer: Layer) -> Next:
    header = layer.read(_IPV4)
    for field in ("src", "dst"):
        words = layer.progress.packets[f"{field}_ip"]
        words[:, 0][layer.rows], words[:, 1][layer.rows] = header[field], 0
    _store_size(layer, header["size"], 0)
    layer.store("protocol", header["protocol"])
    layer.store("ip_id", header["id"])
    layer.store("ttl", header["ttl"])
    layer.where(header["fragment"] & 0x1FFF > 0).store("uncounted", LATER_FRAGMENT)
    length = 4 * (header["first"] & 15)
    has_ports = (header["fragment"] & 0x1FFF == 0) & (length >= 20)
    return np.where(has_ports, _AFTER_IPV4[header["protocol"]], NOTHING), length


def _ipv6(layer: Layer) -> Next:
    header = layer.read(_IPV6)
    layer.store("src_ip", header["ends"][:, :2])
    layer.store("dst_ip", header["ends"][:, 2:])
    _store_size(layer, header["size"], 40)
    layer.store("ttl", header["hops"])
    layer.store("protocol", header["protocol"])
    return _AFTER_IPV6[header["protocol"]], 40


def _store_size(layer: Layer, stated: Array, uncounted: int) -> None:
    """Offloading leaves the length at zero, for a packet that fills its frame and may pass 64 KiB."""
    size = stated.astype(np.int64) + uncounted
    if not stated.all():
        frames = layer.progress.frames
        rest = frames.start[layer.rows] + frames.sent[layer.rows] - layer.position
        size = np.where(stated == 0, rest.clip(0, _MAX_OFFLOADED_BYTES), size)
    layer.store("ip_size", size)
    layer.progress.ip_end[layer.rows] = layer.position + size


def _after_extension(layer: Layer) -> Array:
    protocol = layer.read("u1")
    layer.store("protocol", protocol)
    kinds: Array = _AFTER_IPV6[protocol]
    return kinds


def _options(layer: Layer) -> Next:
    return _after_extension(layer), 8 + 8 * layer.number("u1", 1)


def _authentication(layer: Layer) -> Next:
    return _after_extension(layer), 8 + 4 * layer.number("u1", 1)


def _fragment(layer: Layer) -> Next:
    lacks_ports = (layer.number(">u2", 2) >> 3 > 0) & np.isin(layer.read("u1"), (TCP, UDP, GRE))
    layer.where(lacks_ports).store("uncounted", LATER_FRAGMENT)
    return np.where(lacks_ports, NOTHING, _after_extension(layer)), 8


def _transport(layer: Layer) -> Next:
    header = _complete(layer)
    to_port = header["dst"] * (layer.progress.packets["protocol"][layer.rows] == UDP)
    is_vxlan, is_geneve = np.isin(to_port, VXLAN_PORTS), to_port == GENEVE_PORT
    if not (is_vxlan | is_geneve).any():
        return NOTHING, 0
    flags = layer.number("u1", 8)
    is_vxlan &= flags & 8 > 0
    is_geneve &= flags >> 6 == 0
    kind = np.select([is_vxlan, is_geneve], [ETHERNET, _carried(layer.number(">u2", 10))], NOTHING)
    return _enter_tunnel(layer, kind), 16 + is_geneve * 4 * flags


def _gre(layer: Layer) -> Next:
    _complete(layer)
    flags, carried = layer.number(">u2"), layer.number(">u2", 2)
    has_sequence = flags >> 12 & 1
    length = 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + has_sequence)
    length += np.select([carried == _ERSPAN, carried == _ERSPAN_3], [8 * has_sequence, 12])
    # Mirai floods with bare GRE around UDP between random addresses. Opening it would hide the victim.
    inner = length + 14 * (carried == _BRIDGED_ETHERNET)
    is_bare_udp = (flags == 0) & (layer.number("u1", inner) == 0x45) & (layer.number("u1", inner + 9) == UDP)
    kind = np.where((flags & 7 == 0) & ~is_bare_udp, _carried(carried), NOTHING)
    return _enter_tunnel(layer, kind), length


def _carried(ether_type: Array) -> Array:
    return np.where(np.isin(ether_type, (_BRIDGED_ETHERNET, _ERSPAN, _ERSPAN_3)), ETHERNET, ether_type)


def _enter_tunnel(layer: Layer, kind: Array) -> Array:
    """Keep the outer packets, which count wherever the inner ones cannot be decoded."""
    progress = layer.progress
    kind = np.where(progress.decoded[layer.rows], kind, NOTHING)
    rows = layer.rows[kind != NOTHING]
    progress.tunnels.append((rows, progress.packets[rows]))
    progress.decoded[rows] = False
    return kind


def _complete(layer: Layer) -> Array:
    """Fill in ports, flags and payload. Gives the transport headers."""
    progress, header = layer.progress, layer.read(_PORTS)
    protocol, size = progress.packets["protocol"][layer.rows], progress.ip_end[layer.rows] - layer.position
    is_tcp, is_udp = (protocol == TCP) & (size >= 20), (protocol == UDP) & (size >= 8)
    has_ports = is_tcp | is_udp
    is_icmp = (protocol == ICMP) | (protocol == ICMP6)
    has_payload = has_ports | is_icmp
    layer.store("icmp_type", (header["src"] >> 8) * is_icmp)
    layer.store("icmp_code", (header["src"] & 255) * is_icmp)
    layer.store("tcp_seq", header["seq"] * is_tcp)
    layer.store("src_port", header["src"] * has_ports)
    layer.store("dst_port", header["dst"] * has_ports)
    layer.store("tcp_flags", header["flags"] * is_tcp)
    payload = size - np.where(is_tcp, 4 * (header["length"] >> 4), 8)
    layer.store("transport_at", layer.position)
    layer.store("payload_at", layer.position + (size - payload) * has_payload)
    layer.store("payload_size", np.maximum(payload, 0) * has_payload)
    is_captured = layer.position + 14 * is_tcp + 4 * is_udp <= progress.frame_end[layer.rows]
    progress.decoded[layer.rows] = is_captured & (size >= 0)
    return header


INTERNET_STEPS: dict[int, Step] = {
    **dict.fromkeys((IP, 0x86DD), _ip),
    **{PROTOCOL + protocol: _options for protocol in _OPTION_HEADERS},
    PROTOCOL + _AUTHENTICATION: _authentication,
    PROTOCOL + _FRAGMENT: _fragment,
    PROTOCOL + GRE: _gre,
    TRANSPORT: _transport,
}
