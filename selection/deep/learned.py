"""Learn features from training rows, put them in place of a problem's columns, and export them."""

import threading
from dataclasses import asdict, dataclass, replace
from typing import Self

import msgspec
import numpy as np
import onnxruntime
import torch

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import INPUT, ModelInfo
from selection.data.splitting import distinct_rows, is_among
from selection.deep.encoder import Encoder
from selection.deep.fitting import Fit, Labelled, fit, in_batches, progress_bar
from selection.deep.network import TransCnn
from selection.deep.numeric import NumericEncoder
from selection.deep.tracing import extractor_graphs
from selection.models.classifiers import Trained
from selection.models.export import ExtractorGraphs, export_model
from selection.models.graphs import chain
from selection.options import SearchOptions
from selection.printing import say
from selection.search.problem import Problem

FEATURE_TOLERANCE = 1e-2  # relative. Rounding stays far below it, and a wrong graph far above.
_ONE_AT_A_TIME = threading.Lock()  # PyTorch has one random generator, and a Dask worker has several threads


@dataclass(frozen=True)
class LearnedFeatures:
    network: TransCnn
    fit: Fit
    quiet: bool

    @classmethod
    def learn(
        cls,
        training: Labelled,
        validation: Labelled,
        class_count: int,
        options: SearchOptions,
        quiet: bool = False,
    ) -> Self:
        """The validation rows decide when to stop, and nothing else."""
        # Batches of 64 gain little from more threads, and the result would depend on their number.
        torch.set_num_threads(1)
        with _ONE_AT_A_TIME, torch.random.fork_rng():
            torch.manual_seed(options.seed)
            network = TransCnn(_encoder(training.rows, options), class_count)
            epochs = options.epochs or network.encoder.hyperparameters.epochs
            result = fit(network, training, validation, epochs, options.seed, quiet)
        if not quiet:
            say(
                f"Kept epoch {result.best_epoch} of {result.epochs}, "
                f"with a validation loss of {result.validation_loss:.4f}."
            )
        return cls(network, result, quiet)

    @property
    def names(self) -> list[str]:
        return [f"learned_{number}" for number in range(1, self.network.features.count + 1)]

    @torch.no_grad()
    def transform(self, rows: Array, quiet: bool = False) -> Array:
        """Equal rows are computed once, which also keeps them equal to the last bit."""
        first, groups = distinct_rows(rows)
        features = np.empty((len(first), self.network.features.count), np.float32)
        with progress_bar("Extracting features", len(first), "row", quiet or self.quiet) as bar:
            for batch in in_batches(np.argsort(first)):
                features[batch] = self.network.extract(rows[first[batch]]).numpy()
                bar.update(len(batch))
        transformed: Array = features[groups]
        return transformed

    def export(self, trained: Trained, info: ModelInfo, rows: Array) -> tuple[bytes, ModelInfo]:
        """Extractor, mask and classifier as one checked file, and `info` with what was learned about it."""
        rows = rows[:: -(-len(rows) // self.network.encoder.hyperparameters.checked_rows)].astype(np.float32)
        graphs = extractor_graphs(self.network)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        extractor = chain(graphs, rows.shape[1], len(self.names)).SerializeToString()
        session = onnxruntime.InferenceSession(extractor, settings, ["CPUExecutionProvider"])
        served = np.concatenate([session.run(None, {INPUT: batch})[0] for batch in in_batches(rows)])
        del session, extractor

        own = self.transform(rows, quiet=True)
        error = float(np.abs(served / own - 1).max())
        if not error <= FEATURE_TOLERANCE:
            raise EdgeIdsError(
                f"The exported network differs from PyTorch's by {error:.0%}, so it was not written; "
                "upgrade torch and onnxruntime."
            )
        same = trained.predict(served[:, info.mask]) == trained.predict(own[:, info.mask])
        say(
            f"onnxruntime gives PyTorch's features to within {error:.2%}, "
            f"and the same class for {same.sum():,} of {len(rows):,} rows."
        )
        info = msgspec.structs.replace(
            info,
            scores=info.scores | {"pytorch_agreement": float(same.mean())},
            training=msgspec.structs.replace(info.training, extractor="transcnn", network=asdict(self.fit)),
        )
        # Now and then a feature rounds the other way, so the rest of the file is checked on onnxruntime's.
        return export_model(trained, info, rows, ExtractorGraphs(graphs, lambda _: served)), info


def learn_problem(
    problem: Problem, options: SearchOptions, seed: int, quiet: bool = False
) -> tuple[Problem, LearnedFeatures]:
    """The same rows, with learned features as their columns.

    The network is not fitted to the rows on which fitness is validated, nor to copies of them: on rows that
    it had learned by heart, any few features would look perfect.
    """
    rows, labels = problem.train_x, problem.train_y
    fitted = ~is_among(rows, rows[problem.check_rows])
    if len(np.unique(labels[fitted])) < len(np.unique(labels)):  # a class of few different rows
        fitted = ~np.isin(np.arange(len(rows)), problem.check_rows)
    learned = LearnedFeatures.learn(
        Labelled(rows[fitted], labels[fitted]),
        Labelled(rows[problem.check_rows], problem.check_y),
        len(problem.classes),
        replace(options, seed=seed),
        quiet,
    )
    train_x, test_x = np.split(learned.transform(np.concatenate([rows, problem.test_x])), [len(rows)])
    return replace(problem, names=learned.names, train_x=train_x, test_x=test_x), learned


def _encoder(training_rows: Array, options: SearchOptions) -> Encoder:
    if not options.text_column:
        return NumericEncoder(training_rows)
    from selection.deep.distilbert import TextEncoder  # transformers takes seconds to load

    return TextEncoder(options.text_encoder)
