"""Keeps clues that the site's ignore rules and mutes cover away from the tracker."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from edge_ids.batch.addresses import in_network
from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address
from edge_ids.incidents.classes import family
from edge_ids.incidents.clues import DETAIL, Clues
from edge_ids.incidents.policy import IgnoreRule


class Screen:
    def __init__(self, wall_time: Callable[[int], int], domain_of: Callable[[np.void], str | None]) -> None:
        self.rules: tuple[IgnoreRule, ...] = ()
        self.hidden: Counter[IgnoreRule] = Counter()  # clues, each under the first rule that covered it
        self.total = 0
        self._wall_time, self._domain_of = wall_time, domain_of

    def use(self, rules: Iterable[IgnoreRule]) -> None:
        self.rules = tuple(rules)
        self.hidden = Counter({rule: self.hidden[rule] for rule in self.rules if rule in self.hidden})

    def passes(self, clues: Clues, name: str, domain: str | None) -> Array:
        """A mask of the clues that no rule covers. The others are counted."""
        passing = np.ones(len(clues), bool)
        for rule in self.rules:
            if (covered := self.covers(rule, clues, name, domain) & passing).any():
                count = int(np.count_nonzero(covered & (clues["weight"] > DETAIL)))
                self.hidden[rule] += count
                self.total += count
                passing &= ~covered
        return passing

    def covers(self, rule: IgnoreRule, clues: Clues, name: str, domain: str | None) -> Array:
        """`domain` is the one that a detector has named, if any."""
        of_class = rule.attack_class is None or family(rule.attack_class.lower()) == family(name.lower())
        matches = np.full(len(clues), of_class)
        if not of_class:
            return matches
        if rule.until is not None:
            first = int(clues["time"][0])
            matches &= clues["time"] + (self._wall_time(first) - first) < rule.until
        if rule.src is not None:
            matches &= in_network(clues, "src_ip", rule.src)
        if rule.dest is not None:
            matches &= in_network(clues, "dst_ip", rule.dest)
        if rule.host is not None:
            matches &= in_network(clues, "src_ip", rule.host) | in_network(clues, "dst_ip", rule.host)
        if rule.mac is not None:
            matches &= (clues["src_mac"] == np.void(rule.mac)) | (clues["dst_mac"] == np.void(rule.mac))
        if rule.port is not None:
            matches &= clues["dst_port"] == rule.port
        if rule.src_mac is not None:
            matches &= clues["src_mac"] == np.void(rule.src_mac)
        if rule.domain not in (None, domain) and matches.any():
            rows = clues.compress(matches)
            servers = group(hash_address(rows, "dst_ip"))
            examples = rows.take(servers.order[servers.runs.first])
            named = [self._domain_of(each) == rule.domain for each in examples]
            matches[matches] = np.array(named)[servers.index]
        return matches
