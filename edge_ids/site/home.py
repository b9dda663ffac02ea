"""The home network: as the settings give it, or else the private ranges and what the link shows."""

import ipaddress
from collections.abc import Sequence

import numpy as np

from edge_ids.batch.addresses import Address, Network, in_networks, words
from edge_ids.batch.arrays import Array, among

MAX_FOUND = 1024
_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "127.0.0.0/8")
_PRIVATE_6 = ("fc00::/7", "fe80::/10")
_IPV6_HALF = 1 << 16


def _by_leading_bytes(networks: Sequence[str]) -> Array:
    """A table with a place for each value of an address's first two bytes, IPv4's before IPv6's."""
    table = np.zeros(2 * _IPV6_HALF, bool)
    for network in map(ipaddress.ip_network, networks):
        first, last = (int.from_bytes(network[end].packed[:2]) for end in (0, -1))
        places = np.arange(first, last + 1, dtype=">u2").view("<u2").astype(np.intp)
        table[places + _IPV6_HALF * (network.version == 6)] = True
    return table


_GROUPS = _by_leading_bytes(("224.0.0.0/3", "0.0.0.0/8", "ff00::/8", "::/16"))


def _places(rows: Array, field: str) -> Array:
    places = rows[field][:, 0].astype(np.uint16)
    is_ipv6 = rows["ip_version"] == 6
    return places + _IPV6_HALF * is_ipv6 if is_ipv6.any() else places


def is_no_host(rows: Array, field: str) -> Array:
    """Multicast, the broadcast to all, and the address of a host that has none yet."""
    return _GROUPS.take(_places(rows, field))


def _place(address: Address) -> int:
    return int.from_bytes(address.packed[:2], "little") + _IPV6_HALF * (address.version == 6)


class Home:
    """Settings that name only IPv4 networks leave the IPv6 ones to be found, and the other way round."""

    def __init__(self) -> None:
        self._found: dict[int, None] = {}  # first words, oldest first: an IPv4 address, or an IPv6 /64
        self._sorted: Array | None = None
        self.configure(())

    def configure(self, given: Sequence[Network]) -> None:
        self._given = given
        self._set_versions = {network.version for network in given}
        unset = [
            own for version, own in ((4, _PRIVATE), (6, _PRIVATE_6)) if version not in self._set_versions
        ]
        self._private = _by_leading_bytes([network for own in unset for network in own])

    def include(self, address: Address) -> None:
        """Take in that an address is on this link."""
        if (
            address.version in self._set_versions
            or self._private[_place(address)]
            or _GROUPS[_place(address)]
        ):
            return
        word = int(words(address)[0])
        if self._found.pop(word, True):
            self._sorted = None
        self._found[word] = None
        if len(self._found) > MAX_FOUND:
            del self._found[next(iter(self._found))]

    def __contains__(self, address: Address) -> bool:
        if address.version in self._set_versions:
            return any(address in network for network in self._given)
        return bool(self._private[_place(address)]) or int(words(address)[0]) in self._found

    def holds(self, rows: Array, field: str) -> Array:
        inside = self._private.take(_places(rows, field))
        if self._given:
            inside |= in_networks(rows, field, self._given)
        if self._found:
            if self._sorted is None:
                self._sorted = np.sort(np.array(list(self._found), np.uint64))
            found = among(rows[field][:, 0], self._sorted)
            for version in self._set_versions:
                found &= rows["ip_version"] != version
            inside |= found
        return inside
