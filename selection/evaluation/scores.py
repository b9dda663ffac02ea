"""A model's scores on a whole table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import NORMAL
from edge_ids.incidents.evidence import family
from edge_ids.model.file import MAX_CLASSES, Model, ModelInfo
from selection.data.datasets.labels import ATTACK, alert_classes
from selection.data.datasets.reading import Reader, Rows
from selection.data.datasets.text import TextColumn
from selection.data.tables.cells import key
from selection.data.tables.columns import encode_as_trained
from selection.metrics import Scores, confusion_matrix
from selection.options import Source
from selection.printing import say


def score_table(
    model: Model, paths: Sequence[Path], label: str | None = None, dataset: str | None = None
) -> Scores:
    """Score every row. Unless told otherwise, the table is read as the model's training table was."""
    info = model.info
    if not (label or dataset):
        label, dataset = info.training.label, info.training.dataset
    reader = Reader(Source(dataset, tuple(paths), label))
    counts = np.zeros((MAX_CLASSES, len(info.classes)), int)
    for rows in _model_rows(reader, info):
        counts += confusion_matrix(rows.labels, model.score(rows.features).argmax(axis=1), *counts.shape)
    say(*reader.report.lines())
    if not counts.any():
        raise EdgeIdsError(f"{reader.sheets[0].part} has no usable rows; check its export.")
    return _match_classes(info, reader, counts)


def _model_rows(reader: Reader, info: ModelInfo) -> Iterator[Rows]:
    if info.training.text_column:
        return TextColumn.from_training(info.training).read(reader)
    if reader.benchmark and info.training.live:
        if missing := sorted(set(info.inputs) - set(reader.live_names(reader.benchmark))):
            raise EdgeIdsError(
                f"The model needs {', '.join(missing)}, which this {reader.benchmark.title} table cannot "
                "give; score it on captures, or on labelled output of `flows`."
            )
        return reader.live(reader.benchmark, info.inputs)
    aliases = reader.benchmark.aliases if reader.benchmark else {}

    def column(name: str) -> str:
        return aliases.get(key(name), key(name) or name)

    columns = [column(name) for name in info.training.columns or info.inputs]
    categories = {column(name): values for name, values in info.training.categories.items()}
    return reader.columns(columns, lambda batch: encode_as_trained(batch, columns, categories))


def _match_classes(info: ModelInfo, reader: Reader, counts: Array) -> Scores:
    """A table's class is the model's of the same name, or else of the same meaning, or else a new one."""
    classes, alerts = list(info.classes), list(info.alert_classes)
    names = [name.casefold() for name in classes]
    confusion = np.zeros((len(classes) + MAX_CLASSES,) * 2, int)
    found = reader.classes.names
    for name, alert, row in zip(found, alert_classes(found, reader.benchmark), counts, strict=False):
        if name.casefold() in names:
            place = names.index(name.casefold())
        elif alert in info.alert_classes:
            place = alerts.index(alert)
        elif family(alert) in info.alert_classes:  # a model with one class for dos and ddos
            place = alerts.index(family(alert))
        elif alert != NORMAL and info.training.binary and ATTACK in names:
            place = names.index(ATTACK)
        elif row.any():
            place = len(classes)
            classes.append(name)
            alerts.append(alert)
        else:
            continue
        confusion[place, : len(row)] += row
    return Scores(classes, alerts, confusion[: len(classes), : len(classes)])
