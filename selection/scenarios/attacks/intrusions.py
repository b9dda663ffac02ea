"""Password guessing, and what a compromised device does."""

import numpy as np

from edge_ids.decode.packets import UDP
from selection.scenarios import everyday
from selection.scenarios.attacks.parties import Parties, attack_times, intruder
from selection.scenarios.site import Site


def password_guessing(site: Site, ports: tuple[int, ...] = (21, 21, 23, 23, 2323, 554, 5900, 110)) -> Parties:
    attacker, victim, port = intruder(site), site.device(), site.pick(*ports)
    times = attack_times(site, site.count(10, 600), site.between(0.1, 30))
    moved = port == 22 and site.chance(0.3)
    tries = site.open(times, attacker, victim, site.count(100, 60_000) if moved else port).connect()
    count, delay = len(tries), site.between(0.002, 3)
    if port == 1883:
        tries.ask(site.around(site.between(25, 80), count, 0.08), 4, site.between(0.0002, 0.1))
        if site.chance(0.3):
            tries.send(2, acknowledge=False)
    elif port in (22, 3389):
        tries.ask(site.count(15, 45), site.count(20, 45)).ask(site.count(600, 2400), site.count(600, 1700))
        tries.ask(site.count(48, 300), site.count(300, 1000)).send(16).ask(
            site.count(44, 100), site.count(44, 100)
        )
        for _ in range(site.count(1, 6)):
            tries.ask(site.around(site.between(60, 150), count, 0.1), site.count(50, 100), delay)
    else:
        tries.send(site.count(10, 120), back=True)
        for _ in range(site.count(1, 3)):
            tries.ask(site.around(12, count, 0.2), site.count(10, 50))
            tries.ask(
                site.around(site.between(10, 200 if port == 554 else 20), count, 0.2),
                site.count(15, 120),
                delay,
            )
    tries.wait(site.between(0.001, 1)).close()
    return Parties(attacker, victim)


def ssh_password_guessing(site: Site) -> Parties:
    return password_guessing(site, (22, 22, 22, 3389))


def mqtt_password_guessing(site: Site) -> Parties:
    return password_guessing(site, (1883,))


def beacon(site: Site) -> Parties:
    """A new TLS connection every few seconds with little to say. Slower ones look like any device."""
    device, server = site.device(), site.outsider()
    if site.chance(0.5):
        everyday.browsing(site, device)
    times = site.ticks(site.moment(), site.count(25, 300), site.between(0.5, 4), site.between(0.005, 0.3))
    calls = site.open(times, device, server, site.pick(443, 443, 8443)).connect().start_tls()
    calls.ask(
        site.around(site.between(60, 900), len(times), 0.05), site.count(60, 6000), site.between(0.005, 0.3)
    ).close()
    return Parties(server, device)


def dns_tunnel(site: Site) -> Parties:
    device, resolver = site.device(), site.anyone()
    times = attack_times(site, site.count(100, 3000), site.between(0.7, 100), 600)
    queries = site.open(
        times, device, resolver, 53, UDP, site.count(1024, 65_000) if site.chance(0.5) else None
    )
    asked = np.minimum(site.around(site.between(100, 280), len(times), site.between(0.01, 0.4)), 290)
    idle = site.rng.random(len(times)) < site.pick(0, 1) * site.rng.uniform(0.2, 0.85)  # polls for commands
    asked[idle] = site.count(25, 90)
    queries.packet(payload=asked)
    if site.chance(0.9):
        queries.packet(payload=asked + site.count(16, 1100), back=True)
    return Parties(resolver, device)
