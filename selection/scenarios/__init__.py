"""Seeded, labelled captures: attacks, everyday traffic, and benign traffic that looks like attacks."""

import ipaddress
import zlib
from pathlib import Path

import numpy as np

from edge_ids.batch.addresses import Network
from edge_ids.incidents.classes import NORMAL
from selection.data.manifest import Capture
from selection.scenarios import everyday
from selection.scenarios.attacks import ATTACKS, ATTACKS_BY_SHAPE
from selection.scenarios.attacks.parties import Parties
from selection.scenarios.lookalikes import LOOKALIKES
from selection.scenarios.pcap import address_of
from selection.scenarios.site import Scene

EVERYDAY = "everyday"
BENIGN_SCENARIOS = (EVERYDAY, *LOOKALIKES)
SCENARIOS = (*BENIGN_SCENARIOS, *ATTACKS)


def write_scenario(folder: Path, name: str, seed: int, number: int = 0) -> Capture:
    """Write one of SCENARIOS, amid other traffic. Each seed and number gives other rates, sizes and hosts."""
    rng = np.random.default_rng([seed, number, zlib.crc32(name.encode())])
    site = Scene(rng, seconds=float(np.exp(rng.uniform(np.log(60), np.log(1800)))))
    label, parties = NORMAL, Parties(None, None)
    if name in ATTACKS:
        label, attack = ATTACKS[name]
        parties = attack(site)
    elif name != EVERYDAY:
        for _ in range(site.pick(1, 3, 4)):  # by other hosts each time, for more variety from one file
            LOOKALIKES[name](site)
    clients = site.devices(site.pick(0, 1, 6) if parties.victim else 0)
    everyday.use_service(site, parties.victim or 0, clients)
    everyday.background(site, site.count(4, 14) if name == EVERYDAY else site.pick(0, 0, 1, 3))
    if site.chance(0.4):
        site.impair(site.between(0.0005, 0.03), site.between(0.0005, 0.05))
    if label == NORMAL and site.chance(0.15):
        site.lose_direction(back=site.chance(0.6))
    elif name in ATTACKS_BY_SHAPE and "guessing" not in name and site.chance(0.1):
        site.lose_direction(back=True)
    ipv6 = site.chance(0.15) and not parties.below_ip
    path = folder / f"{name}-{seed}-{number}.pcap"
    site.write(path, ipv6, whole=False)

    def networks(*hosts: int | None) -> tuple[Network, ...]:
        return tuple(ipaddress.ip_network(address_of(host, ipv6)) for host in hosts if host is not None)

    return Capture(
        path,
        label,
        attackers=networks(parties.attacker),
        victims=networks(parties.victim),
        attacker_macs=(site.mac(parties.attacker).hex(":"),) if parties.below_ip and parties.attacker else (),
        generated=True,
        bystanders=networks(*clients.tolist()),
        rest_is_normal=parties.alone,
    )
