"""Decoding steps for tunnels. Each gives the kind of what is inside, or DONE to leave the tunnel closed."""

import numpy as np

from edge_ids.batch.arrays import Array, one_of
from edge_ids.decode.layer import DONE, ETHERNET, IP, PORT, PROTOCOL, WIFI, Kind, Layer, Next, Step
from edge_ids.decode.packets import GRE, UDP

_VXLAN, _LINUX_VXLAN, _GENEVE, _CAPWAP, _TZSP = TUNNEL_PORTS = 4789, 8472, 6081, 5247, 37008
_IP_IN_IP = (4, 41)
_BRIDGED_ETHERNET, _ERSPAN, _ERSPAN_3 = 0x6558, 0x88BE, 0x22EB
_TZSP_ETHERNET, _TZSP_WIFI = 1, 18
_TZSP_PADDING, _TZSP_END, _MAX_TZSP_TAGS = 0, 1, 32


def open_tunnels(protocol: Array, src_port: Array, dst_port: Array) -> Next:
    """What follows each transport header. The ports are zero but for UDP."""
    by_protocol = one_of(protocol, (GRE, *_IP_IN_IP))
    from_controller = src_port == _CAPWAP
    by_port = from_controller | one_of(dst_port, TUNNEL_PORTS)
    if not (by_protocol | by_port).any():
        return DONE, 0
    port = np.where(from_controller, src_port, dst_port)
    return np.where(by_port, PORT + port, np.where(by_protocol, PROTOCOL + protocol, DONE)), 8 * by_port


def _ip_in_ip(_: Layer) -> Next:
    return IP, 0


def _gre(layer: Layer) -> Next:
    flags, carried = layer.number(">u2"), layer.number(">u2", 2)
    has_sequence = flags >> 12 & 1
    length = 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + has_sequence)
    length += np.select([carried == _ERSPAN, carried == _ERSPAN_3], [8 * has_sequence, 12])
    # Mirai floods with bare GRE around UDP between random addresses. Opening it would hide the victim.
    inner = length + 14 * (carried == _BRIDGED_ETHERNET)
    is_bare_udp = (flags == 0) & (layer.number("u1", inner) == 0x45) & (layer.number("u1", inner + 9) == UDP)
    return np.where((flags & 7 == 0) & ~is_bare_udp, _carried(carried), DONE), length


def _carried(ether_type: Array) -> Array:
    return np.where(one_of(ether_type, (_BRIDGED_ETHERNET, _ERSPAN, _ERSPAN_3)), ETHERNET, ether_type)


def _vxlan(layer: Layer) -> Next:
    return np.where(layer.read("u1") & 8, ETHERNET, DONE), 8


def _geneve(layer: Layer) -> Next:
    first = layer.number("u1")
    return np.where(first >> 6 == 0, _carried(layer.number(">u2", 2)), DONE), 8 + 4 * first


def _capwap(layer: Layer) -> Next:
    """RFC 5415, section 4.3. A first byte other than zero means DTLS."""
    word = layer.number(">u4")
    words, is_native, is_keep_alive = word >> 19 & 31, word >> 8 & 1, word >> 3 & 1
    is_later_fragment = layer.number(">u2", 6) >> 3 > 0
    has_frame = (word >> 24 == 0) & (words >= 2) & (is_keep_alive == 0) & ~is_later_fragment
    return np.where(has_frame, np.where(is_native, WIFI, ETHERNET), DONE), 4 * words


def _tzsp(layer: Layer) -> Next:
    """What a MikroTik router's sniffer sends: four bytes, then tags up to an end tag, then the frame."""
    has_frame = layer.number(">u2") >> 1 == 0x80  # version 1, and a frame that was received or is to be sent
    offset = np.full(len(has_frame), 4)
    for _ in range(_MAX_TZSP_TAGS):
        tag = layer.read("u1", offset)
        goes_on = has_frame & (tag != _TZSP_END)
        if not goes_on.any():
            break
        offset += goes_on * np.where(tag == _TZSP_PADDING, 1, 2 + layer.number("u1", offset + 1))
    carried = layer.number(">u2", 2) * (has_frame & ~goes_on)
    return np.select([carried == _TZSP_ETHERNET, carried == _TZSP_WIFI], [ETHERNET, WIFI], DONE), offset + 1


TUNNEL_STEPS: dict[Kind, Step] = {
    **{PROTOCOL + protocol: _ip_in_ip for protocol in _IP_IN_IP},
    PROTOCOL + GRE: _gre,
    **dict.fromkeys((PORT + _VXLAN, PORT + _LINUX_VXLAN), _vxlan),
    PORT + _GENEVE: _geneve,
    PORT + _CAPWAP: _capwap,
    PORT + _TZSP: _tzsp,
}
