"""One capture with a little of everything."""

from pathlib import Path

import numpy as np

from selection.scenarios import everyday
from selection.scenarios.attacks import ATTACKS
from selection.scenarios.link import take_lease
from selection.scenarios.lookalikes import LOOKALIKES
from selection.scenarios.pcap import address_of
from selection.scenarios.site import Scene

_ATTACKS = (
    *("tcp_port_scan", "arp_sweep", "password_guessing", "distributed_syn_flood", "slow_exhaustion"),
    *("arp_spoofing", "dns_tunnel", "beacon"),
)
_LOOKALIKES = ("bulk_transfer", "outage", "scripts_over_ssh", "traceroute")
# The first hosts of the site: each one's name, and its maker's part of the MAC.
_DEVICES = {
    "garage-camera": 0x00_40_8C,
    "media-player": 0xB8_27_EB,
    "thermostat": 0x18_B4_30,
    "kitchen-speaker": 0x00_0E_58,
    "light-bridge": 0x00_17_88,
    "desk-plug": 0x50_C7_BF,
    "door-camera": 0x00_40_8C,
    "weather-station": 0x24_0A_C4,
    "printer-server": 0xB8_27_EB,
    "hall-plug": 0x50_C7_BF,
    "water-meter": 0x24_0A_C4,
    "bedroom-speaker": 0x00_0E_58,
}


def write_demo(path: Path, seed: int) -> list[str]:
    """Returns a line on each attack."""
    site = Scene(np.random.default_rng(seed), seconds=600)
    for number, (name, maker) in enumerate(_DEVICES.items()):
        device = site.first_device + number
        site.makers[device] = maker
        take_lease(site, 0, device, name)
        _report_to_cloud(site, device, f"{name.rpartition('-')[2]}.example.com")
    lines = []
    for name in _ATTACKS:
        parties = ATTACKS[name][1](site)
        attacker, victim = (
            "many" if host is None else address_of(host, False) for host in (parties.attacker, parties.victim)
        )
        lines.append(f"{name.replace('_', ' ')}: attacker {attacker}, victim {victim}")
    for behaviour in (
        everyday.browsing,
        everyday.sensors,
        everyday.discovery,
        *map(LOOKALIKES.__getitem__, _LOOKALIKES),
    ):
        behaviour(site)
    site.write(path)
    return lines


def _report_to_cloud(site: Scene, device: int, domain: str) -> None:
    server, times = (
        everyday.cloud_server(site, device, domain),
        2 + site.throughout(site.between(30, 120), 0.5),
    )
    reports = site.open(times, device, server, 443).connect().start_tls()
    reports.ask(site.count(100, 5000), site.count(100, 1000)).close()
