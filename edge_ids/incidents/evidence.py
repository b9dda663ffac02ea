"""What every detector returns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edge_ids.batch.addresses import Address, words
from edge_ids.batch.arrays import Array, join_records
from edge_ids.incidents.classes import family
from edge_ids.incidents.clues import CLUE, PROVEN, Clues, identities
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import Technique


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a detector has concluded by itself. Its figures are totals so far."""

    reason: str  # with its figures, such as "14 refused FTP logins in 40 s"
    scope: Scope = Scope.PAIR  # findings of one class that agree in this are one incident
    count: int = 1  # flows, messages or tries
    sources: int = 1
    targets: int = 1
    ports: int = 1
    domain: str | None = None
    app: str | None = None
    technique: Technique | None = None  # if not the class's usual one
    quiet_seconds: float = 0  # for a slow attack: how long the incident should wait for the next finding


@dataclass(frozen=True)
class Evidence:
    """Clues in time order, which add up until they make an incident; or one finding, which needs no more."""

    attack_class: str
    clues: Clues
    finding: Finding | None = None

    def take(self, mask: Array) -> Self:
        return self if mask.all() else replace(self, clues=self.clues.compress(mask))

    @classmethod
    def concluded(
        cls,
        attack_class: str,
        example: np.void,
        finding: Finding,
        *,
        since: int | None = None,
        time: int | None = None,
        src: Address | None = None,
        dst: Address | None = None,
        proven: bool = False,
        packets: int = 0,
        size: int = 0,
    ) -> Self:
        """A finding that opens an incident or keeps it going; one every few seconds is enough.

        `example` is a packet or flow snapshot from the accused. It gives the MACs, ports and time, and the
        addresses unless `src` or `dst` do; an address that it lacks reads 0.0.0.0.
        The attack began at `since`. `proven` says that the source finished a TCP handshake. `packets` and
        `size`, in IP bytes, are what the source sent since the previous finding.
        """
        clue = np.zeros(1, CLUE)
        identities(clue)[:] = identities(np.array(example, ndmin=1))
        clue["ip_version"] = clue["ip_version"][0] or 4
        for field, address in (("src_ip", src), ("dst_ip", dst)):
            if address is not None:
                clue[field], clue["ip_version"] = words(address), address.version
        clue["time"] = clue["last_seen"] = time = int(example["time"]) if time is None else time
        clue["first_seen"], clue["flow_id"] = time if since is None else since, -1
        clue["src_packets"], clue["src_bytes"] = packets, size
        clue["weight"] = clue["score"] = 1
        clue["traits"] = PROVEN * proven
        return cls(attack_class, clue, finding)


def combined(evidence: Sequence[Evidence]) -> list[Evidence]:
    """The findings, and all clues of each class as one. A snapshot that two detectors flag counts once."""
    parts = defaultdict(list)
    for each in evidence:
        if not each.finding:
            parts[family(each.attack_class)].append(each.clues)
    joined = [
        Evidence(name, own[0] if len(own) == 1 else _merged(join_records(own))) for name, own in parts.items()
    ]
    return joined + [each for each in evidence if each.finding]


def _merged(clues: Clues) -> Clues:
    time, flow = np.ascontiguousarray(clues["time"]), np.ascontiguousarray(clues["flow_id"])
    order = np.lexsort((flow, time))
    repeats = (np.diff(time[order]) == 0) & (np.diff(flow[order]) == 0)
    firsts = np.flatnonzero(np.append(True, ~repeats))
    merged: Clues = clues.take(order[firsts])
    for name in ("weight", "memory"):
        merged[name] = np.maximum.reduceat(clues[name][order], firsts)
    return merged
