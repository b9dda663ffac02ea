"""Port scans, host sweeps and fingerprinting."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ACK, FIN, PSH, RST, SYN, UDP, URG
from edge_ids.features.ports import SERVICES
from selection.scenarios.attacks.parties import Parties, attack_times, intruder, unreachable
from selection.scenarios.everyday import ping
from selection.scenarios.site import Scene
from selection.scenarios.traffic import Conversations

_KNOWN_PORTS = np.unique(SERVICES.ports)


def _ports(site: Scene, count: int) -> Array:
    """In order, the best known first, or any."""
    if site.chance(0.25):
        return np.arange(count) + site.pick(1, 1, 20, site.count(1, 50_000) if count > 150 else 1)
    if count < 60 or site.chance(0.5):
        known = site.rng.choice(
            _KNOWN_PORTS, min(max(count // 5, min(count, 60) * 9 // 10), 300), replace=False
        )
        return site.rng.permutation(np.append(known, site.rng.integers(1024, 65_535, count - len(known))))
    return site.rng.choice(max(site.pick(10_000, 65_535), count), count, replace=False) + 1


def _probe_tcp(site: Scene, probes: Conversations, open_share: float, closed_share: float) -> None:
    fate = site.rng.random(len(probes))
    opened, closed = probes.only(fate < open_share), probes.only(fate > 1 - min(closed_share, 1 - open_share))
    silent = probes.only((fate >= open_share) & (fate <= 1 - closed_share))
    tries, gap = site.pick(1, 1, 2, 2, 3), site.between(0.1, 3)
    if site.chance(0.25):  # FIN, Xmas, null and ACK scans
        flags = site.pick(FIN, FIN | PSH | URG, 0, ACK)
        closed.packet(flags, options=0).refuse()
        for unanswered in (opened, silent):
            unanswered.at(gap * np.arange(tries)).packet(flags, options=0)
        return
    options = site.pick(0, 4, 4, 12, 20, 20)
    closed.syn(options=options).refuse()
    silent.syn(tries, gap, options)
    if options < 12:  # raw packets, and not the system's own connections
        opened.syn(options=options).accept().packet(RST, options=0)
    else:
        opened.connect().close(by_server=False)


def _scanner_port(site: Scene) -> int | None:
    """Some pose as replies of a well-known service, to pass firewalls."""
    return site.pick(20, 53, 80) if site.chance(0.04) else site.pick(site.high_port(), site.high_port(), None)


def tcp_port_scan(site: Scene) -> Parties:
    attacker, victim = intruder(site), site.anyone()
    times = attack_times(site, site.count(14, 3000), site.between(0.1, 20_000))
    probes = site.open(times, attacker, victim, _ports(site, len(times)), src_port=_scanner_port(site))
    probes.hops = site.pick(*[0] * 9, site.count(5, 30))  # few hops alone do not make it a traceroute
    _probe_tcp(
        site,
        probes,
        site.between(0.001, 0.1 if len(times) > 100 else 0.3),
        site.rng.choice([0, 0, 0.3, 1, 1]),
    )
    return Parties(attacker, victim)


def udp_port_scan(site: Scene) -> Parties:
    attacker, victim = intruder(site), site.anyone()
    times = attack_times(site, site.count(16, 2000), site.between(0.2, 10_000))
    probes = site.open(times, attacker, victim, _ports(site, len(times)), UDP, _scanner_port(site))
    size = site.pick(0, 0, site.count(1, 60))
    sent = probes.at(site.between(0.1, 2) * np.arange(site.pick(1, 1, 2, 3)))
    sent.packet(payload=np.where(site.rng.random(len(sent)) < 0.05, site.around(40, len(sent)), size))
    if site.chance(0.6):
        unreachable(site, sent, size)
    return Parties(attacker, victim)


def fingerprinting(site: Scene) -> Parties:
    """Rounds of odd packets, whose answers tell the operating system."""
    attacker, victim, start = intruder(site), site.anyone(), site.moment()
    open_port, closed_port = site.pick(22, 80, 80, 443, 8080, site.count(1, 65_000)), site.count(1, 65_000)
    for _ in range(site.count(2, 5)):
        times = site.ticks(start, site.count(4, 8), site.between(0.02, 0.3))
        site.open(times, attacker, victim, open_port).syn().accept().packet(RST, options=0)
        start, filtered = float(times[-1]), site.chance(0.5)
        ping(site, start, attacker, victim, site.count(56, 150), site.chance(0.7))
        site.open(start, attacker, victim, closed_port, UDP).packet(payload=site.count(1, 300))
        for flags in (0, SYN | FIN | PSH | URG, ACK, SYN, ACK, FIN | PSH | URG):
            start += site.between(0.005, 0.1)
            probe = site.open(start, attacker, victim, site.pick(open_port, closed_port))
            if filtered:
                probe.at(site.ticks(0, site.count(1, 4), site.between(0.1, 1))).packet(flags)
            else:
                probe.packet(flags).refuse()
        start += site.between(0.5, 5)
    return Parties(attacker, victim)


def _sweep(site: Scene, most: int) -> tuple[Array, Array]:
    times = attack_times(site, site.count(20, most), site.between(0.2, 5000))
    return times, site.outsiders(len(times)) if site.chance(0.5) else site.devices(len(times))


def tcp_sweep(site: Scene) -> Parties:
    attacker, (times, hosts) = site.anyone(), _sweep(site, 2500)
    usual = [
        site.pick(22, 23, 80, 443, 445, 502, 1883, 2323, 8080, site.count(1, 1024), site.high_port())
        for _ in range(site.count(1, 4))
    ]
    ports = site.rng.choice(usual, len(times))
    if site.chance(0.3):  # several ports on each host
        each = site.count(2, 100)
        hosts, ports = hosts[np.arange(len(times)) // each], np.resize(_ports(site, each), len(times))
    elif site.chance(0.1) and len(times) > 500:  # many ports over a wide network, in random order
        ports = site.rng.choice(_KNOWN_PORTS[: site.count(10, len(times) // 20)], len(times))
    probes = site.open(times, attacker, hosts, ports, src_port=_scanner_port(site))
    _probe_tcp(site, probes, site.between(0.001, 0.15), site.between(0.005, 0.9))
    return Parties(attacker, None)


def udp_sweep(site: Scene) -> Parties:
    attacker, (times, hosts) = site.anyone(), _sweep(site, 2500)
    port = site.pick(53, 123, 137, 161, 1900, 5060, 5683, site.count(1, 65_000))
    probes = site.open(times, attacker, hosts, port, UDP, _scanner_port(site)).packet(
        payload=site.pick(0, site.count(1, 300))
    )
    probes.only(site.rng.random(len(times)) < site.between(0.001, 0.15)).packet(
        payload=site.count(20, 500), back=True
    )
    return Parties(attacker, None)


def ping_sweep(site: Scene) -> Parties:
    attacker, (times, hosts) = site.anyone(), _sweep(site, 500)
    up, size = site.rng.random(len(times)) < site.between(0.005, 0.4), site.pick(0, 0, 32, 56)
    ping(site, times, attacker, hosts, size, up)
    if site.chance(0.5):
        ping(site, times[~up] + site.between(0.2, 2), attacker, hosts[~up], size, False)
    return Parties(attacker, None)
