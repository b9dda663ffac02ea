"""Addresses as rows hold them: 16 bytes in network order, as two native words. IPv4 fills the first four."""

import ipaddress
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

import numpy as np

from edge_ids.batch.arrays import Array, Rows

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
_MAC_IN_WORD = np.dtype([("mac", "V6"), ("", "u2")])


def words(address: Address) -> Array:
    return np.frombuffer(address.packed.ljust(16, b"\0"), np.uint64)


def address_of(row: np.void, field: str) -> Address:
    """The `src_ip` or `dst_ip` of one packet, flow or clue."""
    packed = row[field].tobytes()
    return ipaddress.ip_address(packed if row["ip_version"] == 6 else packed[:4])


def mac_of(row: np.void, field: str) -> str | None:
    packed = row[field].tobytes()
    return packed.hex(":") if any(packed) else None


def mac_numbers(rows: Rows, field: str) -> Array:
    """The first byte of the MAC is the lowest."""
    numbers = np.zeros(len(rows), _MAC_IN_WORD)
    numbers["mac"] = rows[field]
    return numbers.view("<u8")


def in_network(rows: Rows, field: str, network: Network) -> Array:
    base, mask, own = words(network.network_address), words(network.netmask), rows[field]
    inside = (own[:, 0] & mask[0] == base[0]) & (own[:, 1] & mask[1] == base[1])
    return np.asarray(inside & (rows["ip_version"] == network.version))


def in_networks(rows: Rows, field: str, networks: Iterable[Network]) -> Array:
    inside = np.zeros(len(rows), bool)
    for network in networks:
        inside |= in_network(rows, field, network)
    return inside


def network_words(rows: Array, field: str, ipv4_bits: int, ipv6_bits: int) -> Array:
    """The first bits of each address, at most 64, with its IP version and VLAN: what `hash_host` takes."""
    masks = (
        np.frombuffer((-1 << 64 - bits).to_bytes(8, signed=True), np.uint64)
        for bits in (ipv4_bits, ipv6_bits)
    )
    networks = np.zeros(len(rows), [(field, "2u8"), ("ip_version", "u1"), ("vlan_id", "u2")])
    networks["ip_version"], networks["vlan_id"] = rows["ip_version"], rows["vlan_id"]
    networks[field][:, 0] = rows[field][:, 0] & np.where(rows["ip_version"] == 4, *masks)
    return networks
