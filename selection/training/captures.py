"""From a manifest and the scenarios to a model: search, fit, calibrate, export."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.incidents.events import NORMAL
from edge_ids.incidents.evidence import FLOOD, family
from edge_ids.model.file import Model, ModelInfo, Thresholds
from selection.data.manifest import Capture, read_manifest
from selection.evaluation.outcome import TRAINED_ON_CAPTURES
from selection.evaluation.scores import Scores, score_predictions
from selection.models.boosting import BoostedTrees
from selection.models.classifiers import Trained, train
from selection.models.export import export_model, with_info
from selection.models.scaling import Scaling
from selection.scenarios import BENIGN_SCENARIOS
from selection.scenarios.attacks import ATTACKS
from selection.search.fitness import KnnFitness
from selection.search.options import SearchOptions
from selection.training.calibration import UNSEEN_NUMBERS, calibrate
from selection.training.rows import Rows, sample_rows
from selection.training.sources import Scenario, Source, for_each, scenarios
from selection.training.tables import Outcome, run_search

# These tell more about one network's services or stacks than about attacks, and a model would learn them.
_SITE_SPECIFIC = {"dest_port", "psh_packets", "ack_packets", "src_mean_size", "dst_mean_size"}
_SITE_SPECIFIC |= {"packets", "bytes", "src_bytes", "dst_bytes"}  # headers and acknowledgements included
CANDIDATES = [name for name in CATALOGUE if name not in _SITE_SPECIFIC]
# The kind of flow costs nothing to compute. Trees need it to tell a login from a poll, which the KNN of the
# search does not always notice, so these are kept whatever the search finds.
_ALWAYS_KEPT = ("is_udp", "is_icmp", "is_multicast", *(name for name in CANDIDATES if name.startswith("to_")))
_ROWS_OF_A_SCENARIO, _ROWS_OF_A_CAPTURE = 90, 1000
_FULL_WEIGHT = 90  # an attack of few rows, such as a tunnel in one flow, is weighted up towards this
_FOLDS, _CHECK_FOLD, _TEST_FOLD = 6, 3, 5  # the search fits folds 0 to 2 and validates on 3 and 4
_TRIAL_MASKS = 12
_NORMAL_SHARE = 0.5  # of the rows that fitness sees; the attack families share the rest equally
# Floods give evidence in plenty, so a high floor costs none of them and spares busy servers.
_START = Thresholds(confidence=0.8, memory_seconds=120.0, evidence={FLOOD: 50.0})
_QUIET_SHARE = 0.995


@dataclass(frozen=True)
class Pool:
    rows: Array
    labels: Array
    folds: Array  # whole captures share one
    weights: Array

    @classmethod
    def of(cls, sources: Sequence[Source], sampled: Sequence[Rows], classes: list[str]) -> Self:
        parts = []
        dealt: dict[str, int] = {}
        for source, each in zip(sources, sampled, strict=True):
            kind = source.name if isinstance(source, Scenario) else each.label
            turn = dealt[kind] = dealt.get(kind, -1) + 1
            boost = max(_FULL_WEIGHT / max(each.attack_weights.sum(), 20), 1)
            for rows, weights, name in (
                (each.normal, each.normal_weights, NORMAL),
                (each.attack, boost * each.attack_weights, family(each.label)),
            ):
                constants = classes.index(name), turn % _FOLDS
                parts.append((rows, *(np.full(len(rows), value) for value in constants), weights))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def draw(self, among: Array, count: int, rng: np.random.Generator) -> Array:
        drawn, attacks = [], np.unique(self.labels[self.labels > 0])
        for label in (0, *attacks):
            rows = np.flatnonzero(among & (self.labels == label))
            share = (1 - _NORMAL_SHARE) / len(attacks) if label else _NORMAL_SHARE
            order = np.argsort(rng.exponential(size=len(rows)) / self.weights[rows])
            drawn.append(rows[order[: max(round(count * share), 1)]])
        return rng.permutation(np.concatenate(drawn))


def select_on_captures(
    manifest: Path,
    split: str | None,
    options: SearchOptions,
    optimizer: str,
    classifier: str | None,
    variants: int = 60,
) -> Outcome:
    """`variants` is the number of captures generated of each scenario."""
    captures = read_manifest(manifest, split, "train")
    # False alerts come from benign corners that no scenario visited, so there are twice as many of those.
    sources = [*captures, *scenarios(list(ATTACKS), options.seed, range(variants))]
    sources += scenarios(BENIGN_SCENARIOS, options.seed, range(2 * variants))

    def sample(capture: Capture, place: int) -> Rows:
        most = _ROWS_OF_A_CAPTURE if place < len(captures) else _ROWS_OF_A_SCENARIO
        return sample_rows(capture, CANDIDATES, most, np.random.default_rng([options.seed, place]))

    print(f"Metering {len(captures)} captures and {len(sources) - len(captures)} scenarios.", file=sys.stderr)
    sampled = for_each(sample, sources, "Metering", options.jobs)
    classes = [NORMAL, *sorted({family(each.label) for each in sampled} - {NORMAL})]
    pool = Pool.of(sources, sampled, classes)
    del sampled
    if options.classes == "binary":
        print(
            "Incidents need the kind of attack, so --classes binary applies to the search only.",
            file=sys.stderr,
        )
    raw_rows, names, learned = pool.rows, CANDIDATES, None
    if options.extractor == "transcnn":
        from selection.deep.pool import learn_pool

        pool, learned = learn_pool(pool, pool.folds < _CHECK_FOLD, pool.folds == _CHECK_FOLD, options)
        names = learned.names
    always = np.isin(names, _ALWAYS_KEPT)
    result = run_search(_fitness(pool, always, options), optimizer, options)
    result = replace(result, mask=result.mask | always)
    features = [name for name, kept in zip(names, result.mask, strict=True) if kept]

    print("Training on the selected features, and on all of them to compare.", file=sys.stderr)
    trained, scores = _fit_and_score(pool, result.mask, classes, classifier, options)
    baseline = _fit_and_score(pool, np.ones_like(result.mask), classes, classifier, options)[1]
    info = ModelInfo(
        inputs=CANDIDATES if learned else features,
        classes=classes,
        alert_classes=classes,
        candidates=names,
        mask=result.mask.tolist(),
        classifier=classifier or "boosted trees",
        optimizer=optimizer,
        seed=options.seed,
        thresholds=_START,
        scores={"fitness": result.fitness, "test_accuracy": scores.accuracy, "test": scores.as_dict()},
        credit=_credit(captures),
        training={TRAINED_ON_CAPTURES: len(captures), "scenarios": len(sources) - len(captures)},
    )
    if learned:
        content, info = learned.export(trained, info, raw_rows)
    else:
        content = export_model(trained, info, raw_rows[:, result.mask])

    print("Calibrating alert thresholds on benign traffic.", file=sys.stderr)
    unseen = scenarios(BENIGN_SCENARIOS, options.seed, range(UNSEEN_NUMBERS, UNSEEN_NUMBERS + variants // 2))
    benign = [*unseen, *(capture for capture in captures if capture.label == NORMAL)]
    thresholds = calibrate(Model(content), _START, benign, _QUIET_SHARE)
    content = with_info(content, msgspec.structs.replace(info, thresholds=thresholds))
    return Outcome(content, features, len(pool.rows), result, scores, baseline)


class _KeepingFitness(KnnFitness):
    def __init__(
        self, always: Array, fit: tuple[Array, Array], check: tuple[Array, Array], weight: float
    ) -> None:
        self._always = always
        super().__init__(*fit, *check, weight)

    def __call__(self, mask: Array, cutoff: float = math.inf) -> float:
        return super().__call__(mask | self._always, cutoff)


def _fitness(pool: Pool, always: Array, options: SearchOptions) -> KnnFitness:
    """Validates on other captures than it fits, and mostly on rows that some masks get right and others not.

    Nearly all rows are easy under any mask, and would hide the few that need a certain feature.
    """
    rng = np.random.default_rng(options.seed)
    labels = np.minimum(pool.labels, 1) if options.classes == "binary" else pool.labels
    fit = pool.draw(pool.folds < _CHECK_FOLD, round(0.8 * options.search_rows), rng)
    scale = Scaling.fit(pool.rows[fit]).apply

    def on(check: Array) -> KnnFitness:
        fitted, checked = ((scale(pool.rows[rows]), labels[rows]) for rows in (fit, check))
        return _KeepingFitness(always, fitted, checked, options.fitness_weight)

    offered = pool.draw((pool.folds >= _CHECK_FOLD) & (pool.folds < _TEST_FOLD), 3 * options.search_rows, rng)
    trial, masks = on(offered), rng.random((_TRIAL_MASKS, pool.rows.shape[1])) < 0.5
    wrong = np.mean([trial.predict(mask | always) != labels[offered] for mask in masks], axis=0)
    order = np.argsort(rng.exponential(size=len(offered)) / (wrong * (1 - wrong) + 0.002))
    return on(offered[order[: round(0.2 * options.search_rows)]])


def _fit_and_score(
    pool: Pool, mask: Array, classes: list[str], classifier: str | None, options: SearchOptions
) -> tuple[Trained, Scores]:
    rows, test = pool.rows[:, mask], pool.folds == _TEST_FOLD
    fit_x, fit_y, weights = rows[~test], pool.labels[~test], pool.weights[~test]
    if classifier:
        trained = train(
            classifier, fit_x, fit_y, len(classes), seed=options.seed, weights=weights, jobs=options.jobs
        )
    else:
        trained = Trained(
            BoostedTrees.fit(fit_x, fit_y, weights, options.seed), np.unique(fit_y), len(classes)
        )
    return trained, score_predictions(pool.labels[test], trained.predict(rows[test]), classes, classes)


def _credit(captures: Sequence[Capture]) -> str:
    folders = sorted({capture.path.parent.name for capture in captures} - {""})
    return f"Generated scenarios, and captures from: {', '.join(folders) or 'the manifest'}."
