"""The flow snapshot: a flow's counters at one moment, with what is new since its last snapshot.

`src` is the sender of the flow's first packet. Bytes are IP bytes; payload is what TCP or UDP carries.
"""

from typing import Any, Protocol

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ACK, ICMP, ICMP6, IDENTITY, RST, SYN

SUMS = (
    *("src_packets", "dst_packets", "src_bytes", "dst_bytes", "src_payload", "dst_payload", "fin", "rst"),
    *("src_syn", "dst_syn", "dst_rst", "psh", "ack", "src_messages", "dst_messages"),
)
NEWS = tuple(f"new_{name}" for name in SUMS[:8])
MAXIMA = ("src_max_payload", "dst_max_payload", "max_gap_ms")
# `flow_id` is the number of the flow's first packet, `time` is when the snapshot falls due, and `side`
# tells the meter which of the two endpoints is the source.
WORDS = ("flow_id", "side", "first_seen", "last_seen", "time", *SUMS, *NEWS, *MAXIMA)

# A snapshot begins with the identity of its first packet: addresses, ports, protocol and TCP flags.
IDENTITY_WORDS = IDENTITY.itemsize // 8
WIDTH = IDENTITY_WORDS + len(WORDS) + 1


def column(name: str) -> int:
    """Where a word lies when snapshots are viewed as a matrix of int64."""
    return IDENTITY_WORDS + WORDS.index(name)


def columns(names: tuple[str, ...]) -> slice:
    return slice(column(names[0]), column(names[-1]) + 1)


# One more word, which the meter leaves at zero for the dissector to fill in.
_DISSECTED = [("category", "u1"), ("resolved", "u1"), ("spare", "V6")]
FLOW = np.dtype([*IDENTITY.descr, *((name, "i8") for name in WORDS), *_DISSECTED])
Flows = Array  # of dtype FLOW
NO_FLOWS: Flows = np.zeros(0, FLOW)


class Counters(Protocol):
    """Flow snapshots, or columns under the same names made from a benchmark's table."""

    def __getitem__(self, name: str, /) -> Any: ...


def is_new(flows: Flows) -> Array:
    """Whether this is the flow's first snapshot."""
    return np.asarray(flows["new_src_packets"] == flows["src_packets"])


def service(flows: Flows) -> Array:
    """Protocol and destination port in one number."""
    return np.asarray(flows["protocol"].astype(np.uint32) << 16 | flows["dst_port"])


def is_icmp(protocol: Array) -> Array:
    return np.asarray((protocol == ICMP) | (protocol == ICMP6))


def opened_by_syn(flows: Counters) -> Array:
    return np.asarray(flows["tcp_flags"] & (SYN | ACK) == SYN)


def opened_by_reply(flows: Counters) -> Array:
    """Whether the first packet was a SYN-ACK or a reset, which answer something."""
    flags = flows["tcp_flags"]
    return np.asarray((flags & RST != 0) | (flags & (SYN | ACK) == SYN | ACK))
