"""A model's scores on a whole table."""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import NORMAL
from edge_ids.model.file import MAX_CLASSES, Model, ModelInfo
from selection.data.datasets.labels import alert_classes, match_classes, normal_classes
from selection.data.datasets.reading import Reader, Rows, recognise
from selection.data.datasets.text import TextColumn
from selection.data.tables.cells import key
from selection.data.tables.columns import encode_as_trained
from selection.metrics import Scores, confusion_matrix
from selection.options import Source
from selection.printing import say


def score_table(
    model: Model,
    paths: Sequence[Path],
    label: str | None = None,
    dataset: str | None = None,
    normal: str | None = None,
) -> Scores:
    """Score every row. Unless told otherwise, the table is read as the model's training table was."""
    info = model.info
    if not (given := label or dataset):
        label, dataset = info.training.label, info.training.dataset
    source = Source(dataset, tuple(paths), label)
    reader = Reader(source) if given else recognise(source, info.training.live)
    counts = np.zeros((MAX_CLASSES, len(info.classes)), int)
    empty = np.ones(len(info.inputs), bool)
    for rows in _model_rows(reader, info):
        empty &= np.isnan(rows.features).all(axis=0)
        counts += confusion_matrix(rows.labels, model.score(rows.features).argmax(axis=1), *counts.shape)
    if not counts.any():
        raise reader.no_usable_rows()
    for name in compress(info.training.columns or info.inputs, empty):
        reader.report.notes.append(
            f"The column {name!r} has no value that the model knows, so it counts as the median."
        )
    present = np.flatnonzero(counts.sum(axis=1))
    found = [reader.classes.names[number] for number in present]
    # The model's own normal class is normal here too, whatever it is called.
    own = next(compress(info.classes, (alert == NORMAL for alert in info.alert_classes)), None)
    harmless = normal_classes(found, normal or own, reader.report, lenient=not normal)
    say(*reader.report.lines())
    theirs = found, alert_classes(found, harmless, by_words=bool(reader.benchmark))
    classes, alerts, places = match_classes((info.classes, info.alert_classes), theirs, info.training.binary)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion[:, : len(info.classes)], places, counts[present])
    return Scores(classes, alerts, confusion)


def _model_rows(reader: Reader, info: ModelInfo) -> Iterator[Rows]:
    if info.training.text_column:
        return TextColumn.from_training(info.training).read(reader)
    if reader.benchmark and info.training.live:
        if missing := sorted(set(info.inputs) - set(reader.live_names())):
            raise EdgeIdsError(
                f"The model needs {', '.join(missing)}, which this {reader.benchmark.title} table cannot "
                "give; score it on captures, or train on the features of both with `select --test-data`."
            )
        return reader.live(info.inputs)
    aliases = reader.benchmark.aliases if reader.benchmark else {}

    def column(name: str) -> str:
        return aliases.get(key(name), key(name) or name)

    columns = [column(name) for name in info.training.columns or info.inputs]
    categories = {column(name): values for name, values in info.training.categories.items()}
    return reader.columns(columns, lambda batch: encode_as_trained(batch, columns, categories))
