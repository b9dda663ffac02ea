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
    named = {rule.attack_class: "An ignore rule" for rule in settings.ignore if rule.attack_class}
    for name, place in (named | dict.fromkeys(settings.auto_block, "auto_block")).items():
        if name not in classes:
            raise EdgeIdsError(
                f"{place} names the unknown class '{name}'; {values.suggestion(name, classes)}"
            )
    return Detector(model, settings.policy(), Baseline.load(baseline) if baseline else None)
