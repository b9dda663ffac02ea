"""What a study is asked to do, and what its tasks give back."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import msgspec

from selection.data.datasets.table import Table
from selection.options import SearchOptions, Source
from selection.search.methods import Method
from selection.search.rules import RULES, VOTERS
from selection.study.code import fingerprint

ALL_FEATURES = "all"  # the subset that the rules are compared with
RULE_SUBSETS = (ALL_FEATURES, *VOTERS, *RULES)
RULE_CLASSIFIERS = ("tree", "svm")
SEARCH_CLASSIFIER = "knn"

Measures = dict[str, int | float | None]  # None where undefined, such as precision without a positive


class Task(NamedTuple):
    dataset: str
    run: int  # counts from 1
    subset: str  # an optimizer, a rule or ALL_FEATURES
    classifier: str = SEARCH_CLASSIFIER
    tested_on: str = ""  # a dataset, in the cross-dataset matrix

    @property
    def is_search(self) -> bool:
        return self.classifier == SEARCH_CLASSIFIER and not self.tested_on


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    """A subset of features, scored by one classifier on one split."""

    dataset: str
    run: int
    subset: str
    classifier: str
    tested_on: str = ""
    features: list[str] = []
    measures: Measures = {}
    by_class: dict[str, Measures] = {}  # on the held-out rows
    curve: list[tuple[int, float]] = []
    code: str = ""  # the fingerprint of the optimizers that chose the features

    @property
    def task(self) -> Task:
        return Task(self.dataset, self.run, self.subset, self.classifier, self.tested_on)


@dataclass(frozen=True)
class Plan:
    tables: dict[str, Source | Table]  # by the name that results give the dataset
    methods: dict[str, Method]  # by name
    runs: int
    rules: bool
    cross: bool
    options: SearchOptions

    def tasks(self) -> list[Task]:
        subsets = [(name, SEARCH_CLASSIFIER) for name in self.methods]
        if self.rules:
            subsets += product(RULE_SUBSETS, RULE_CLASSIFIERS)
        runs = range(1, self.runs + 1)
        tasks = [Task(dataset, run, *subset) for dataset in self.tables for subset in subsets for run in runs]
        if self.cross:
            tasks += [Task(train, 1, *subsets[0], test) for train, test in product(self.tables, repeat=2)]
        return tasks

    def code(self, task: Task) -> str:
        choosers = [task.subset] if task.classifier == SEARCH_CLASSIFIER else VOTERS
        return "".join(self._fingerprints[name] for name in choosers)

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        return {name: fingerprint(method) for name, method in self.methods.items()}


def seed_of(run: int, options: SearchOptions) -> int:
    """All optimizers of a run see the same split."""
    return options.seed + run - 1
