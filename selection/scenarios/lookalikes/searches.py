"""Programs that call many hosts or ports, which resemble scans."""

import numpy as np

from edge_ids.decode.packets import ICMP, SYN, TCP, UDP
from selection.scenarios import everyday
from selection.scenarios.everyday import ping
from selection.scenarios.site import (
    ECHO_REPLY,
    ECHO_REQUEST,
    TIME_EXCEEDED,
    Scene,
)


def passive_ftp(site: Scene) -> None:
    """One file for each port."""
    times = site.ticks(site.moment(), site.count(20, 300), site.between(0.02, 3), 0.7)
    files = site.open(times, site.device(), site.anyone(), site.ephemeral(len(times))).connect()
    files.send(site.around(site.between(300, 20_000), len(times), 0.8), back=site.chance(0.5)).close()


def monitoring(site: Scene) -> None:
    """Pings, SNMP and bare connection checks of hosts that are mostly up."""
    hosts, monitor = site.devices(site.count(1, 40)), site.device()
    rounds = site.throughout(site.between(1, 120), most=2000 // len(hosts))
    times = (rounds[:, None] + site.rng.uniform(0, site.between(0.01, 10), len(hosts))).ravel()
    targets, up = np.tile(hosts, len(rounds)), np.tile(site.rng.random(len(hosts)) < 0.9, len(rounds))
    if site.chance(0.4):
        ping(site, times, monitor, targets, site.count(8, 64), up)
    elif site.chance(0.5):
        queries = site.open(times, monitor, targets, site.pick(161, 5683, 47_808), UDP)
        queries.packet(payload=site.count(10, 120)).only(up).packet(payload=site.count(20, 500), back=True)
    else:
        checks = site.open(times, monitor, targets, site.pick(22, 80, 443, 1883))
        checks.only(~up).syn(2)
        checks.only(up).connect().close(by_server=False)


def peer_to_peer(site: Scene) -> None:
    """Many peers, some on the program's usual ports and most on any, of which most may have left."""
    times = site.throughout(1 / site.between(0.3, 60), 1, most=2000)
    peers, ports = site.outsiders(len(times)), site.rng.integers(1024, 65_535, len(times))
    for usual in (site.high_port(), site.high_port()):
        ports[site.rng.random(len(times)) < site.between(0.02, 0.35)] = usual
    restless = site.rng.random(len(times)) < site.between(0.001, 0.05)  # behind a NAT that changes their port
    peers[restless] = site.rng.choice(peers[:8], int(restless.sum()))
    alive, client = site.rng.random(len(times)) < site.rng.uniform(0.08, 0.9), site.device()
    queries = site.open(times, client, peers, ports, UDP, site.high_port())
    queries.packet(payload=site.around(site.between(20, 120), len(times), site.between(0.01, 0.5)))
    queries.only(alive).packet(payload=site.around(300, int(alive.sum())), back=True)
    chosen = site.rng.random(len(times)) < site.between(0.02, 1)
    links, refusing = site.open(times + 1, client, peers, ports), site.rng.random(len(times)) < 0.2
    links.only(chosen & ~alive & ~refusing).syn(site.count(1, 5))
    links.only(chosen & ~alive & refusing).syn().refuse()
    links.only(chosen & alive).connect().ask(68, site.count(68, 3000))


def server_list(site: Scene) -> None:
    """A game, a VPN or a sync program asks every server on its list how near it is, and most answer."""
    times = site.ticks(site.moment(), site.count(30, 2500), 1 / site.between(1, 400), 1)
    servers = site.rng.choice(site.outsiders(site.count(len(times) / 3, 3 * len(times))), len(times))
    client, up = site.device(), site.rng.random(len(times)) < site.rng.uniform(0.6, 0.98)
    ports = site.high_port() - site.rng.geometric(site.between(0.2, 0.9), len(times))
    protocol = site.pick(UDP, UDP, TCP, ICMP)
    if protocol == UDP:
        queries = site.open(times, client, servers, ports, UDP, site.pick(None, site.high_port()))
        queries.packet(payload=site.count(8, 60)).only(up).packet(payload=site.count(8, 600), back=True)
    elif protocol == TCP:
        links = site.open(times, client, servers, np.where(ports % 3, ports, 443))
        links.only(~up).syn(site.count(1, 4))
        links.only(up).connect().close(by_server=False)
    else:
        ping(site, times[:300], client, servers[:300], site.count(8, 64), up[:300])


def traceroute(site: Scene) -> None:
    """By UDP with a port for each probe, by TCP, or by pings that go on for ever as in mtr."""
    tracer, kind = site.device(), site.pick(UDP, UDP, TCP, ICMP)
    for target in site.outsiders(site.pick(1, site.count(1, 8))):
        hops = site.count(8, 64 if kind == UDP else 30)
        count = hops * (site.count(3, 200) if kind == ICMP else site.pick(1, 3, 3, 5))
        times = site.ticks(site.moment(), count, site.between(0.005 if kind == ICMP else 0.001, 1), 1)
        if kind == ICMP:
            probes = site.open(times, tracer, target, ECHO_REPLY, ICMP, ECHO_REQUEST)
        else:
            ports = 33_434 + np.arange(count) if kind == UDP else site.pick(80, 443)
            probes = site.open(times, tracer, target, ports, kind, site.pick(None, site.high_port()))
        distance, size = np.arange(count) * hops // count + 1, site.count(12, 64)
        for far in (False, True):
            some = probes.only((distance > 30) == far)
            some.hops = 40 if far else 1
            some.packet(SYN, 0 if kind == TCP else size, options=site.pick(0, 20) * (kind == TCP))
        heard = distance < site.count(5, 25)
        routers = site.outsiders(hops)[distance[heard] - 1]
        site.open(times[heard] + 0.02, routers, tracer, 0, ICMP, TIME_EXCEEDED).packet(payload=size + 28)


def crowded_discovery(site: Scene) -> None:
    everyday.discovery(site, site.count(10, 60))


def finding_a_port(site: Scene) -> None:
    """Apps try a handful of ports until a device answers, and calls try a few to get through NAT."""
    client, first = site.device(), site.high_port()
    ports, hosts = first + np.arange(site.count(2, 16)), site.devices(site.count(1, 3))
    if site.chance(0.4):  # as for a printer or a file share
        ports = site.rng.choice(
            [21, 22, 80, 139, 443, 445, 515, 548, 554, 631, 8080, 9100], site.count(2, 6), False
        )
    for start in site.throughout(site.between(5, 200), 0.5, most=20):
        times = site.ticks(start, len(ports) * len(hosts), site.between(0.001, 1), 1)
        ends = times, client, hosts.repeat(len(ports)), np.tile(ports, len(hosts))
        if first % 2:
            site.open(*ends).syn().refuse()
        else:
            site.open(*ends, UDP, first).at(site.ticks(0, site.count(1, 8), 0.3)).packet(
                payload=site.count(20, 130)
            )


BEHAVIOURS = (
    passive_ftp,
    monitoring,
    peer_to_peer,
    server_list,
    traceroute,
    crowded_discovery,
    finding_a_port,
)
