"""Attacks on the local link, by ARP and DHCP."""

import numpy as np
from dpkt import dhcp

from edge_ids.decode.packets import UDP
from selection.scenarios import messages
from selection.scenarios.attacks.parties import Parties, attack_times
from selection.scenarios.link import ask_for_neighbour, offer_lease, send_arp, take_lease
from selection.scenarios.site import BROADCAST, Scene


def arp_sweep(site: Scene) -> Parties:
    attacker = site.device()
    hosts = (site.gateway & ~0xFF) + np.arange(1, 255)
    times = site.ticks(site.moment(), len(hosts), 1 / site.between(5, 500))
    requests = [messages.arp_request(site.mac(attacker), attacker, host) for host in hosts.tolist()]
    send_arp(site, times, attacker, BROADCAST, requests)
    return Parties(attacker, None, below_ip=True)


def arp_spoofing(site: Scene) -> Parties:
    """Tells a device and the gateway, again and again, that the other is at the attacker's MAC."""
    attacker, victim, start = site.device(), site.device(), site.moment()
    for host in (attacker, victim):
        ask_for_neighbour(site, start, host, site.gateway)
    times = site.ticks(start + 5, site.count(15, 200), site.between(0.2, 4))
    for deceived, claimed in ((victim, site.gateway), (site.gateway, victim)):
        lie = messages.arp_reply(site.mac(attacker), claimed, site.mac(deceived), deceived)
        send_arp(site, times, attacker, deceived, [lie])
    return Parties(attacker, victim, below_ip=True)


def rogue_dhcp(site: Scene) -> Parties:
    """A second server turns up, answers first, and names itself as the router."""
    attacker, start = site.device(), site.moment()
    take_lease(site, start, site.device())
    for victim in site.devices(site.count(2, 6)).tolist():
        start += site.between(5, 200)
        take_lease(site, start, victim, server=attacker)
        offer_lease(site, start + 0.5, victim, site.gateway, dhcp.DHCPOFFER)
    return Parties(attacker, None, below_ip=True)


def dhcp_starvation(site: Scene) -> Parties:
    """Asks for leases under made-up MACs, so nobody can be named."""
    times = attack_times(site, site.count(150, 1500), site.between(2, 500))
    made_up = site.devices(len(times))
    requests = [messages.dhcp_from_client(dhcp.DHCPDISCOVER, site.mac(host)) for host in made_up.tolist()]
    site.add_texts(
        requests, time=times, src_link=made_up, dst=BROADCAST, protocol=UDP, src_port=68, dst_port=67
    )
    return Parties(None, None, below_ip=True)
