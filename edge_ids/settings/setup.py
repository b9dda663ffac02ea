"""Loads what the settings name for the pipeline."""

from pathlib import Path

from edge_ids.detectors.base import Setup
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import ATTACK_CLASSES, NORMAL
from edge_ids.model.file import Model
from edge_ids.settings import Settings, values
from edge_ids.site.baseline import BASELINE_FILE, Baseline


def site_baseline(settings: Settings) -> Path | None:
    """The baseline that the daemon uses: the named one, or else what `learn` left in the state folder."""
    learned = settings.state_dir / BASELINE_FILE
    try:
        return settings.baseline or (learned if learned.exists() else None)
    except PermissionError:
        raise EdgeIdsError(f"No permission to read {settings.state_dir}; use sudo.") from None


def load_setup(settings: Settings, baseline: Path | None) -> Setup:
    model = Model.load(settings.model)
    classes = [name for name in dict.fromkeys([*ATTACK_CLASSES, *model.info.alert_classes]) if name != NORMAL]
    named = {rule.attack_class: "An ignore rule" for rule in settings.ignore if rule.attack_class}
    for name, place in (named | dict.fromkeys(settings.auto_block, "auto_block")).items():
        if name not in classes:
            raise EdgeIdsError(
                f"{place} names the unknown class '{name}'; {values.suggestion(name, classes)}"
            )
    return Setup(model, settings.policy(), Baseline.load(baseline) if baseline else None)
