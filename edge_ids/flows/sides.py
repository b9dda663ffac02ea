"""Notices a feed that shows only one direction, on which silence from a server means nothing."""

import math

import numpy as np

from edge_ids.flows.snapshots import Flows, is_new

_MEMORY_MS = 3_600_000
_LEAST_PROOFS, _OUTWEIGHS = 2.5, 4


class Sides:
    def __init__(self) -> None:
        self._proofs = self._answered = 0.0
        self._time = 0

    @property
    def one_sided(self) -> bool:
        return self._proofs >= max(_LEAST_PROOFS, _OUTWEIGHS * self._answered)

    def update(self, flows: Flows) -> None:
        """A connection that goes on from its SYN or SYN-ACK to data has had answers, seen or not."""
        if not len(flows):
            return
        time, answered = int(flows["time"][-1]), int(np.count_nonzero(flows["new_dst_packets"]))
        kept = math.exp((self._time - time) / _MEMORY_MS) if self._time else 0
        self._time, self._answered, self._proofs = time, self._answered * kept + answered, self._proofs * kept
        if answered * _OUTWEIGHS < len(flows):
            went_on = (flows["src_syn"] > 0) & (flows["src_messages"] > 0) & (flows["ack"] > 1)
            self._proofs += np.count_nonzero(went_on & (flows["dst_packets"] == 0) & is_new(flows))
