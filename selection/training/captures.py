"""A manifest and the scenarios as the material of a model."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import NORMAL, SPOOFING, family
from edge_ids.model.file import Model, Thresholds, Training
from selection.data.manifest import Capture, label_of, read_manifest
from selection.models.classifiers import BOOSTED_TREES
from selection.options import SearchOptions
from selection.printing import say
from selection.scenarios import BENIGN_SCENARIOS
from selection.scenarios.attacks import ATTACKS_BY_SHAPE
from selection.training.calibration import UNSEEN_NUMBERS, calibrate
from selection.training.candidates import ALWAYS_KEPT, CANDIDATES
from selection.training.floors import floors_of
from selection.training.pool import Pool, fitness_of, problem_of
from selection.training.recipe import Material, Selection, make_model
from selection.training.rows import SampledRows, sample_rows
from selection.training.sources import CaptureSource, Scenario, for_each, scenarios

DEFAULT_VARIANTS = 60
_ROWS_OF_A_SCENARIO, _ROWS_OF_A_CAPTURE = 100, 500
_START = Thresholds(confidence=0.8, memory_seconds=120.0)
_QUIET_SHARE = 0.98
_TRAINED_FOR_EACH_FRESH = 12  # scenarios; the fresh ones calibrate


def select_on_captures(
    manifest: Path,
    split: str | None,
    options: SearchOptions,
    optimizer: str,
    classifier: str | None,
    *,
    variants: int = DEFAULT_VARIANTS,
    left_out: Collection[str] = (),
) -> Selection:
    """`variants` is the number of captures generated of each scenario, and `left_out` are labels."""
    sources = training_sources(read_manifest(manifest, split, "train"), options.seed, variants, left_out)
    if options.classes == "binary":
        say("Incidents need the kind of attack, so --classes binary applies to the search only.")
    material = material_of(sample_all(sources, options), options)
    return make_model(material, options, optimizer, classifier or BOOSTED_TREES)


def training_sources(
    captures: Sequence[Capture], seed: int, variants: int, left_out: Collection[str] = ()
) -> list[CaptureSource]:
    """Spoofing is always left out, as it happens in no flow."""
    generated = {label for label, _ in ATTACKS_BY_SHAPE.values()}
    known = (generated | {each.label for each in captures}) - {NORMAL}
    labels = {label_of(name) for name in left_out}
    if unknown := labels - known:
        raise EdgeIdsError(
            f"No attack is labelled {min(unknown)!r}; leave out one of {', '.join(sorted(known))}."
        )
    attacks = [name for name, (label, _) in ATTACKS_BY_SHAPE.items() if label not in labels]
    real = [each for each in captures if each.label not in labels | {SPOOFING.name}]
    return [*real, *scenarios([*attacks, *BENIGN_SCENARIOS], seed, range(variants))]


def sample_all(sources: Sequence[CaptureSource], options: SearchOptions) -> dict[CaptureSource, SampledRows]:
    """The slow part of training. Several models can be made of its result."""

    def sample(capture: Capture, place: int) -> SampledRows:
        most = _ROWS_OF_A_SCENARIO if capture.generated else _ROWS_OF_A_CAPTURE
        return sample_rows(capture, CANDIDATES, most, np.random.default_rng([options.seed, place]))

    real = sum(isinstance(source, Capture) for source in sources)
    say(f"Metering {real} captures and {len(sources) - real} scenarios.")
    return dict(zip(sources, for_each(sample, sources, "Metering", options.jobs), strict=True))


def material_of(sampled: Mapping[CaptureSource, SampledRows], options: SearchOptions) -> Material:
    classes = [NORMAL, *sorted({family(each.label) for each in sampled.values()} - {NORMAL})]
    pool = Pool.of(sampled, classes)
    captures = [source for source in sampled if isinstance(source, Capture)]
    variants = 1 + max(source.number for source in sampled if isinstance(source, Scenario))
    numbers = range(UNSEEN_NUMBERS, UNSEEN_NUMBERS + 1 + variants // _TRAINED_FOR_EACH_FRESH)
    fresh = scenarios(BENIGN_SCENARIOS, options.seed, numbers)
    benign = [*fresh, *(capture for capture in captures if capture.label == NORMAL)]

    def thresholds_of(model: Model) -> Thresholds:
        rows = pool.rows[:, [CANDIDATES.index(name) for name in model.info.inputs]]
        start = msgspec.structs.replace(_START, floors=floors_of(model, rows, pool.labels))
        return calibrate(model, start, benign, _QUIET_SHARE)

    return Material(
        problem=problem_of(pool, classes, options),
        rows=len(pool.rows),
        credit=_credit(captures),
        training=Training(captures=len(captures), scenarios=len(sampled) - len(captures)),
        always_kept=ALWAYS_KEPT,
        fitness=fitness_of,
        thresholds=_START,
        calibrate=thresholds_of,
    )


def _credit(captures: Sequence[Capture]) -> str:
    folders = sorted({capture.path.parent.name for capture in captures} - {""})
    return f"Generated scenarios, and captures from: {', '.join(folders) or 'the manifest'}."
