"""What a study is asked to do, and what its tasks give back."""

from dataclasses import dataclass
from itertools import product

import msgspec

from selection.search.options import SearchOptions, Source
from selection.search.rules import RULES, VOTERS

ALL_FEATURES = "all"  # the subset that the rules are compared with
RULE_SUBSETS = (ALL_FEATURES, *VOTERS, *RULES)
RULE_CLASSIFIERS = ("tree", "svm")

Key = tuple[str, int, str, str]  # dataset, run, subset, classifier


@dataclass(frozen=True)
class Plan:
    sources: dict[str, Source]  # by the name that results give the dataset
    optimizers: tuple[str, ...]
    runs: int
    rules: bool
    options: SearchOptions

    def seed(self, run: int) -> int:
        """Runs count from 1. All optimizers of a run see the same split."""
        return self.options.seed + run - 1


class Result(msgspec.Struct, frozen=True):
    """A subset of features, scored by one classifier on one split."""

    dataset: str
    run: int
    subset: str  # an optimizer, a rule or ALL_FEATURES
    classifier: str  # "knn" for a search
    features: list[str]
    measures: dict[str, int | float | None]  # None where undefined, such as precision without a positive
    curve: list[tuple[int, float]] = []

    @property
    def key(self) -> Key:
        return self.dataset, self.run, self.subset, self.classifier


def planned_keys(plan: Plan) -> list[Key]:
    tasks = [(optimizer, "knn") for optimizer in plan.optimizers]
    if plan.rules:
        tasks += product(RULE_SUBSETS, RULE_CLASSIFIERS)
    return [
        (dataset, run, *task) for dataset in plan.sources for task in tasks for run in range(1, plan.runs + 1)
    ]
