"""Decoding steps for the headers below IP. Link types are numbered as at tcpdump.org/linktypes.html."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.layer import ETHERNET, IP, LINK, NOT_IP, PPP, UNREADABLE, WIFI, Kind, Layer, Next, Step
from edge_ids.decode.packets import IPV4

_LLC, _MPLS, _PPPOE, _EDSA = 4, 0x8847, 0x8864, 0xDADA
_SNAP = 0xAAAA03
_NFLOG_PAYLOAD, _MAX_NFLOG_ATTRIBUTES = 9, 32
# Between an 802.11 header and its LLC: nothing, padding, a mesh header, a spent IV, an A-MSDU header.
_WIFI_GAPS = (0, 2, 6, 8, 14, 16)
_ETHERNET_HEADER = np.dtype([("dst", "V6"), ("src", "V6"), ("type", ">u2"), ("", "V2")])


def _next_by_type(layer: Layer, ether_type: Array, length: int) -> Next:
    """A frame that ends here, as ARP does, keeps its type and the place of what it carries."""
    ether_type = ether_type.astype(np.uint16)
    if (ether_type == IPV4).all():
        return IPV4, length
    is_type = ether_type > 1500  # or else the length of an 802.3 frame
    layer.found["ether_type"], layer.found["network_at"] = ether_type * is_type, layer.position + length
    return np.where(is_type, ether_type, _LLC), length


def _store_macs(layer: Layer) -> Array:
    header = layer.read(_ETHERNET_HEADER)
    layer.found["dst_mac"], layer.found["src_mac"] = header["dst"], header["src"]
    return header


def _ethernet(layer: Layer) -> Next:
    return _next_by_type(layer, _store_macs(layer)["type"], 14)


def _llc(layer: Layer) -> Next:
    is_snap = layer.read(">u4") >> 8 == _SNAP
    kind, length = _next_by_type(layer, layer.read(">u2", 6) * is_snap, 8)
    return np.where(kind == _LLC, NOT_IP, kind), length * is_snap


def _vlan(layer: Layer) -> Next:
    tag = layer.read(">u4").astype(np.uint32)
    layer.found["vlan_id"] = tag >> 16 & 0xFFF
    return _next_by_type(layer, tag, 4)


def _marvell_tag(layer: Layer, offset: int) -> Next:
    """The switch folds a frame's VLAN tag into its own, and sets a bit to say so."""
    tag = layer.read(">u4", offset)
    layer.found["vlan_id"] = (tag & 0xFFF) * (tag >> 29 & 1)
    return _next_by_type(layer, layer.read(">u2", offset + 4), offset + 6)


def _ethernet_with_marvell_tag(offset: int) -> Step:
    def step(layer: Layer) -> Next:
        _store_macs(layer)
        return _marvell_tag(layer, offset)

    return step


def _ethernet_with_broadcom_tag(layer: Layer) -> Next:
    _store_macs(layer)
    return _next_by_type(layer, layer.read(">u2", 16), 18)


def _mpls(layer: Layer) -> Next:
    is_last = layer.number("u1", 2) & 1 == 1
    is_pseudowire = is_last & (layer.number("u1", 4) >> 4 == 0)  # a control word, then Ethernet
    return np.select([is_pseudowire, is_last], [ETHERNET, IP], _MPLS), 4 + 4 * is_pseudowire


def _ppp(layer: Layer) -> Next:
    is_cisco = layer.number("u1") & 0x7F == 0x0F
    framing = 2 * (layer.number(">u2") == 0xFF03)
    length = framing + 2 - (layer.number("u1", framing) & 1)  # a protocol may be compressed to one byte
    protocol = layer.number("u1", length - 1)
    is_ip = (layer.number("u1", framing) % 2 == 1) | (layer.number("u1", framing) == 0)
    kind = np.where(is_ip & ((protocol == 0x21) | (protocol == 0x57)), IP, NOT_IP)
    return np.where(is_cisco, layer.number(">u2", 2), kind), np.where(is_cisco, 4, length)


