"""The clue: what one flow snapshot or packet adds to a suspicion, and to the figures of an incident."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import IDENTITY, TCP
from edge_ids.features.flow import answered, closed, handshake, refused
from edge_ids.flows import snapshots
from edge_ids.flows.snapshots import Flows
from edge_ids.flows.traits import is_crafted, is_reply

# Bits of `traits`.
NEW = 1  # the flow's first snapshot
UNANSWERED, REFUSED, ACCEPTED, CLOSED = 2, 4, 8, 16
PROVEN = 32  # a TCP server sent data, which it does only to an address that finished the handshake
REPLY = 64  # what a host can send merely by being attacked
CRAFTED = 128  # TCP flags that no stack sends
PAYLOAD = 256  # the source sent some
SUM = 512  # of flows that were thinned out of a flood
STANDOUT = 1024  # already counted in an incident of many hosts, and far heavier than they are

DETAIL = np.float32(1e-4)  # the weight of a clue that only adds to the figures, and keeps no incident going
VOLUMES = ("src_packets", "dst_packets", "src_bytes", "dst_bytes")
CLUE = np.dtype(
    [
        *IDENTITY.descr,
        *((name, "i8") for name in ("time", "first_seen", "last_seen", "flow_id")),
        *((name, "f4") for name in VOLUMES),  # since the flow's previous snapshot
        ("weight", "f4"),  # an incident needs a sum of 1
        ("memory", "f4"),  # seconds in which the weight fades by a factor of e
        ("score", "f4"),  # the detector's confidence
        ("traits", "u2"),
        ("flows", "u2"),  # that a SUM stands for
    ]
)
Clues = Array  # of dtype CLUE
NO_CLUES: Clues = np.zeros(0, CLUE)
_OLDEST_PART_MS = 10_000


def identities(rows: Array) -> Array:
    """The identity that packets, flows and clues begin with, as one item each: numpy moves those fastest."""
    return np.ndarray(len(rows), f"V{IDENTITY.itemsize}", rows, 0, rows.strides)


def has(clues: Clues, traits: int) -> Array:
    return np.asarray(clues["traits"] & traits != 0)


def clues_of(flows: Flows, weight: Array | float, memory: float, score: Array | float = 1.0) -> Clues:
    flows = np.ascontiguousarray(flows)
    clues = np.zeros(len(flows), CLUE)
    identities(clues)[:] = identities(flows)
    for name in ("time", "last_seen", "flow_id"):
        clues[name] = flows[name]
    # An old connection that turns bad takes part from this snapshot on, not from its opening.
    clues["first_seen"] = np.maximum(flows["first_seen"], clues["last_seen"] - _OLDEST_PART_MS)
    for name in VOLUMES:
        clues[name] = flows[f"new_{name}"]
    clues["weight"], clues["memory"], clues["score"], clues["traits"] = weight, memory, score, _traits(flows)
    return clues


def _traits(flows: Flows) -> Array:
    tcp = flows["protocol"] == TCP
    traits = {
        NEW: snapshots.is_new(flows),
        REPLY: is_reply(flows),
        CRAFTED: is_crafted(flows),
        PAYLOAD: flows["src_payload"] > 0,
        CLOSED: ~tcp | closed(flows),
        UNANSWERED: ~answered(flows),
    }
    if not traits[UNANSWERED].all():
        accepted = handshake(flows)
        traits |= {ACCEPTED: accepted, PROVEN: accepted & (flows["dst_payload"] > 0), REFUSED: refused(flows)}
    packed = np.zeros(len(flows), np.uint16)
    for bit, mask in traits.items():
        packed |= mask * np.uint16(bit)
    return packed
