"""Loads what the settings name for the pipeline."""

from pathlib import Path
from typing import NamedTuple

from edge_ids.detectors.baseline import BASELINE_FILE, Baseline
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import ATTACK_CLASSES, NORMAL
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from edge_ids.settings import Settings, values


class Detector(NamedTuple):
    """The arguments of `Pipeline` and of its `reconfigure`."""

    model: Model
    policy: Policy
    baseline: Baseline | None


def site_baseline(settings: Settings) -> Path | None:
    """The baseline that the daemon uses: the named one, or else what `learn` left in the state folder."""
    learned = settings.state_dir / BASELINE_FILE
    return settings.baseline or (learned if learned.exists() else None)


def load_detector(settings: Settings, baseline: Path | None) -> Detector:
    model = Model.load(settings.model)
    classes = [name for name in dict.fromkeys([*ATTACK_CLASSES, *model.info.alert_classes]) if name != NORMAL]
    for rule in settings.ignore:
        if rule.attack_class and rule.attack_class not in classes:
            remedy = values.suggestion(rule.attack_class, classes)
            raise EdgeIdsError(f"An ignore rule names the unknown class '{rule.attack_class}'; {remedy}")
    return Detector(model, settings.policy(), Baseline.load(baseline) if baseline else None)
