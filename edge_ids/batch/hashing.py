"""Hashes keyed with a secret of this process, since an attacker chooses addresses and ports.

No result may depend on the order of these hashes: it differs from run to run.
"""

import os

import numpy as np

from edge_ids.batch.arrays import Array, Rows

_SECRET = np.frombuffer(os.urandom(24), np.uint64) | np.uint64(1)
_FIRST, _SECOND, _THIRD = (np.array(each) for each in _SECRET)  # numpy would make arrays of them at each use
_HALF, _NEARLY_HALF = np.array(32, np.uint64), np.array(29, np.uint64)


def scramble(mixed: Array) -> Array:
    """Hash 64-bit words in place."""
    mixed *= _FIRST
    mixed ^= mixed >> _HALF
    mixed *= _SECOND
    mixed ^= mixed >> _NEARLY_HALF
    return mixed


def mix(hashes: Array, values: Array) -> Array:
    """Fold one more column of whole numbers into a hash."""
    return scramble(hashes ^ values.astype(np.uint64, copy=False))


def hash_address(rows: Rows, field: str, port: Array | None = None) -> Array:
    """Of the `src_ip` or `dst_ip` of packets or flows, perhaps with a port."""
    words, version = rows[field], np.ascontiguousarray(rows["ip_version"])
    salt = (version if port is None else port.astype(np.uint32) << 8 | version).astype(np.uint64)
    salt *= _THIRD
    if np.count_nonzero(version == 6):  # IPv4's second word is zero, and so is its hash
        salt += scramble(words[:, 1].copy())
    salt ^= words[:, 0]
    return scramble(salt)


def hash_pair(source: Array, target: Array) -> Array:
    """Of two address hashes in order; the shift keeps a pair apart from its reverse."""
    return mix(source, target >> np.uint64(1))


def hash_rows(matrix: Array) -> Array:
    """Of each row of a float32 matrix."""
    multipliers = mix(np.arange(matrix.shape[1], dtype=np.uint64), _SECRET[2:])
    return np.asarray(np.einsum("ij,j->i", matrix.view(np.uint32), multipliers))


def hash_host(rows: Rows, field: str) -> Array:
    """As `hash_address`, but equal addresses on two VLANs are two hosts."""
    return hash_address(rows, field, rows["vlan_id"])


def hash_ends(rows: Rows) -> Array:
    """Of both addresses, the same in either direction. Cheap, and to be mixed further."""
    ends: Array = rows["src_ip"][:, 0] * _SECRET[2]
    ends ^= ends >> np.uint64(31)
    other = rows["dst_ip"][:, 0] * _SECRET[2]
    ends += other ^ other >> np.uint64(31)
    ends += (rows["src_ip"][:, 1] + rows["dst_ip"][:, 1]) * _SECRET[1]
    return ends
