"""Matches flagged flows against the site's ignore rules."""

from collections.abc import Sequence

import numpy as np

from edge_ids.batch.addresses import in_network
from edge_ids.batch.arrays import Array
from edge_ids.incidents.evidence import family
from edge_ids.incidents.policy import IgnoreRule


def ignored(flows: Array, name: str, rules: Sequence[IgnoreRule]) -> Array:
    """A mask of the flows, flagged as family `name`, that some rule covers."""
    covered = np.zeros(len(flows), bool)
    for rule in rules:
        if rule.attack_class is None or family(rule.attack_class.lower()) == name.lower():
            covered |= _matches(flows, rule)
    return covered


def _matches(flows: Array, rule: IgnoreRule) -> Array:
    matches = np.ones(len(flows), bool)
    if rule.src is not None:
        matches &= in_network(flows, "src_ip", rule.src)
    if rule.dest is not None:
        matches &= in_network(flows, "dst_ip", rule.dest)
    if rule.host is not None:
        matches &= in_network(flows, "src_ip", rule.host) | in_network(flows, "dst_ip", rule.host)
    if rule.mac is not None:
        matches &= (flows["src_mac"] == np.void(rule.mac)) | (flows["dst_mac"] == np.void(rule.mac))
    if rule.port is not None:
        matches &= flows["dst_port"] == rule.port
    return matches
