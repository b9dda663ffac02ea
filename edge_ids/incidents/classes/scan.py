"""Probing many ports of one host, or one port of many."""

import numpy as np

from edge_ids.batch.arrays import distinct
from edge_ids.batch.hashing import hash_host
from edge_ids.flows.snapshots import service
from edge_ids.incidents.attack_class import AttackClass, Shape, Signature
from edge_ids.incidents.clues import ACCEPTED, CLOSED, CRAFTED, PAYLOAD, REPLY, Clues, has
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.spread import is_spread, most_alike, one_for_each_service
from edge_ids.incidents.tally import Tally
from edge_ids.incidents.techniques import ACTIVE_SCANNING, SERVICE_DISCOVERY

_LEAST_SERVICES, _LEAST_REQUESTS = 8, 5
_FLOOD_OF_PROBES = 100
_PORTS_SHOWN = 12


def _probes_widely(clues: Clues) -> bool:
    """Failures that share neither host nor port are a client whose peers have gone, as in BitTorrent."""
    served = has(clues, ACCEPTED) & has(clues, PAYLOAD)
    probes = one_for_each_service(clues.compress((clues["weight"] > 0) & ~has(clues, REPLY) & ~served))
    closed = probes.compress(~has(probes, ACCEPTED))  # ports that all are open were known beforehand
    widest = max(most_alike(hash_host(closed, "dst_ip")), most_alike(service(probes)))
    return bool(widest >= max(_LEAST_SERVICES, len(probes) ** 0.5)) or _fingerprints(clues)


def _fingerprints(clues: Clues) -> bool:
    """One host is examined with crafted packets, or by a port check and then a burst of requests."""
    dropped = np.count_nonzero(clues["traits"] & (ACCEPTED | CLOSED | PAYLOAD) == ACCEPTED | CLOSED)
    requests = np.count_nonzero(has(clues, PAYLOAD) & has(clues, ACCEPTED))
    examined = np.count_nonzero(has(clues, CRAFTED)) > 1 or (dropped > 1 and requests >= _LEAST_REQUESTS)
    return bool(examined and len(clues) < _FLOOD_OF_PROBES and distinct(hash_host(clues, "dst_ip")) == 1)


def _describe(tally: Tally) -> str:
    hosts = f" on {tally.hosts(tally.targets, 'host')}" if len(tally.targets) > 1 else ""
    found = ", ".join(map(str, tally.open_ports[:_PORTS_SHOWN].tolist()))
    more = " and more" if len(tally.open_ports) > _PORTS_SHOWN else ""
    return f"{tally.ports}{hosts} in {tally.span}{tally.failures}" + (
        f"; open: {found}{more}" if found else ""
    )


SCAN = AttackClass(
    "scan",
    Signature(9_000_001, "Scan", "Detection of a Network Scan", 2, SERVICE_DISCOVERY),
    shapes=(
        Shape(
            Scope.SOURCE,
            lambda clues: is_spread(clues, "dst_ip", clues["weight"] > 0) and _probes_widely(clues),
        ),
        Shape(Scope.PAIR, _probes_widely),
    ),
    describe=_describe,
    technique=lambda _, outside: ACTIVE_SCANNING if outside else None,
    internet_noise=True,
)
