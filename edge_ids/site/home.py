"""The home network: as the settings give it, or else the private ranges and what the link shows."""

from collections.abc import Sequence
from ipaddress import ip_network

import numpy as np

from edge_ids.batch.addresses import Address, Network, in_networks, words
from edge_ids.batch.arrays import Array, among
from edge_ids.facts.addresses import PRIVATE_NETWORKS, by_leading_bytes, leading_place, leading_places

MAX_FOUND = 1024
_OWN = (*PRIVATE_NETWORKS, ip_network("127.0.0.0/8"))
_GROUPS = by_leading_bytes(map(ip_network, ("224.0.0.0/3", "0.0.0.0/8", "ff00::/8", "::/16")))


def is_no_host(rows: Array, field: str) -> Array:
    """Multicast, the broadcast to all, and the address of a host that has none yet."""
    return _GROUPS.take(leading_places(rows, field))


class Home:
    """Settings that name only IPv4 networks leave the IPv6 ones to be found, and the other way round."""

    def __init__(self) -> None:
        self._found: dict[int, None] = {}  # first words, oldest first: an IPv4 address, or an IPv6 /64
        self._sorted: Array | None = None
        self.configure(())

    def configure(self, given: Sequence[Network]) -> None:
        self._given = given
        self._set_versions = {network.version for network in given}
        self._private = by_leading_bytes(each for each in _OWN if each.version not in self._set_versions)

    def include(self, address: Address) -> None:
        """Take in that an address is on this link."""
        place = leading_place(address)
        if self._private[place] or _GROUPS[place] or address.version in self._set_versions:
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
        return bool(self._private[leading_place(address)]) or int(words(address)[0]) in self._found

    def holds(self, rows: Array, field: str) -> Array:
        inside = self._private.take(leading_places(rows, field))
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
