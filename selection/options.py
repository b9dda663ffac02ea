"""The settings that `select`, `compare` and the Python API share. Their defaults stand here alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PAPER_DATASETS = ("bot-iot", "nsl-kdd", "unsw-nb15", "cicids2017")  # these can be downloaded
DATASET_NAMES = (*PAPER_DATASETS, "zeek", "ton-iot", "iot-23", "netflow", "edge-iiotset", "ciciot2023")
CLASSIFIER_NAMES = ("knn", "svm", "tree", "forest")
DEFAULT_OPTIMIZER = "gto-bsa"

ScoreName = Literal["accuracy", "balanced", "f1"]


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
    score: ScoreName = "accuracy"  # the error in the fitness is 1 less this
    classes: Literal["binary", "all"] = "all"
    normal: str | None = None  # the class of harmless rows, where its name does not say so
    drop: tuple[str, ...] = ()  # columns to leave out
    keep: tuple[str, ...] = ()  # columns to search although they look like leaks
    protocol: Literal["pooled", "official"] = "pooled"
    test_data: tuple[str, ...] = ()  # the paths of another table, which gives all the test rows
    features: Literal["live", "all"] = "live"
    search_rows: int = 10_000
    extractor: Literal["none", "transcnn"] = "none"
    epochs: int | None = None  # None leaves it to the encoder
    text_column: str | None = None
    text_encoder: str | None = None  # in place of DistilBERT's own name


DEFAULTS = SearchOptions()
