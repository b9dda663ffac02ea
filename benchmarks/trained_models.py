"""Variants of the built-in model, each trained once and kept in a folder."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from joblib import Memory

from edge_ids.incidents.classes import C2, EXFILTRATION
from edge_ids.model.file import Model
from selection.data.manifest import Capture, read_manifest
from selection.models.classifiers import BOOSTED_TREES
from selection.models.export import export_model
from selection.options import DEFAULT_OPTIMIZER, SearchOptions
from selection.training.captures import DEFAULT_VARIANTS, material_of, sample_all, training_sources
from selection.training.recipe import fit_and_score, make_model
from selection.training.sources import CaptureSource


def publisher_of(capture: Capture) -> str:
    return capture.path.parent.name


class TrainedModels:
    def __init__(self, manifest: Path, folder: Path) -> None:
        self._captures, self._folder = read_manifest(manifest, "train", "train"), folder
        self._sample_all = Memory(folder / "rows", verbose=0).cache(sample_all)

    def selected(self, seed: int, classifier: str) -> Path:
        """As `make model` trains it."""

        def train() -> bytes:
            options = SearchOptions(seed=seed, jobs=1)
            material = material_of(self._sample_all(self._sources(seed), options), options)
            return make_model(material, options, DEFAULT_OPTIMIZER, classifier).content

        return self._kept(f"{classifier.replace(' ', '-')}-{seed}", train)

    def without(self, publisher: str) -> Path:
        """The trees of seed 0, fitted again on the same features and with the same thresholds."""
        whole = self.selected(0, BOOSTED_TREES)

        def train() -> bytes:
            options, info = SearchOptions(jobs=1), Model.load(whole).info
            sampled = self._sample_all(self._sources(0), options)
            others = {source: rows for source, rows in sampled.items() if not _is_of(source, publisher)}
            problem, mask = material_of(others, options).problem, np.array(info.mask)
            return export_model(
                fit_and_score(problem, mask, BOOSTED_TREES, 0)[0], info, problem.test_x[:, mask]
            )

        return self._kept(f"without-{publisher}", train) if publisher in self._trained_on else whole

    @cached_property
    def _trained_on(self) -> set[str]:
        return {publisher_of(source) for source in self._sources(0) if isinstance(source, Capture)}

    def _sources(self, seed: int) -> list[CaptureSource]:
        return training_sources(self._captures, seed, DEFAULT_VARIANTS, (C2.name, EXFILTRATION.name))

    def _kept(self, name: str, train: Callable[[], bytes]) -> Path:
        path = self._folder / f"{name}.onnx"
        if not path.exists():
            path.write_bytes(train())
        return path


def _is_of(source: CaptureSource, publisher: str) -> bool:
    return isinstance(source, Capture) and publisher_of(source) == publisher
