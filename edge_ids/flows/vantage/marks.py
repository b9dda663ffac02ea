"""What tells that two frames are one packet."""

from dataclasses import dataclass

import numpy as np

from edge_ids.batch.addresses import mac_numbers
from edge_ids.batch.arrays import Array, Runs, group
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.decode.packets import TCP, Packets
from edge_ids.decode.traffic import Traffic

QUEUE_MS = 500  # the longest that a copy trails its packet, behind a router's queue
MARKS = np.dtype([("routable", "u8"), ("exact", "u8")])


@dataclass(frozen=True)
class Bursts:
    """Runs of rows that have one key and follow each other closely."""

    order: Array
    runs: Runs

    @staticmethod
    def of(keys: Array, time: Array, longest_gap: int) -> "Bursts":
        groups = group(keys)
        time = time.take(groups.order)
        return Bursts(groups.order, Runs(groups.runs.begins | (np.diff(time, prepend=0) > longest_gap)))

    def total(self, operation: np.ufunc, values: Array) -> Array:
        """For each row, the reduction of its burst's values."""
        return self.unsorted(self.runs.spread(operation.reduceat(values.take(self.order), self.runs.first)))

    def unsorted(self, values: Array) -> Array:
        result = np.empty_like(values)
        result[self.order] = values
        return result


def marks_of(traffic: Traffic) -> Array:
    """A hash of what no router changes in a packet, and one that tells it from the next of its flow."""
    frames = traffic.frames
    start = np.where(frames["uncounted"], frames["network_at"] - frames["transport_at"], 0)
    near, far = (traffic.peek(frames, "<u8", start + offset, "transport_at") for offset in (8, 20))
    header = frames["tcp_seq"].astype(np.uint64) << 32 | frames["ip_size"] << 16 | frames["ip_id"]
    is_tcp = frames["protocol"] == TCP
    # Offloading joins and cuts segments on their way, which leaves only the acknowledgement as it was.
    is_segment = is_tcp & (frames["payload_size"] > 0)
    whole = mix(near, header)
    lasting = np.where(is_segment, near & 0xFFFFFFFF, whole)
    marks = np.empty(len(frames), MARKS)
    marks["routable"] = mix(lasting, np.where(frames["uncounted"], far, frames["protocol"]))
    marks["exact"] = mix(whole, far + frames["src_port"] + (frames["dst_port"].astype(np.uint32) << 16))
    return marks


def hash_end(frames: Packets, end: str) -> Array:
    return hash_address(frames, f"{end}_ip", frames[f"{end}_port"])


def hash_hop(frames: Packets, mark: Array) -> Array:
    """Of a packet on its way from one router to the next."""
    ends = mix(hash_end(frames, "src"), hash_end(frames, "dst") >> np.uint64(1))
    return mix(mix(ends, mark), mac_numbers(frames, "src_mac") << np.uint64(8) ^ frames["ttl"])


def place(frames: Packets) -> Array:
    return np.asarray(frames["interface"].astype(np.int64) << 12 | frames["vlan_id"])
