"""Runs whatever a study's folder still lacks."""

import hashlib
import sys
from collections.abc import Iterable, Iterator

import numpy as np
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from selection.data.datasets.loading import Table, load_table
from selection.search.rules import VOTERS, rule_masks
from selection.study.folder import Dataset, StudyFolder
from selection.study.plan import ALL_FEATURES, RULE_CLASSIFIERS, Plan, Result, planned_keys
from selection.study.trials import Trial, prepare_trial, run_search, score_subset
from selection.study.workers import Workers

FEWEST_SPLITS_AT_ONCE = 5  # enough to keep the workers busy; each is a copy of its table


def run_study(plan: Plan, folder: StudyFolder, workers: Workers) -> None:
    # All tables first, so that a bad one ends the study at once and not an hour in.
    tables = {name: _load(name, plan, folder) for name in plan.sources}
    keys = planned_keys(plan)
    missing = [key for key in keys if key not in folder.results]
    done = len(keys) - len(missing)
    if done:
        print(f"Resuming: {done} of {len(keys)} results are already in {folder.path}.", file=sys.stderr)
    interval = 0.1 if sys.stderr.isatty() else 30
    with tqdm(total=len(keys), initial=done, unit="run", smoothing=0, mininterval=interval) as bar:
        for dataset, table in tables.items():
            bar.set_description(dataset, refresh=False)
            runs = sorted({run for name, run, *_ in missing if name == dataset})
            step = max(workers.count, FEWEST_SPLITS_AT_ONCE)
            for start in range(0, len(runs), step):
                splits = [(table, dataset, run, plan.seed(run), plan.options) for run in runs[start:][:step]]
                trials = []
                for trial in workers.run(prepare_trial, splits):
                    trials.append(trial)
                    if plan.options.extractor != "none":  # then a split takes longer than its searches
                        bar.set_postfix_str(f"{start + len(trials)} of {len(runs)} networks trained")
                for result in _run_trials(trials, plan, folder, workers):
                    folder.add(result)
                    bar.update()


def _load(name: str, plan: Plan, folder: StudyFolder) -> Table:
    table = load_table(plan.sources[name], plan.options)
    print(f"{name}:", *table.report.lines(), sep="\n  ", file=sys.stderr)
    folder.check_dataset(Dataset(name, _digest(table), len(table.labels), list(table.classes)))
    return table


def _digest(table: Table) -> str:
    digest = hashlib.sha256(repr(list(table.names)).encode())
    for array in (table.rows, table.labels, table.official_test):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _run_trials(trials: list[Trial], plan: Plan, folder: StudyFolder, workers: Workers) -> Iterator[Result]:
    def lacks(trial: Trial, subset: str, classifier: str) -> bool:
        return (trial.dataset, trial.run, subset, classifier) not in folder.results

    searches = [(trial, name) for trial in trials for name in plan.optimizers if lacks(trial, name, "knn")]
    yield from workers.run(run_search, searches)
    if plan.rules:
        scorings = [
            (trial, subset, mask, classifier)
            for trial in trials
            for subset, mask in _rule_subsets(trial, folder)
            for classifier in RULE_CLASSIFIERS
            if lacks(trial, subset, classifier)
        ]
        yield from workers.run(score_subset, scorings)


def _rule_subsets(trial: Trial, folder: StudyFolder) -> Iterable[tuple[str, Array]]:
    names = trial.problem.names
    votes = {v: np.isin(names, folder.results[trial.dataset, trial.run, v, "knn"].features) for v in VOTERS}
    return {ALL_FEATURES: np.ones(len(names), bool), **votes, **rule_masks(votes)}.items()
