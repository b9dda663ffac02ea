"""What the pipeline has learned about the site, in memory."""

import ipaddress
from collections.abc import Sequence

import numpy as np

from edge_ids.batch.addresses import Address, in_networks
from edge_ids.batch.arrays import Array
from edge_ids.facts.fact import Fact
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.clues import Clues
from edge_ids.incidents.policy import Policy
from edge_ids.site.baseline import Baseline, Habits

_PRIVATE = [
    ipaddress.ip_network(text)
    for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "fc00::/7", "fe80::/10")
]


class Site:
    def __init__(self, policy: Policy, baseline: Baseline | None) -> None:
        self.configure(policy, baseline)

    def configure(self, policy: Policy, baseline: Baseline | None) -> None:
        self._homes = policy.home_networks or _PRIVATE
        self.habits = Habits(baseline) if baseline else None

    def observe(self, flows: Flows, facts: Sequence[Fact], now: int) -> None:
        """Called before the detectors see the same snapshots and facts."""

    def is_local(self, rows: Array, field: str) -> Array:
        """Whether the `src_ip` or `dst_ip` of each packet, flow or clue is in the home network."""
        return in_networks(rows, field, self._homes)

    def resolved(self, flows: Flows) -> Array:
        """Whether a DNS answer had named each flow's target before the flow began."""
        return np.zeros(len(flows), bool)

    def name_of(self, address: Address, mac: str | None, vlan: int) -> str | None:
        """Of a device."""
        return None

    def domain_of(self, address: Address) -> str | None:
        """The name that was last looked up for a server."""
        return None

    def is_usual(self, clues: Clues, attack_class: str) -> Array:
        """Whether each clue is of traffic that `learn` found to go on all the time."""
        return self.habits.routine(clues, attack_class) if self.habits else np.zeros(len(clues), bool)

    def counters(self) -> dict[str, int]:
        return {}
