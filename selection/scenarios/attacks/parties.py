"""What attacks have in common: who takes part, and at what pace."""

from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ICMP
from selection.scenarios import everyday
from selection.scenarios.site import PORT_UNREACHABLE, Scene
from selection.scenarios.traffic import Conversations


@dataclass(frozen=True)
class Parties:
    """As in a manifest: None stands for many, and the attacker of a beacon or tunnel is its remote end."""

    attacker: int | None
    victim: int | None
    below_ip: bool = False  # the attacker is known by its MAC, and the attack needs IPv4
    alone: bool = True  # no other attack goes on


def intruder(site: Scene) -> int:
    """An outsider, or a local machine that also does ordinary things."""
    host = site.anyone()
    if site.chance(0.25):
        everyday.browsing(site, host)
    return host


def attack_times(site: Scene, count: int, rate: float, longest: float = 900) -> Array:
    count = max(min(count, int(rate * longest)), 2)
    times = site.ticks(site.moment(), count, 1 / rate, site.between(0.01, 1))
    if site.chance(0.25):  # tools often send a window of probes at once
        burst = site.count(2, 30)
        times = times[np.arange(count) // burst * burst] + np.arange(count) % burst * 1e-5
    return times


def unreachable(site: Scene, probes: Conversations, quoted: int) -> None:
    """Linux limits these errors to about one a second; other stacks answer every probe."""
    if site.chance(0.6):
        probes = probes.only(np.unique(probes.time.astype(int), return_index=True)[1])
    client, server = probes.ends[:2]
    site.open(probes.time, server, client, 0, ICMP, PORT_UNREACHABLE).packet(payload=min(quoted + 28, 548))


def service_port(site: Scene) -> int:
    return site.pick(80, 80, 443, 22, 1883, 8080, 53, 0, site.count(1, 65_000), site.high_port())
