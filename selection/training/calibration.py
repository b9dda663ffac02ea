"""Sets the evidence that an alert needs just above what benign traffic piles up."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edge_ids.incidents.classes import BRUTEFORCE, C2, EXFILTRATION, FLOOD, SCAN
from edge_ids.model.file import Model, Thresholds
from edge_ids.model.scorer import Scorer, weights
from selection.data.manifest import Capture
from selection.training.levels import Levels
from selection.training.rows import read_snapshots
from selection.training.sources import CaptureSource, for_each

UNSEEN_NUMBERS = 1000  # scenarios from this number on are never trained on
_MARGIN = 1.3
_ROWS_AT_ONCE = 8192
_LEAST_EVIDENCE = {SCAN.name: 8.0, FLOOD: 20.0, BRUTEFORCE.name: 6.0, C2.name: 12.0, EXFILTRATION.name: 8.0}


def evidence_peaks(model: Model, capture: Capture, memory_seconds: float) -> dict[str, float]:
    """The most evidence of each family that the capture piles on any one subject."""
    scorer = Scorer(model)
    peaks = dict.fromkeys(scorer.families, 0.0)
    levels = {name: Levels(name, memory_seconds) for name in scorer.families}
    for flows in filter(len, read_snapshots(capture, model.info.timeouts)):
        verdicts = scorer.judge(flows).verdicts
        for index in np.unique(verdicts[verdicts >= 0]):
            name, flagged = scorer.families[index], flows.compress(verdicts == index)
            for piece in np.array_split(flagged, 1 + len(flagged) // _ROWS_AT_ONCE):
                peaks[name] = max(peaks[name], float(levels[name].add(piece, weights(piece, name)).max()))
    return peaks


def calibrate(model: Model, start: Thresholds, benign: Sequence[CaptureSource], share: float) -> Thresholds:
    """`share` of the benign captures stay below each threshold, with a margin."""
    peaks = for_each(
        lambda capture, _: evidence_peaks(model, capture, start.memory_seconds), benign, "Calibrating"
    )
    evidence, floors = {}, _LEAST_EVIDENCE | start.evidence
    for name in peaks[0]:
        usual = float(np.quantile([peak[name] for peak in peaks], share, method="higher"))
        evidence[name] = round(max(floors.get(name, start.default_evidence), _MARGIN * usual), 1)
    return msgspec.structs.replace(start, evidence=evidence)
