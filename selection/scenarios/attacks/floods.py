"""Floods from one source or many, and slow exhaustion."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ACK, FIN, ICMP, PSH, RST, SYN, UDP, URG
from selection.scenarios.attacks.parties import Parties, attack_times, intruder, service_port, unreachable
from selection.scenarios.everyday import log_in_to_broker, ping
from selection.scenarios.site import BROADCAST, PORT_UNREACHABLE, Scene
from selection.scenarios.traffic import Values


def _rate(site: Scene, slowest: float) -> float:
    """Half are near the slowest, since that is where a model has most to learn."""
    return site.between(slowest, 10 * slowest if site.chance(0.5) else 200_000)


def _senders(site: Scene, times: Array, distributed: bool) -> tuple[int | None, Values]:
    if not distributed:
        attacker = intruder(site)
        return attacker, attacker
    count, slow = len(times), times[-1] - times[0] > len(times) / 300
    if slow or site.chance(0.5):  # a few slow senders look like devices that retry a dead server
        return None, site.outsiders(count)  # spoofed
    return None, site.rng.choice(site.outsiders(site.count(10, 3000)), count)


def syn_flood(site: Scene, distributed: bool) -> Parties:
    """SYNs without options, or that never follow up an answer, give a flood away at a lower rate."""
    options, served = site.pick(0, 0, 0, 4, 20), site.chance(0.5)
    slowest = 15 if distributed else 8 if served else 40 if options else 18
    times = attack_times(site, site.count(200, 8000), _rate(site, slowest), 300)
    victim, (attacker, senders) = site.device(), _senders(site, times, distributed)
    ports = (
        site.rng.integers(1, 65_535, len(times)) if distributed and site.chance(0.2) else service_port(site)
    )
    one_port = (
        site.count(1, 65_000)
        if (distributed or times[-1] - times[0] < len(times) / 500) and site.chance(0.25)
        else None
    )
    flood = site.open(times, senders, victim, ports, src_port=one_port)
    slow = times[-1] - times[0] > len(times) / 40
    flags = (
        SYN if slow or site.chance(0.7) else site.pick(ACK, RST, FIN, SYN | ACK, PSH | ACK, FIN | PSH | URG)
    )
    flood.packet(flags, site.pick(0, 0, 0, site.count(1, 1400)), options=options)
    share = site.pick(1, 1, site.rng.random()) if served else site.pick(0, 0, 1, site.rng.random())
    heard = flood.only(site.rng.random(len(flood)) < share)
    if flags != SYN or not served:
        heard.refuse()
    elif distributed or site.chance(0.3):
        heard.at(2.0 ** np.arange(site.pick(1, 1, 3)) - 1).accept()
    else:
        heard.accept().packet(RST, options=0)
    return Parties(attacker, victim)


def udp_flood(site: Scene, distributed: bool) -> Parties:
    times = attack_times(site, site.count(600, 10_000), _rate(site, 30 if distributed else 50), 300)
    victim, (attacker, senders) = site.device(), _senders(site, times, distributed)
    size = site.pick(0, site.count(1, 100), site.count(100, 1472))
    all_ports = site.chance(0.3) and (distributed or size > 100)  # small ones from one host are a scan
    ports = site.rng.integers(1, 65_535, len(times)) if all_ports else service_port(site)
    flood = site.open(times, senders, victim, ports, UDP)
    flood.packet(payload=size if site.chance(0.7) else site.rng.integers(size // 2, size + 1, len(flood)))
    if site.chance(0.4):
        unreachable(site, flood, size)
    return Parties(attacker, victim)


def one_flow_udp_flood(site: Scene) -> Parties:
    """From one socket or a few. Video is as fast, but varies in size."""
    same_size = site.chance(0.85)
    slowest = 1100 if same_size else 6000
    times = attack_times(site, site.count(4000, 25_000), _rate(site, slowest), 300)
    attacker, victim, sockets = intruder(site), site.anyone(), site.ephemeral(site.pick(1, site.count(1, 20)))
    flood = site.open(times, attacker, victim, service_port(site), UDP, site.rng.choice(sockets, len(times)))
    size = site.pick(site.count(1, 100), site.count(100, 1472), 1024)
    flood.packet(payload=size if same_size else site.rng.integers(0, size + 1, len(flood)))
    if site.chance(0.4):
        unreachable(site, flood, size)
    return Parties(attacker, victim)


def query_flood(site: Scene) -> Parties:
    """Questions to a resolver or another UDP service, which answers what it can."""
    times = attack_times(site, site.count(5000, 12_000), site.between(900, 50_000))
    attacker, victim = intruder(site), site.device()
    queries = site.open(times, attacker, victim, site.pick(53, 53, 53, 123, 5060, 5683), UDP)
    queries.packet(payload=site.around(site.between(30, 300), len(times), 0.1))
    queries.only(site.rng.random(len(times)) < site.rng.random()).packet(
        payload=site.count(40, 500), back=True
    )
    return Parties(attacker, victim)


def icmp_flood(site: Scene, distributed: bool) -> Parties:
    """Pings, also to all hosts at once, or errors, which cost a firewall more."""
    errors = site.chance(0.2)
    rate = _rate(site, 500 if errors else 40 if distributed else 18)
    times = attack_times(site, site.count(2000 if errors else 400, 15_000), rate, 300)
    victim = site.device() if site.chance(0.9) else BROADCAST
    attacker, senders = _senders(site, times, distributed)
    if errors:
        site.open(times, senders, victim, 0, ICMP, PORT_UNREACHABLE).packet(payload=site.count(8, 548))
    else:
        answered = victim != BROADCAST and site.chance(0.6)
        ping(site, times, senders, victim, site.pick(0, 56, site.count(1, 1472)), answered)
    return Parties(attacker, None if victim == BROADCAST else victim)


def http_flood(site: Scene, distributed: bool) -> Parties:
    times = attack_times(site, site.count(800, 2500), site.between(200 if distributed else 45, 5000), 200)
    victim, (attacker, senders) = site.device(), _senders(site, times, distributed)
    port, request, response = site.pick(80, 80, 443, 8080), site.count(20, 800), site.count(100, 3000)
    if site.chance(0.25) and not distributed:  # a few connections, kept alive
        pool = site.open(times[0] + np.arange(site.count(8, 100)) * 1e-3, senders, victim, port).connect()
        pool.at(site.ticks(0, 8000 // len(pool), len(pool) / site.between(800, 10_000))).ask(
            request, response
        )
    elif site.chance(0.15):  # connections with no request in them
        site.open(times, senders, victim, service_port(site)).connect().close()
    else:
        site.open(times, senders, victim, port).connect().ask(
            request, response, site.between(0.001, 2)
        ).close()
    return Parties(attacker, victim)


def mqtt_flood(site: Scene) -> Parties:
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


def reflection(site: Scene) -> Parties:
    """Answers from many servers to questions that the victim never asked."""
    times, victim = attack_times(site, site.count(800, 8000), _rate(site, 40), 300), site.device()
    servers = site.rng.choice(site.outsiders(site.count(10, 8000)), len(times))
    ports = site.count(1, 65_000) if site.chance(0.5) else servers * 7919 % 64_000 + 1024
    if site.chance(0.25):
        site.open(times, servers, victim, ports, src_port=site.pick(80, 443)).packet(
            SYN | ACK, options=site.pick(4, 20)
        )
    else:
        answers = site.open(
            times, servers, victim, ports, UDP, site.pick(53, 123, 161, 389, 1900, 11_211, site.high_port())
        )
        answers.packet(payload=np.minimum(site.around(site.between(100, 1400), len(times)), 1472))
    return Parties(None, victim)


def slow_exhaustion(site: Scene) -> Parties:
    """Hundreds of connections, kept open with a trickle or with nothing."""
    attacker, victim = intruder(site), site.device()
    times = attack_times(site, site.count(100, 2000), site.between(1, 5000), 200)
    port = site.pick(80, 80, 443, 8080, 1883, 1883, site.high_port())
    held = site.open(times, attacker, victim, port)
    if port == 1883:
        log_in_to_broker(site, held)
    else:
        held.connect()
        if port == 443 and len(held) > 400:
            held.start_tls()
        for _ in range(site.pick(0, 1, 1, 2, 3)):
            held.send(site.around(site.between(10, 300), len(held), 0.1)).wait(site.between(0.001, 0.5))
    if site.chance(0.7):
        period = site.between(3, 30)
        held.at(site.ticks(period, min(10, 8000 // len(held)), period)).send(site.count(1, 30))
    return Parties(attacker, victim)
