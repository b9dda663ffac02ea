"""Addresses as facts hold them."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_network

import numpy as np

from edge_ids.batch.addresses import Address, Network
from edge_ids.batch.arrays import Array, Rows

PRIVATE_NETWORKS = tuple(
    map(
        ip_network,
        ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "fc00::/7", "fe80::/10"),
    )
)
_IPV6_HALF = 1 << 16


class _QuickKey:
    """`ipaddress` works out a hash anew each time, by way of text, which doubles the detectors' cost."""

    __slots__ = ()
    _hash: int

    def __hash__(self) -> int:
        return self._hash


class _Ipv4(_QuickKey, IPv4Address):
    __slots__ = ("_hash",)

    def __init__(self, address: object) -> None:
        IPv4Address.__init__(self, address)
        self._hash = IPv4Address.__hash__(self)


class _Ipv6(_QuickKey, IPv6Address):
    __slots__ = ("_hash",)

    def __init__(self, address: object) -> None:
        IPv6Address.__init__(self, address)
        self._hash = IPv6Address.__hash__(self)


@lru_cache(8192)
def address_from(packed: bytes) -> Address:
    """Of 4 or 16 bytes. Raises ValueError for any other length."""
    return _Ipv4(packed) if len(packed) == 4 else _Ipv6(packed)


def addresses_in(packed: bytes, width: int) -> tuple[Address, ...]:
    return tuple(address_from(packed[at : at + width]) for at in range(0, len(packed) - width + 1, width))


def addresses_of(rows: Rows, field: str) -> list[Address]:
    """The `src_ip` or `dst_ip` of each row."""
    words, ipv6 = np.ascontiguousarray(rows[field]), (rows["ip_version"] == 6).nonzero()[0]
    packed = words.view("V4")[:, 0].tolist()
    for row, whole in zip(ipv6.tolist(), words.view("V16")[ipv6, 0].tolist(), strict=True):
        packed[row] = whole
    return list(map(address_from, packed))


def by_leading_bytes(networks: Iterable[Network]) -> Array:
    """A mask with a place for each value of an address's first two bytes, IPv4's before IPv6's."""
    table = np.zeros(2 * _IPV6_HALF, bool)
    for network in networks:
        first, last = (int.from_bytes(network[end].packed[:2]) for end in (0, -1))
        places = np.arange(first, last + 1, dtype=">u2").view("<u2").astype(np.intp)
        table[places + _IPV6_HALF * (network.version == 6)] = True
    return table


def leading_places(rows: Rows, field: str) -> Array:
    """Of each row's `src_ip` or `dst_ip`, in a mask that `by_leading_bytes` made."""
    places = rows[field][:, 0].astype(np.uint16)
    is_ipv6 = rows["ip_version"] == 6
    return places + _IPV6_HALF * is_ipv6 if is_ipv6.any() else places


def leading_place(address: Address) -> int:
    packed = address.packed
    return packed[0] + 256 * packed[1] + _IPV6_HALF * (len(packed) > 4)


IS_PRIVATE = by_leading_bytes(PRIVATE_NETWORKS)
