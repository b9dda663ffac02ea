"""Clients whose servers are gone, which resemble scans and SYN floods."""

import numpy as np

from edge_ids.decode.packets import ACK, FIN, ICMP, RST, UDP
from selection.scenarios.site import (
    PORT_UNREACHABLE,
    Scene,
)


def dead_server(site: Scene) -> None:
    """Devices that keep trying a few servers that are down or refuse them."""
    devices = site.devices(1 if site.chance(0.6) else int(site.up_to(2, 120)))
    period = len(devices) ** 0.5 / site.up_to(0.03, 12)
    rounds = site.throughout(period, site.between(0.01, 0.6), most=2000 // len(devices))
    times = (rounds[:, None] + site.rng.uniform(0, 3, len(devices))).ravel()
    servers = site.rng.choice(site.outsiders(site.pick(1, site.count(1, 8))), len(times))
    clients = np.tile(devices, len(rounds))
    if site.chance(0.3):
        port = site.pick(53, 123, 514, site.high_port())
        tries = site.open(times, clients, servers, port, UDP).packet(payload=site.count(28, 62))
        if site.chance(0.5):
            site.open(tries.time, servers, clients, 0, ICMP, PORT_UNREACHABLE).packet(
                payload=site.count(28, 90)
            )
        return
    ports = [site.pick(1883, 8883, 443, 80, 22, 502, 554, site.high_port()) for _ in range(site.count(1, 3))]
    tries = site.open(times, clients, servers, site.rng.choice(ports, len(times)))
    if site.chance(0.5):
        tries.syn().refuse()
    else:
        tries.syn(site.count(1, 6), site.between(0.5, 3))


def outage(site: Scene) -> None:
    """The uplink is down, and a computer or phone keeps trying the servers that it knows."""
    times = site.throughout(site.between(0.1, 10), 1, most=800)
    servers, client = site.outsiders(int(site.up_to(3, 120))), site.device()
    ports = site.rng.choice([443, 80, 5223, 993], len(times), p=[0.8, 0.12, 0.05, 0.03])
    tries = site.open(times, client, site.rng.choice(servers, len(times)), ports)
    if site.chance(0.25):  # a firewall turns them away
        tries.syn().refuse()
    else:
        tries.syn(site.count(1, 7), site.between(0.25, 1))
    quic = times[:: site.count(1, 20)]
    site.open(quic, client, site.rng.choice(servers, len(quic)), 443, UDP).packet(payload=1250)
    site.open(times, client, site.gateway, 53, UDP).packet(payload=site.around(40, len(times), 0.2))


def offline_devices(site: Scene) -> None:
    """With no way out, each device goes round its own few cloud servers, clocks and resolvers."""
    for device in site.devices(site.count(1, 6)):
        count = site.count(2, 7)
        ports = site.rng.choice([80, 80, 443, 8883, site.high_port()], count)
        servers, times = site.outsiders(count), site.throughout(site.between(0.3, 20), 0.7, most=300)
        turn = np.arange(len(times)) % count
        site.open(times, device, servers[turn], ports[turn]).syn(site.count(1, 6), site.between(0.5, 3))
        for port in (53, 123):
            helpers = site.rng.choice(site.outsiders(site.count(1, 40 if port == 123 else 13)), len(times))
            asked = site.open(times + 0.1, device, helpers, port, UDP)
            asked.packet(payload=48 if port == 123 else site.count(28, 60))


def stale_connections(site: Scene) -> None:
    """After a sleep or a restart, connections that the meter never saw open are closed at once."""
    count, client = site.count(5, 200), site.device()
    times = site.moment() + site.rng.exponential(site.between(0.01, 20), count)
    old = site.open(
        times,
        client,
        site.rng.choice(site.outsiders(site.count(1, count)), count),
        site.pick(443, 443, 80, site.high_port()),
    )
    back = site.chance(0.4)
    if site.chance(0.4):
        old.send(site.count(24, 80), back, acknowledge=False)
    old.packet(site.pick(FIN | ACK, FIN | ACK, RST, RST | ACK), back=back)
    if site.chance(0.6):
        old.packet(site.pick(RST, ACK, FIN | ACK), back=not back)


def departed_peer(site: Scene) -> None:
    """A peer-to-peer client has quit, and its swarm keeps calling."""
    times = site.throughout(1 / site.up_to(0.2, 6), 1, most=1500)
    ends = times, site.outsiders(len(times)), site.device(), site.high_port()
    if site.chance(0.5):
        site.open(*ends, UDP).packet(payload=site.around(site.between(20, 120), len(times)))
    else:
        site.open(*ends).syn(site.count(1, 3))


def internet_noise(site: Scene) -> None:
    """Stray probes that reach any public address, each from another sender."""
    times = site.throughout(site.between(4, 60), 1)
    ports = site.rng.choice([22, 23, 80, 443, 445, 3389, *site.rng.integers(1, 65_535, 20)], len(times))
    probes = site.open(times, site.outsiders(len(times)), site.gateway, ports).syn()
    if site.chance(0.4):
        probes.refuse()


BEHAVIOURS = (dead_server, outage, offline_devices, stale_connections, departed_peer, internet_noise)
