"""Exhausting a link, a host or a service: `dos` from a few sources, and `ddos` from many."""

from dataclasses import replace

from edge_ids.batch.arrays import distinct
from edge_ids.batch.hashing import hash_host, mix
from edge_ids.decode.packets import TCP
from edge_ids.flows.snapshots import service
from edge_ids.incidents import wording
from edge_ids.incidents.attack_class import AttackClass, Shape, Signature
from edge_ids.incidents.clues import PAYLOAD, REPLY, Clues, has
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.spread import is_spread
from edge_ids.incidents.tally import Tally
from edge_ids.incidents.techniques import ENDPOINT_DENIAL, NETWORK_DENIAL, Technique

_CATEGORY = "Detection of a Denial of Service Attack"
_LEAST_PACKETS, _WITHIN_MS = 100, 5000
_SCANNED_PORTS = 3


def _is_heavy(clues: Clues) -> bool:
    recent = clues["time"] >= clues["time"][-1] - _WITHIN_MS
    return bool(clues["src_packets"][recent].sum() >= _LEAST_PACKETS)


def is_distributed(clues: Clues) -> bool:
    """Several hosts that each try a few ports once are scanning at the same time, and are no flood."""
    if not (_is_heavy(clues) and is_spread(clues, "src_ip")):
        return False
    sources = hash_host(clues, "src_ip")
    tried = distinct(mix(sources, service(clues)))
    each_once = clues["src_packets"].sum() < _SCANNED_PORTS * tried and not has(clues, PAYLOAD).any()
    return not (each_once and tried >= _SCANNED_PORTS * distinct(sources))


def _describe(tally: Tally) -> str:
    packets, flows = (
        wording.counted(tally.volumes["src_packets"], "packet"),
        wording.counted(tally.flows, "flow"),
    )
    sent, sources = wording.size(tally.volumes["src_bytes"]), tally.hosts(tally.sources, "source")
    network = (
        f" on {tally.hosts(tally.targets, 'host')} in {tally.target_network}"
        if len(tally.targets) > 1
        else ""
    )
    what = f"{packets} ({sent}, {flows}) from {sources} to {tally.ports}{network}"
    return f"{what} in {tally.span}{tally.failures}"


def _mechanism(tally: Tally, _outside: bool) -> Technique:
    """Connections exhaust a host. Anything else, reflected SYN-ACKs too, fills a link."""
    connects = tally.example["protocol"][0] == TCP and not tally.mostly(REPLY)
    return ENDPOINT_DENIAL if connects else NETWORK_DENIAL


_FLOOD = AttackClass(
    "dos",
    Signature(9_000_002, "Flood", _CATEGORY, 1, ENDPOINT_DENIAL),
    shapes=(
        Shape(Scope.TARGET_NETWORK, lambda clues: _is_heavy(clues) and is_spread(clues, "dst_ip")),
        Shape(Scope.TARGET, is_distributed),
        Shape(Scope.PAIR, _is_heavy),
    ),
    describe=_describe,
    technique=_mechanism,
    explained_by=("bruteforce", "exfiltration", "spoofing"),
)
DDOS = replace(
    _FLOOD, name="ddos", signature=Signature(9_000_003, "Distributed flood", _CATEGORY, 1, NETWORK_DENIAL)
)
DOS = replace(_FLOOD, distributed=DDOS)
