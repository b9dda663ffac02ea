"""Undoes what the place of capture adds to traffic, before anything is counted."""

from edge_ids.decode.traffic import Traffic
from edge_ids.flows.vantage.copies import Copies
from edge_ids.flows.vantage.pairing import Pairing


class Vantage:
    def __init__(self) -> None:
        self._copies, self._pairing = Copies(), Pairing()

    def correct(self, traffic: Traffic) -> Traffic:
        """Each packet once, and both directions of a flow on one VLAN."""
        return self._pairing.paired(self._copies.without(traffic))

    def counters(self) -> dict[str, int]:
        return {
            "copied_packets": self._copies.removed,
            "retagged_packets": self._pairing.retagged,
            "evicted_pairings": self._pairing.evicted,
        }
