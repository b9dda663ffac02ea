"""The ONNX model on its selected features: the judge of scans, floods and whatever it was trained on."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, chosen
from edge_ids.detectors.accepted_logins import AcceptedLogins
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.facts.logins import Login
from edge_ids.flows.snapshots import is_new
from edge_ids.flows.traits import is_crafted, is_query, is_reply, is_small_datagram, is_tracing
from edge_ids.incidents.classes import BRUTEFORCE, FLOOD, SCAN
from edge_ids.incidents.clues import DETAIL, clues_of
from edge_ids.incidents.evidence import Evidence
from edge_ids.model.scorer import Scorer, weights
from edge_ids.site.knowledge import Site

ANY_ATTACK = "attack"  # the one class of a model trained with `--classes binary`
_RETRIES = 3  # SYNs that a stack repeats between two snapshots


class ModelDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._scorer = Scorer(setup.model)
        self._accepted = AcceptedLogins()
        self._flagged = self._earlier_evictions = 0

    def reconfigure(self, setup: Setup) -> None:
        """Keeps the host windows if the model reads the same features."""
        scorer, current = Scorer(setup.model), self._scorer
        if scorer.extractor.names == current.extractor.names:
            scorer.extractor = current.extractor
        else:
            self._earlier_evictions += current.extractor.hosts.evicted
        self.setup, self._scorer = setup, scorer

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        self._accepted.hear(seen.facts_of(Login))
        if not len(seen.flows):
            return
        verdict, confidence, by_others = self._scorer.judge(seen.flows)
        if seen.one_sided:
            verdict[is_query(seen.flows)] = -1
        if not (verdict >= 0).any():
            return
        self._flagged += int(np.count_nonzero(verdict >= 0))
        thresholds = self.setup.model.info.thresholds
        flagged = {name: verdict == index for index, name in enumerate(self._scorer.families)}
        if BRUTEFORCE.name in flagged:
            flagged[BRUTEFORCE.name] &= ~self._accepted.among(seen.flows, flagged[BRUTEFORCE.name])
        usual = thresholds.evidence.get(ANY_ATTACK, thresholds.default_evidence)
        for name, mask in _by_extent(flagged, seen).items():
            if len(rows := np.flatnonzero(mask)):
                flows = chosen(seen.flows, rows)
                weight = weights(flows, name)
                if name == FLOOD:  # an upload to a host that is under attack is one flow among many
                    weight = np.where(by_others[rows], np.maximum(is_new(flows), DETAIL), weight)
                weight /= np.float32(thresholds.evidence.get(name, usual))
                yield Evidence(name, clues_of(flows, weight, thresholds.memory_seconds, confidence[rows]))

    def counters(self) -> dict[str, int]:
        evicted = self._earlier_evictions + self._scorer.extractor.hosts.evicted
        return {"flagged_flows": self._flagged, "evicted_hosts": evicted}


def _by_extent(flagged: dict[str, Array], seen: Observation) -> dict[str, Array]:
    """One failed flow looks the same in a scan and in a flood. What else its source is trying decides."""
    reach, none = seen.reach, np.zeros(len(seen.flows), bool)
    scan, flood = flagged.get(SCAN.name, none), flagged.get(FLOOD, none) | flagged.pop(ANY_ATTACK, none)
    flows = seen.flows
    new = is_new(flows)
    retry = (
        ~new
        & (flows["dst_packets"] == 0)
        & (flows["src_payload"] == 0)
        & (flows["new_src_packets"] <= _RETRIES)
    )
    scan, flood = scan & new & ~is_reply(flows), flood & ~retry
    probe = is_small_datagram(flows) & ~is_tracing(flows)  # which may not count as a port tried
    narrow = reach.failed & (~reach.is_wide & ~probe | reach.is_hammering)
    excused = reach.excused & ~reach.tries_many_ports
    return flagged | {
        SCAN.name: (scan & (~narrow | is_crafted(flows)) | flood & reach.is_scanning) & ~excused,
        FLOOD: flood & ~reach.is_scanning | scan & narrow & ~is_tracing(flows),
    }
