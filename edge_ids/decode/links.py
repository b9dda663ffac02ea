"""Decoding steps for the headers below IP. Link types are numbered as at tcpdump.org/linktypes.html."""

import numpy as np

from edge_ids.decode.layer import ETHERNET, IP, LINK, NOTHING, PPP, Layer, Next, Step

_LLC, _WIFI, _MPLS, _PPPOE = 4, LINK + 105, 0x8847, 0x8864
_SNAP = 0xAAAA03
_NFLOG_PAYLOAD, _MAX_NFLOG_ATTRIBUTES = 9, 32
# Between an 802.11 header and its LLC: nothing, padding, a mesh header, a spent IV, an A-MSDU header.
_WIFI_GAPS = (0, 2, 6, 8, 14, 16)


def _ethernet(layer: Layer) -> Next:
    header = layer.read([("dst", "V6"), ("src", "V6"), ("type", ">u2")])
    layer.store("dst_mac", header["dst"])
    layer.store("src_mac", header["src"])
    return np.where(header["type"] <= 1500, _LLC, header["type"]), 14


def _llc(layer: Layer) -> Next:
    return np.where(layer.number(">u4") >> 8 == _SNAP, layer.number(">u2", 6), NOTHING), 8


def _vlan(layer: Layer) -> Next:
    layer.store("vlan_id", layer.number(">u2") & 0xFFF)
    return layer.number(">u2", 2), 4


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
    kind = np.where(is_ip & ((protocol == 0x21) | (protocol == 0x57)), IP, NOTHING)
    return np.where(is_cisco, layer.number(">u2", 2), kind), np.where(is_cisco, 4, length)


def _cooked(type_at: int, address_length_at: int, address_at: int, length: int) -> Step:
    def step(layer: Layer) -> Next:
        with_mac = layer.where(layer.number("u1", address_length_at) == 6)
        with_mac.store("src_mac", with_mac.read("V6", address_at))
        return layer.number(">u2", type_at), length

    return step


def _nflog(layer: Layer) -> Next:
    offset = np.full(len(layer.rows), 4)
    # Attributes are in the recording host's byte order, which shows in the first one's small type.
    is_big_endian = layer.number("u1", 6) == 0
    for _ in range(_MAX_NFLOG_ATTRIBUTES):
        found = layer.number("u1", offset + 2 + is_big_endian) == _NFLOG_PAYLOAD
        if found.all():
            break
        length = np.where(is_big_endian, layer.number(">u2", offset), layer.number("<u2", offset))
        offset += np.where(found, 0, length + 3 & ~3)
    return np.where(found, IP, NOTHING), offset + 4


def _radio(layer: Layer) -> Next:
    return _WIFI, layer.number("<u2", 2)


def _wifi(layer: Layer) -> Next:
    control, flags = layer.number("u1"), layer.number("u1", 1)
    to_ds, from_ds, has_qos = flags & 1 > 0, flags & 2 > 0, control & 0x80 > 0
    layer.store("dst_mac", layer.read("V6", np.where(to_ds, 16, 4)))
    layer.store("src_mac", layer.read("V6", np.select([to_ds & from_ds, from_ds], [24, 16], 10)))
    length = 24 + 6 * (to_ds & from_ds) + has_qos * (2 + 4 * (flags >> 7))
    gap = np.select([layer.number(">u4", length + gap) >> 8 == _SNAP for gap in _WIFI_GAPS], _WIFI_GAPS, -1)
    return np.where((control & 0x4C == 0x08) & (gap >= 0), _LLC, NOTHING), length + gap  # frames with data


def _skip(length: int, kind: int) -> Step:
    return lambda _: (kind, length)


LINK_STEPS: dict[int, Step] = {
    ETHERNET: _ethernet,
    _LLC: _llc,
    **dict.fromkeys((0x8100, 0x88A8, 0x9100), _vlan),
    **dict.fromkeys((_MPLS, 0x8848), _mpls),
    **dict.fromkeys((_PPPOE, LINK + 51), _skip(6, PPP)),
    **dict.fromkeys((PPP, LINK + 50, LINK + 104), _ppp),
    **dict.fromkeys((LINK + 0, LINK + 108), _skip(4, IP)),  # loopback
    **dict.fromkeys((LINK + 12, LINK + 14, LINK + 101, LINK + 228, LINK + 229), _skip(0, IP)),  # raw IP
    LINK + 113: _cooked(type_at=14, address_length_at=5, address_at=6, length=16),
    LINK + 276: _cooked(type_at=0, address_length_at=11, address_at=12, length=20),
    LINK + 239: _nflog,
    _WIFI: _wifi,
    **dict.fromkeys((LINK + 127, LINK + 192), _radio),  # radiotap and PPI
}
