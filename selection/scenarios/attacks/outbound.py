"""What a compromised device does: it calls its master, and smuggles data out."""

import dpkt

from edge_ids.decode.packets import ICMP, UDP
from selection.scenarios import messages
from selection.scenarios.attacks.parties import Parties, attack_times
from selection.scenarios.site import ECHO_REPLY, ECHO_REQUEST, Scene


def beacon(site: Scene) -> Parties:
    """A short message on a timer, to an address that was never looked up, on a port of no known service."""
    device, server = site.device(), site.outsider()
    calls = site.count(40, 60)
    times = site.ticks(site.moment(), calls, max(site.seconds / 2 / calls, 6), site.between(0.005, 0.1))
    site.open(times, device, server, site.high_port()).connect().ask(site.count(20, 600), 20).close()
    return Parties(server, device)


def heartbeat(site: Scene) -> Parties:
    """As Mirai's bots do: one connection, with a few bytes and their echo every minute or so."""
    device, server, size = site.device(), site.outsider(), site.count(1, 4)
    link = site.open(site.moment(), device, server, site.high_port()).connect()
    link.at(site.ticks(0, site.count(10, 40), site.between(20, 120), 0.02)).ask(size, size)
    return Parties(server, device)


def dns_tunnel(site: Scene) -> Parties:
    device, resolver = site.device(), site.pick(site.gateway, site.outsider())
    times = attack_times(site, site.count(100, 600), site.between(0.7, 100), 600)
    labels, kind = site.count(1, 3), site.pick(dpkt.dns.DNS_TXT, dpkt.dns.DNS_NULL)
    names = [".".join(site.rng.bytes(28).hex() for _ in range(labels)) + ".t.example.net" for _ in times]
    queries = site.open(times, device, resolver, 53, UDP, site.pick(site.high_port(), None))
    queries.say(*(messages.dns_query(name, kind) for name in names))
    queries.say(*(messages.dns_answer(name, b"\x02ok", kind) for name in names), back=True)
    return Parties(resolver, device)


def icmp_tunnel(site: Scene) -> Parties:
    device, server = site.device(), site.outsider()
    times, size = attack_times(site, site.count(50, 600), site.between(0.5, 10)), site.count(60, 1200)
    pings = site.open(times, device, server, ECHO_REPLY, ICMP, ECHO_REQUEST)
    for back in (False, True):
        pings.say(*(site.rng.bytes(size) for _ in times), back=back)
    return Parties(server, device)
