"""Sets the evidence that an alert needs just above what benign traffic piles up."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edge_ids.batch.arrays import join_records
from edge_ids.flows.snapshots import NO_FLOWS
from edge_ids.incidents.classes import FLOOD
from edge_ids.model.file import Model, Thresholds
from edge_ids.model.scorer import Scorer
from selection.data.manifest import Capture
from selection.training.levels import levels
from selection.training.rows import read_snapshots
from selection.training.sources import Source, for_each

UNSEEN_NUMBERS = 1000  # scenarios from this number on are never trained on
_MARGIN = 1.3
_LEAST_EVIDENCE = {"scan": 8.0, FLOOD: 20.0, "bruteforce": 6.0, "c2": 12.0, "exfiltration": 8.0}
_HISTORY = 16_384


def evidence_peaks(model: Model, capture: Capture, memory_seconds: float) -> dict[str, float]:
    """The most evidence of each family that the capture piles on any one subject."""
    scorer = Scorer(model)
    peaks = dict.fromkeys(scorer.families, 0.0)
    history = dict.fromkeys(scorer.families, NO_FLOWS)
    for batch in read_snapshots(capture.path, model.info.timeouts):
        for name, flagged, _ in scorer.flag(batch):
            history[name] = join_records([history[name][-_HISTORY:], flagged])
            peaks[name] = max(peaks[name], float(levels(history[name], name, memory_seconds).max()))
    return peaks


def calibrate(model: Model, start: Thresholds, benign: Sequence[Source], share: float) -> Thresholds:
    """`share` of the benign captures stay below each threshold, with a margin."""
    peaks = for_each(
        lambda capture, _: evidence_peaks(model, capture, start.memory_seconds), benign, "Calibrating"
    )
    evidence, floors = {}, _LEAST_EVIDENCE | start.evidence
    for name in peaks[0]:
        usual = float(np.quantile([peak[name] for peak in peaks], share, method="higher"))
        evidence[name] = round(max(floors.get(name, start.default_evidence), _MARGIN * usual), 1)
    return msgspec.structs.replace(start, evidence=evidence)
