"""Runs whatever a study's folder still lacks."""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.data.datasets.crossing import cross_table
from selection.data.datasets.loading import load_table
from selection.data.datasets.table import Table
from selection.options import SearchOptions
from selection.printing import say
from selection.search.rules import VOTERS, rule_masks
from selection.study.code import Parcel
from selection.study.folder import Dataset, StudyFolder
from selection.study.plan import ALL_FEATURES, Plan, Result, Task
from selection.study.trials import Trial, prepare_trial, run_crossing, run_search, score_subset
from selection.study.workers import Workers

FEWEST_SPLITS_AT_ONCE = 5  # enough to keep the workers busy; each is a copy of its table


def forget_stale(plan: Plan, folder: StudyFolder) -> None:
    """Results of an optimizer whose code has changed count as missing. The journal keeps their lines."""
    stale = [t for t in plan.tasks() if t in folder.results and folder.results[t].code != plan.code(t)]
    for task in stale:
        del folder.results[task]
    if changed := dict.fromkeys(task.subset for task in stale if task.is_search):
        say(f"The code of {', '.join(changed)} has changed, so {len(stale)} results are taken again.")


class Runner:
    def __init__(self, plan: Plan, folder: StudyFolder, workers: Workers) -> None:
        self._plan, self._folder, self._workers = plan, folder, workers
        self._methods = {name: Parcel(method) for name, method in plan.methods.items()}
        # All tables first, so that a bad one ends the study at once and not an hour in.
        self._tables = {name: self._checked_table(name) for name in plan.tables}

    def run(self) -> None:
        tasks = self._plan.tasks()
        missing = [task for task in tasks if task not in self._folder.results]
        if done := len(tasks) - len(missing):
            say(f"Resuming: {done} of {len(tasks)} results are already in {self._folder.path}.")
        interval = 0.1 if sys.stderr.isatty() else 30
        with tqdm(total=len(tasks), initial=done, unit="run", smoothing=0, mininterval=interval) as bar:
            for result in self._results(missing, bar):
                self._folder.add(msgspec.structs.replace(result, code=self._plan.code(result.task)))
                bar.update()

    def _results(self, missing: list[Task], bar: tqdm) -> Iterator[Result]:
        options, step = self._plan.options, max(self._workers.count, FEWEST_SPLITS_AT_ONCE)
        for dataset, table in self._tables.items():
            bar.set_description(dataset, refresh=False)
            tasks = [task for task in missing if task.dataset == dataset and not task.tested_on]
            runs = sorted({task.run for task in tasks})
            for start in range(0, len(runs), step):
                trials = {}
                for trial in self._workers.run(
                    prepare_trial, [(table, r, options) for r in runs[start:][:step]]
                ):
                    trials[trial.run] = trial
                    if options.extractor != "none":  # then a split takes longer than its searches
                        bar.set_postfix_str(f"{start + len(trials)} of {len(runs)} networks trained")
                ready = sorted((task for task in tasks if task.run in trials), key=lambda task: task.run)
                yield from self._on_trials(trials, ready)
        if crossings := [task for task in missing if task.tested_on]:
            bar.set_description("across datasets", refresh=False)
            yield from self._across_datasets(crossings)

    def _on_trials(self, trials: dict[int, Trial], tasks: list[Task]) -> Iterator[Result]:
        searches = [(trials[t.run], t, self._methods[t.subset]) for t in tasks if t.is_search]
        yield from self._workers.run(run_search, searches)
        scorings = [(trials[t.run], t, self._rule_mask(trials[t.run], t)) for t in tasks if not t.is_search]
        yield from self._workers.run(score_subset, scorings)

    def _rule_mask(self, trial: Trial, task: Task) -> Array:
        names, results = trial.problem.names, self._folder.results
        votes = {v: np.isin(names, results[Task(task.dataset, task.run, v)].features) for v in VOTERS}
        return {ALL_FEATURES: np.ones(len(names), bool), **votes, **rule_masks(votes)}[task.subset]

    def _across_datasets(self, tasks: list[Task]) -> Iterator[Result]:
        """Benchmarks share no columns, only the features that the daemon computes from theirs."""
        options = replace(self._plan.options, features="live")
        tables: dict[str, Table] = {}
        for name, table in self._tables.items():
            try:
                tables[name] = (
                    table if table.live or not table.training.dataset else self._load(name, options)
                )
            except EdgeIdsError:  # it has no such features
                tables[name] = table
        for train in tables:
            calls = []
            for task in (task for task in tasks if task.dataset == train):
                try:
                    same = task.tested_on == train
                    table = tables[train] if same else cross_table(tables[train], tables[task.tested_on])
                    calls.append((table, task, self._methods[task.subset], options))
                except EdgeIdsError:  # they share none
                    yield Result(*task)
            yield from self._workers.run(run_crossing, calls)

    def _load(self, name: str, options: SearchOptions) -> Table:
        given = self._plan.tables[name]
        return (
            given
            if isinstance(given, Table)
            else load_table(given, options, lenient=len(self._plan.tables) > 1)
        )

    def _checked_table(self, name: str) -> Table:
        table = self._load(name, self._plan.options)
        say(f"{name}:", *(f"  {line}" for line in table.report.lines()))
        kind = table.training.dataset, table.training.binary, table.live
        self._folder.check_dataset(Dataset(name, _digest(table), len(table.labels), table.classes, *kind))
        return table


def _digest(table: Table) -> str:
    digest = hashlib.sha256(repr([table.names, table.alert_classes]).encode())
    for array in (table.rows, table.labels, table.official_test):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
