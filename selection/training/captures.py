"""A manifest and the scenarios as the material of a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.incidents.classes import FLOOD, NORMAL, family
from edge_ids.model.file import Thresholds, Training
from selection.data.manifest import Capture, read_manifest
from selection.models.classifiers import BOOSTED_TREES
from selection.options import SearchOptions
from selection.printing import say
from selection.scenarios import BENIGN_SCENARIOS
from selection.scenarios.attacks import ATTACKS
from selection.search.fitness import KnnFitness
from selection.search.problem import Problem
from selection.training.calibration import UNSEEN_NUMBERS, calibrate
from selection.training.recipe import Material, Selection, make_model
from selection.training.rows import Rows, sample_rows
from selection.training.sources import Scenario, Source, for_each, scenarios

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
) -> Selection:
    """`variants` is the number of captures generated of each scenario."""
    captures = read_manifest(manifest, split, "train")
    # False alerts come from benign corners that no scenario visited, so there are twice as many of those.
    sources = [*captures, *scenarios(list(ATTACKS), options.seed, range(variants))]
    sources += scenarios(BENIGN_SCENARIOS, options.seed, range(2 * variants))

    def sample(capture: Capture, place: int) -> Rows:
        most = _ROWS_OF_A_CAPTURE if place < len(captures) else _ROWS_OF_A_SCENARIO
        return sample_rows(capture, CANDIDATES, most, np.random.default_rng([options.seed, place]))

    say(f"Metering {len(captures)} captures and {len(sources) - len(captures)} scenarios.")
    sampled = for_each(sample, sources, "Metering", options.jobs)
    classes = [NORMAL, *sorted({family(each.label) for each in sampled} - {NORMAL})]
    pool = Pool.of(sources, sampled, classes)
    del sampled
    if options.classes == "binary":
        say("Incidents need the kind of attack, so --classes binary applies to the search only.")
    unseen = scenarios(BENIGN_SCENARIOS, options.seed, range(UNSEEN_NUMBERS, UNSEEN_NUMBERS + variants // 2))
    benign = [*unseen, *(capture for capture in captures if capture.label == NORMAL)]
    material = Material(
        problem=_problem(pool, classes, options),
        rows=len(pool.rows),
        credit=_credit(captures),
        training=Training(captures=len(captures), scenarios=len(sources) - len(captures)),
        always_kept=_ALWAYS_KEPT,
        fitness=_fitness,
        thresholds=_START,
        calibrate=lambda model: calibrate(model, _START, benign, _QUIET_SHARE),
    )
    return make_model(material, options, optimizer, classifier or BOOSTED_TREES)


class _KeepingFitness(KnnFitness):
    def __init__(
        self, always: Array, fit: tuple[Array, Array], check: tuple[Array, Array], weight: float
    ) -> None:
        self._always = always
        super().__init__(*fit, *check, weight)

    def __call__(self, mask: Array, cutoff: float = math.inf) -> float:
        return super().__call__(mask | self._always, cutoff)


def _fitness(rows: Problem, options: SearchOptions) -> KnnFitness:
    fit_y, check_y = rows.fit_y, rows.check_y
    if options.classes == "binary":
        fit_y, check_y = np.minimum(fit_y, 1), np.minimum(check_y, 1)
    # Learned features have other names, and none of them is kept for certain.
    always = np.isin(rows.names, _ALWAYS_KEPT)
    return _KeepingFitness(always, (rows.fit_x, fit_y), (rows.check_x, check_y), options.fitness_weight)


def _problem(pool: Pool, classes: list[str], options: SearchOptions) -> Problem:
    """Validates on other captures than it fits, and mostly on rows that some masks get right and others not.

    Nearly all rows are easy under any mask, and would hide the few that need a certain feature.
    """
    rng = np.random.default_rng(options.seed)
    test = pool.folds == _TEST_FOLD
    place_in_training = np.cumsum(~test) - 1
    fit = pool.draw(pool.folds < _CHECK_FOLD, round(0.8 * options.search_rows), rng)
    offered = pool.draw((pool.folds >= _CHECK_FOLD) & ~test, 3 * options.search_rows, rng)
    problem = Problem(
        train_x=pool.rows[~test],
        train_y=pool.labels[~test],
        weights=pool.weights[~test],
        fit_rows=place_in_training[fit],
        check_rows=place_in_training[offered],
        test_x=pool.rows[test],
        test_y=pool.labels[test],
        names=CANDIDATES,
        classes=classes,
        alert_classes=classes,
    )
    trial, always = _fitness(problem, options), np.isin(CANDIDATES, _ALWAYS_KEPT)
    truth = np.minimum(problem.check_y, 1) if options.classes == "binary" else problem.check_y
    masks = rng.random((_TRIAL_MASKS, len(CANDIDATES))) < 0.5
    wrong = np.mean([trial.predict(mask | always) != truth for mask in masks], axis=0)
    order = np.argsort(rng.exponential(size=len(offered)) / (wrong * (1 - wrong) + 0.002))
    return replace(problem, check_rows=problem.check_rows[order[: round(0.2 * options.search_rows)]])


def _credit(captures: Sequence[Capture]) -> str:
    folders = sorted({capture.path.parent.name for capture in captures} - {""})
    return f"Generated scenarios, and captures from: {', '.join(folders) or 'the manifest'}."
