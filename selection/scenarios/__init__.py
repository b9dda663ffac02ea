"""Seeded, labelled captures: attacks, everyday traffic, and benign traffic that looks like attacks."""

import ipaddress
import zlib
from pathlib import Path

import numpy as np

from edge_ids.incidents.classes import NORMAL
from selection.data.manifest import Capture
from selection.scenarios import everyday
from selection.scenarios.attacks import ATTACKS
from selection.scenarios.attacks.parties import Parties
from selection.scenarios.lookalikes import LOOKALIKES
from selection.scenarios.pcap import address_of, write_pcap
from selection.scenarios.site import Site

EVERYDAY = "everyday"
_LOOKALIKES = {behaviour.__name__: behaviour for behaviour in LOOKALIKES}
BENIGN_SCENARIOS = (EVERYDAY, *_LOOKALIKES)
SCENARIOS = (*BENIGN_SCENARIOS, *ATTACKS)


def write_scenario(folder: Path, name: str, seed: int, number: int = 0) -> Capture:
    """Write one of SCENARIOS, amid other traffic. Each seed and number gives other rates, sizes and hosts."""
    rng = np.random.default_rng([seed, number, zlib.crc32(name.encode())])
    site = Site(rng, seconds=float(np.exp(rng.uniform(np.log(60), np.log(1800)))))
    label, parties = NORMAL, Parties(None, None)
    if name in ATTACKS:
        label, attack = ATTACKS[name]
        parties = attack(site)
    elif name != EVERYDAY:
        _LOOKALIKES[name](site)
    everyday.background(site, site.count(4, 14) if name == EVERYDAY else site.pick(0, 1, 2, 5))
    if site.chance(0.4):
        site.impair(site.between(0.0005, 0.03), site.between(0.0005, 0.05))
    ipv6 = site.chance(0.15)
    path = folder / f"{name}-{seed}-{number}.pcap"
    write_pcap(path, site.packets(), ipv6, whole=False)
    attackers, victims = (
        () if host is None else (ipaddress.ip_network(address_of(host, ipv6)),)
        for host in (parties.attacker, parties.victim)
    )
    return Capture(path, label, attackers, victims, rest_is_normal=parties.alone)
