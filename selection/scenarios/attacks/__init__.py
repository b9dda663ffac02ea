"""Every attack scenario by name, with its label. Each spans wide ranges, and has its victim's replies."""

from collections.abc import Callable
from dataclasses import replace

from edge_ids.incidents.classes import BRUTEFORCE, C2, DDOS, DOS, EXFILTRATION, SCAN, SPOOFING
from selection.scenarios.attacks import floods, guessing, neighbours, outbound, scans
from selection.scenarios.attacks.parties import Parties, service_port
from selection.scenarios.site import Scene

Attack = Callable[[Scene], Parties]


def _under_cover(attack: Attack) -> Attack:
    """The attack, while a distributed flood hits the same victim."""

    def covered(site: Scene) -> Parties:
        parties = attack(site)
        packets = site.packets()
        own = packets["time"][(packets["src"] == parties.attacker) & (packets["dst"] == parties.victim)]
        start, end = max(own[0] - site.between(1, 30), 0), own[-1] + 1
        times = site.rng.uniform(start, end, min(int(site.between(30, 20_000) * (end - start)), 8000))
        flood = site.open(times, site.outsiders(len(times)), parties.victim or 0, service_port(site))
        flood.syn()
        return replace(parties, alone=False)

    return covered


def _both_ways(flood: Callable[[Scene, bool], Parties]) -> dict[str, tuple[str, Attack]]:
    return {
        flood.__name__: (DOS.name, lambda site: flood(site, False)),
        f"distributed_{flood.__name__}": (DDOS.name, lambda site: flood(site, True)),
    }


def _labelled(label: str, *attacks: Attack) -> dict[str, tuple[str, Attack]]:
    return {attack.__name__: (label, attack) for attack in attacks}


# The sizes, counts and flags of their flows give these away, so models are trained on them.
ATTACKS_BY_SHAPE = {
    **_labelled(SCAN.name, scans.tcp_port_scan, scans.udp_port_scan, scans.fingerprinting),
    **_labelled(SCAN.name, scans.tcp_sweep, scans.udp_sweep, scans.ping_sweep),
    **_both_ways(floods.syn_flood),
    **_both_ways(floods.udp_flood),
    **_both_ways(floods.icmp_flood),
    **_both_ways(floods.http_flood),
    **_labelled(
        DOS.name, floods.one_flow_udp_flood, floods.query_flood, floods.mqtt_flood, floods.slow_exhaustion
    ),
    **_labelled(DDOS.name, floods.reflection),
    **_labelled(BRUTEFORCE.name, guessing.password_guessing, guessing.binary_password_guessing),
    **_labelled(BRUTEFORCE.name, guessing.ssh_password_guessing, guessing.distributed_password_guessing),
    "port_scan_in_a_flood": (SCAN.name, _under_cover(scans.tcp_port_scan)),
    "password_guessing_in_a_flood": (BRUTEFORCE.name, _under_cover(guessing.ssh_password_guessing)),
}
# The rest show only in payloads or over time, which the detectors beside the model read.
ATTACKS = {
    **ATTACKS_BY_SHAPE,
    **_labelled(SCAN.name, neighbours.arp_sweep),
    **_labelled(SPOOFING.name, neighbours.arp_spoofing, neighbours.rogue_dhcp, neighbours.dhcp_starvation),
    **_labelled(BRUTEFORCE.name, guessing.http_password_guessing, guessing.mqtt_password_guessing),
    **_labelled(C2.name, outbound.beacon, outbound.heartbeat),
    **_labelled(EXFILTRATION.name, outbound.dns_tunnel, outbound.icmp_tunnel),
}