def _store_sender(layer: Layer, length_at: int, address_at: int) -> None:
    has_mac = layer.read("u1", length_at) == 6
    layer.found["src_mac"] = np.where(has_mac, layer.read("V6", address_at), layer.packets["src_mac"])


def _cooked(layer: Layer) -> Next:
    _store_sender(layer, 5, 6)
    return _next_by_type(layer, layer.read(">u2", 14), 16)


def _cooked_2(layer: Layer) -> Next:
    _store_sender(layer, 11, 12)
    layer.found["interface"] = layer.packets["interface"] ^ layer.read(">u4", 4) << 16
    return _next_by_type(layer, layer.read(">u2"), 20)


def _nflog(layer: Layer) -> Next:
    offset = np.full(len(layer.position), 4)
    # Attributes are in the recording host's byte order, which shows in the first one's small type.
    is_big_endian = layer.number("u1", 6) == 0
    for _ in range(_MAX_NFLOG_ATTRIBUTES):
        found = layer.number("u1", offset + 2 + is_big_endian) == _NFLOG_PAYLOAD
        if found.all():
            break
        length = np.where(is_big_endian, layer.number(">u2", offset), layer.number("<u2", offset))
        offset += np.where(found, 0, length + 3 & ~3)
    return np.where(found, IP, NOT_IP), (offset + 4) * found


def _pflog(layer: Layer) -> Next:
    return IP, layer.number("u1") + 3 & ~3


def _radio(layer: Layer) -> Next:
    return WIFI, layer.number("<u2", 2)


def _wifi(layer: Layer) -> Next:
    first, second = layer.number("u1"), layer.number("u1", 1)
    is_swapped = first & 3 > 0  # no version of 802.11; Cisco's access points swap the two bytes in CAPWAP
    control, flags = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
    to_ds, from_ds, has_qos = flags & 1 > 0, flags & 2 > 0, control & 0x80 > 0
    layer.found["dst_mac"] = layer.read("V6", np.where(to_ds, 16, 4))
    layer.found["src_mac"] = layer.read("V6", np.select([to_ds & from_ds, from_ds], [24, 16], 10))
    length = 24 + 6 * (to_ds & from_ds) + has_qos * (2 + 4 * (flags >> 7))
    gap = np.select([layer.read(">u4", length + gap) >> 8 == _SNAP for gap in _WIFI_GAPS], _WIFI_GAPS, -1)
    has_data = control & 0x4F == 0x08
    kind = np.where(has_data, np.where(gap >= 0, _LLC, UNREADABLE), NOT_IP)
    return kind, (length + gap) * (kind == _LLC)


def _skip(length: int, kind: Kind) -> Step:
    return lambda _: (kind, length)


# From the outside in, so that a usual frame is decoded in one round.
LINK_STEPS: dict[Kind, Step] = {
    **dict.fromkeys((LINK + 127, LINK + 192), _radio),  # radiotap and PPI
    WIFI: _wifi,
    LINK + 113: _cooked,
    LINK + 276: _cooked_2,
    LINK + 281: _ethernet_with_broadcom_tag,
    LINK + 282: _skip(4, ETHERNET),  # Broadcom's tag in front
    LINK + 284: _ethernet_with_marvell_tag(12),  # DSA
    LINK + 285: _ethernet_with_marvell_tag(16),  # EDSA
    ETHERNET: _ethernet,
    _EDSA: lambda layer: _marvell_tag(layer, 2),
    **dict.fromkeys((0x8100, 0x88A8, 0x9100), _vlan),
    _LLC: _llc,
    **dict.fromkeys((_MPLS, 0x8848), _mpls),
    **dict.fromkeys((_PPPOE, LINK + 51), _skip(6, PPP)),
    **dict.fromkeys((PPP, LINK + 50, LINK + 104), _ppp),
    **dict.fromkeys((LINK + 0, LINK + 108), _skip(4, IP)),  # loopback
    **dict.fromkeys((LINK + 12, LINK + 14, LINK + 228, LINK + 229), _skip(0, IP)),  # other numbers for raw IP
    LINK + 117: _pflog,
    LINK + 239: _nflog,
}
