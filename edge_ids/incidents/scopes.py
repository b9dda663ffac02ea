"""Whom evidence is about: which clues add up, and which belong to one incident."""

from enum import IntEnum

import numpy as np

from edge_ids.batch.addresses import mac_numbers, network_words
from edge_ids.batch.arrays import KEY_SHIFT, Array
from edge_ids.batch.hashing import hash_host, hash_pair, mix


class Scope(IntEnum):
    """From the narrowest to the widest."""

    PAIR = 1  # one source and one target
    SOURCE = 2  # one source, any target
    SOURCE_MAC = 3  # one network card, whatever addresses it uses
    SOURCE_NETWORK = 4  # an IPv4 /24 or an IPv6 /64, any target
    TARGET = 5  # any source, one target
    TARGET_NETWORK = 6  # any source, an IPv4 /16 or an IPv6 /48

    @property
    def names_source(self) -> bool:
        return self in (Scope.PAIR, Scope.SOURCE, Scope.SOURCE_MAC)

    def hashes(self, rows: Array) -> Array:
        """Of packets, flows or clues."""
        match self:
            case Scope.PAIR:
                return hash_pair(hash_host(rows, "src_ip"), hash_host(rows, "dst_ip"))
            case Scope.SOURCE:
                return hash_host(rows, "src_ip")
            case Scope.TARGET:
                return hash_host(rows, "dst_ip")
            case Scope.SOURCE_NETWORK:
                return hash_host(network_words(rows, "src_ip", 24, 64), "src_ip")
            case Scope.TARGET_NETWORK:
                return hash_host(network_words(rows, "dst_ip", 16, 48), "dst_ip")
            case Scope.SOURCE_MAC:
                macs = mac_numbers(rows, "src_mac")
                return mix(macs, rows["vlan_id"].astype(np.uint64) << np.uint64(48))

    def keys(self, rows: Array) -> Array:
        return np.asarray(self.hashes(rows) >> KEY_SHIFT)
