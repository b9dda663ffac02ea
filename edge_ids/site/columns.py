"""Addresses and MACs as text, and the rows of groups."""

import socket
from functools import lru_cache

import numpy as np

from edge_ids.batch.addresses import Address
from edge_ids.batch.arrays import Array, Groups


def mac_text(number: int) -> str | None:
    """None for a group's MAC, and on a link that has none."""
    return number.to_bytes(6, "little").hex(":") if number and not number & 1 else None


def address_text(row: np.void, field: str) -> str:
    return packed_text(row[field].tobytes(), int(row["ip_version"]))


@lru_cache(4096)
def packed_text(packed: bytes, version: int) -> str:
    """Of 16 bytes, as rows hold an address."""
    return socket.inet_ntop(socket.AF_INET6, packed) if version == 6 else socket.inet_ntoa(packed[:4])


def is_address(host: str) -> bool:
    """Whether what a client gave as a server's name is only its address, with or without a port."""
    return host.startswith("[") or host.count(":") > 1 or host.partition(":")[0].replace(".", "").isdigit()


@lru_cache(4096)
def text_of(address: Address) -> str:
    return str(address)


def in_order_of_rows(groups: Groups) -> tuple[Array, Array, Array]:
    """The groups in the order of their first rows, with those rows and their last ones."""
    first, last = groups.order.take(groups.runs.first), groups.order.take(groups.runs.last)
    order = first.argsort()
    return order, first.take(order), last.take(order)


def rows_of(groups: Groups, number: int) -> Array:
    return groups.order[groups.runs.first[number] : groups.runs.last[number] + 1]
