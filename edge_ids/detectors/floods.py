"""Floods that no single flow shows: spread over a network, or one stream that nothing asked for."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, chosen, one_of
from edge_ids.batch.windows import Windows
from edge_ids.decode.packets import TCP, UDP
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.features.flow import same_size
from edge_ids.flows import snapshots, traits
from edge_ids.flows.dissection.categories import Category
from edge_ids.flows.reach import is_sought
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.classes import FLOOD
from edge_ids.incidents.clues import DETAIL, NEW, SUM, clues_of
from edge_ids.incidents.evidence import Evidence
from edge_ids.incidents.scopes import Scope
from edge_ids.site.knowledge import Site

_SECONDS, _IN_VAIN = 5.0, 300  # flows that get nothing from one network, fading: 60 a second
# Chargen, DNS, portmap, NTP, NetBIOS, SNMP, CLDAP, SSDP, WS-Discovery, mDNS, CoAP and memcached.
_AMPLIFIERS = (19, 53, 111, 123, 137, 161, 389, 1900, 3702, 5353, 5683, 11211)
_STREAM_PACKETS = 400  # before which a stream's rate is not believed
_OUTBOUND_RATE, _LOCAL_RATE, _PING_RATE, _ERROR_RATE = 700, 5000, 50, 1000  # packets a second
_STREAMING = (Category.MEDIA, Category.VPN, Category.GAME, Category.REMOTE_ACCESS)
_UNSEEN_ANSWERS = 10  # times the rates, for datagrams on a one-sided feed
_WEIGHT, _MEMORY_SECONDS = 1 / 20, 10
_MAX_KEYS = 16_384


class FloodDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._networks = Windows(_MAX_KEYS)

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        flows, reach = seen.flows, seen.reach
        if len(seen.thinned.sums):
            clues = clues_of(seen.thinned.sums, float(DETAIL), _MEMORY_SECONDS)
            clues["flows"], clues["traits"] = seen.thinned.counts, clues["traits"] & ~np.uint16(NEW) | SUM
            yield Evidence(FLOOD, clues)
        unheard = flows["dst_packets"] == 0
        if seen.one_sided:
            unheard &= flows["protocol"] != TCP
        rows = np.flatnonzero((reach.failed | unheard) & ~reach.is_scanning)
        if len(rows):
            vain = chosen(flows, rows)
            weight = self._in_vain(vain, seen.one_sided)
            if len(rows := np.flatnonzero(weight)):
                yield Evidence(FLOOD, clues_of(chosen(vain, rows), weight[rows], _MEMORY_SECONDS))
        rows = np.flatnonzero((flows["src_packets"] >= _STREAM_PACKETS) & (flows["protocol"] != TCP))
        if len(rows):
            streams = flows.take(rows)
            streams = streams.compress(self._is_unwanted(streams, seen))
            yield Evidence(FLOOD, clues_of(streams, 1, _MEMORY_SECONDS))

    def _in_vain(self, flows: Flows, one_sided: bool) -> Array:
        """The site's own devices retry a dead server together, so they count less; worms, not at all."""
        reflected = (flows["protocol"] == UDP) & one_of(flows["src_port"], _AMPLIFIERS)
        amounts = np.where(reflected, flows["new_src_packets"] / 2, snapshots.is_new(flows))
        amounts = (
            amounts
            * np.where(self.site.is_local(flows, "src_ip"), 0.25, 1)
            * ~traits.is_multicast(flows)
            * ~is_sought(flows)
        )
        if one_sided:
            amounts = amounts / np.where(flows["protocol"] == TCP, 1, _UNSEEN_ANSWERS)
        visit = self._networks.visit(Scope.TARGET_NETWORK.hashes(flows), flows["time"].copy(), amounts == 0)
        level = visit.add(_SECONDS, {"flows": amounts})["flows"]
        return np.asarray(amounts * _WEIGHT * (level * self.setup.policy.sensitivity >= _IN_VAIN))

    def _is_unwanted(self, flows: Flows, seen: Observation) -> Array:
        """Cameras, calls and speed tests stream one way too, but vary in size, are named or are looked up."""
        rate = 1000 * flows["src_packets"] / np.maximum(flows["last_seen"] - flows["first_seen"], 1)
        rate *= self.setup.policy.sensitivity
        outbound = ~self.site.is_local(flows, "dst_ip") & (flows["resolved"] == 0)
        outbound &= same_size(flows)  # video varies
        needed = np.where(outbound, _OUTBOUND_RATE, _LOCAL_RATE) * np.where(
            one_of(flows["category"], _STREAMING), 10, 1
        )
        needed = np.where(snapshots.is_icmp(flows["protocol"]), _ERROR_RATE, needed)
        if seen.one_sided:
            needed = np.maximum(needed, _LOCAL_RATE * _UNSEEN_ANSWERS)
        unanswered = (flows["dst_packets"] == 0) & ~traits.is_multicast(flows)
        pinging = rate >= _PING_RATE * np.where(traits.is_tracing(flows), 10, 1)  # mtr pings every hop
        return np.asarray(np.where(traits.is_ping(flows), pinging, unanswered & (rate >= needed)))
