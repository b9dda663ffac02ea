"""The settings that `select` and `compare` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DATASET_NAMES = ("bot-iot", "nsl-kdd", "unsw-nb15", "cicids2017")
CLASSIFIER_NAMES = ("knn", "svm", "tree", "forest")


@dataclass(frozen=True)
class Source:
    """Where the rows are: a benchmark (downloaded if there are no paths), or any table and its label."""

    dataset: str | None = None
    paths: tuple[Path, ...] = ()
    label: str | None = None


@dataclass(frozen=True)
class SearchOptions:
    population: int = 30
    iterations: int = 100
    evaluations: int | None = None  # a budget in place of `iterations`
    seed: int = 0
    jobs: int = -1  # as joblib counts: -1 is every core
    fitness_weight: float = 0.99
    classes: Literal["binary", "all"] = "all"
    protocol: Literal["pooled", "official"] = "pooled"
    features: Literal["live", "all"] = "live"
    search_rows: int = 10_000
    extractor: Literal["none", "transcnn"] = "none"
    epochs: int | None = None  # None leaves it to the encoder
    text_column: str | None = None
    text_encoder: str | None = None  # in place of DistilBERT's own name
