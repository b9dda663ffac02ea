"""Floods from one source or many, and slow exhaustion."""

import numpy as np

from edge_ids.decode.packets import ACK, FIN, PSH, RST, SYN, UDP
from selection.scenarios.attacks.parties import Parties, attack_times, intruder, service_port, unreachable
from selection.scenarios.everyday import log_in_to_broker, ping
from selection.scenarios.site import Site
from selection.scenarios.traffic import Values


def _senders(site: Site, count: int, distributed: bool) -> tuple[int | None, Values]:
    if not distributed:
        attacker = intruder(site)
        return attacker, attacker
    if site.chance(0.5):
        return None, site.outsiders(count)  # spoofed
    return None, site.rng.choice(site.outsiders(site.count(10, 3000)), count)


def syn_flood(site: Site, distributed: bool) -> Parties:
    times = attack_times(site, site.count(500, 15_000), site.between(20 if distributed else 40, 100_000), 300)
    victim, (attacker, senders) = site.device(), _senders(site, len(times), distributed)
    ports = (
        site.rng.integers(1, 65_535, len(times)) if distributed and site.chance(0.2) else service_port(site)
    )
    one_port = (
        site.count(1, 65_000)
        if (distributed or times[-1] - times[0] < len(times) / 500) and site.chance(0.25)
        else None
    )
    flood = site.open(times, senders, victim, ports, src_port=one_port)
    flags = SYN if site.chance(0.75) else site.pick(ACK, RST, FIN, SYN | ACK, PSH | ACK)
    flood.packet(flags, site.pick(0, 0, 0, site.count(1, 1400)), options=site.pick(0, 0, 4, 20))
    heard = flood.only(site.rng.random(len(flood)) < site.rng.choice([0, 0, 1, 1, site.rng.random()]))
    if flags != SYN or site.chance(0.4):
        heard.refuse()
    elif distributed or site.chance(0.3):
        heard.at(2.0 ** np.arange(site.pick(1, 1, 3)) - 1).accept()
    else:
        heard.accept().packet(RST, options=0)
    return Parties(attacker, victim)


def udp_flood(site: Site, distributed: bool, one_flow: bool = False) -> Parties:
    slowest = 2500 if one_flow else 60 if distributed else 200
    times = attack_times(
        site, site.count(4000 if one_flow else 1000, 25_000), site.between(slowest, 200_000), 300
    )
    victim, (attacker, senders) = site.device(), _senders(site, len(times), distributed)
    ports = (
        site.rng.integers(1, 65_535, len(times)) if distributed and site.chance(0.3) else service_port(site)
    )
    flood = site.open(times, senders, victim, ports, UDP, site.count(1, 65_000) if one_flow else None)
    size = site.pick(0, site.count(1, 100), site.count(100, 1472))
    flood.packet(payload=size if site.chance(0.7) else site.rng.integers(0, size + 1, len(flood)))
    if site.chance(0.4):
        unreachable(site, flood, size)
    return Parties(attacker, victim)


def one_flow_udp_flood(site: Site) -> Parties:
    return udp_flood(site, distributed=False, one_flow=True)


def icmp_flood(site: Site, distributed: bool) -> Parties:
    times = attack_times(site, site.count(1500, 20_000), site.between(150, 200_000), 300)
    victim, (attacker, senders) = site.device(), _senders(site, len(times), distributed)
    ping(site, times, senders, victim, site.pick(0, 56, site.count(1, 1472)), site.chance(0.5))
    return Parties(attacker, victim)


def http_flood(site: Site, distributed: bool) -> Parties:
    times = attack_times(site, site.count(600, 4000), site.between(120 if distributed else 40, 5000), 200)
    victim, (attacker, senders) = site.device(), _senders(site, len(times), distributed)
    port, request, response = site.pick(80, 80, 443, 8080), site.count(20, 800), site.count(100, 3000)
    if site.chance(0.25) and not distributed:  # a few connections, kept alive
        pool = site.open(times[0] + np.arange(site.count(8, 100)) * 1e-3, senders, victim, port).connect()
        pool.at(site.ticks(0, 8000 // len(pool), len(pool) / site.between(800, 10_000))).ask(
            request, response
        )
    else:
        site.open(times, senders, victim, port).connect().ask(
            request, response, site.between(0.001, 2)
        ).close()
    return Parties(attacker, victim)


def mqtt_flood(site: Site) -> Parties:
    """One client or many that publish as fast as they can, small messages or huge ones."""
    attacker, victim = intruder(site), site.device()
    clients = 1 if site.chance(0.4) else site.count(3, 200)
    starts = site.ticks(site.moment(), clients, site.between(0.0005, 0.05), 1)
    sessions = log_in_to_broker(site, site.open(starts, attacker, victim, site.pick(1883, 1883, 8883)))
    size = site.count(10, 1400) if site.chance(0.6) else site.count(1400, 60_000)
    rate = site.between(500, 30_000) if size < 1400 else site.between(5e5, 3e7) / size
    total = site.count(1500, 12_000) // -(-size // 1460)
    messages = sessions.at(site.ticks(0, total // clients, clients / rate, 0.5))
    if site.chance(0.5):
        messages.ask(size, 4)
    else:
        messages.send(size, acknowledge=site.chance(0.6))
    return Parties(attacker, victim)


def reflection(site: Site) -> Parties:
    """Answers from many servers to questions that the victim never asked."""
    times, victim = attack_times(site, site.count(800, 15_000), site.between(40, 300_000), 300), site.device()
    servers = site.rng.choice(site.outsiders(site.count(40, 8000)), len(times))
    ports = site.count(1, 65_000) if site.chance(0.5) else servers * 7919 % 64_000 + 1024
    if site.chance(0.25):
        site.open(times, servers, victim, ports, src_port=site.pick(80, 443)).packet(
            SYN | ACK, options=site.pick(4, 20)
        )
    else:
        answers = site.open(times, servers, victim, ports, UDP, site.pick(53, 123, 161, 389, 1900, 11_211))
        answers.packet(payload=np.minimum(site.around(site.between(100, 1400), len(times)), 1472))
    return Parties(None, victim)


def slow_exhaustion(site: Site) -> Parties:
    """Hundreds of connections, kept open with a trickle or with nothing."""
    attacker, victim = intruder(site), site.device()
    times = attack_times(site, site.count(120, 3000), site.between(3, 5000), 200)
    port = site.pick(80, 80, 443, 8080, 1883, 1883)
    held = site.open(times, attacker, victim, port)
    if port == 1883:
        log_in_to_broker(site, held)
    else:
        held.connect()
        for _ in range(site.pick(0, 1, 1, 2, 3)):
            held.send(site.around(site.between(10, 300), len(held), 0.1)).wait(site.between(0.001, 0.5))
    if site.chance(0.7):
        period = site.between(3, 30)
        held.at(site.ticks(period, min(10, 8000 // len(held)), period)).send(site.count(1, 30))
    return Parties(attacker, victim)
