"""A table as the material of a model."""

from functools import partial
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.incidents.classes import NORMAL
from selection.data.datasets.loading import load_table
from selection.metrics import confusion_matrix
from selection.options import SearchOptions, Source
from selection.printing import say
from selection.search.problem import Problem, prepare
from selection.training.recipe import Material, Selection, make_model

GIVEAWAY_RECALL = 0.97
_BINS = 100


def select_on_table(
    source: Source, options: SearchOptions, optimizer: str, classifier: str, benign: tuple[Path, ...] = ()
) -> Selection:
    table = load_table(source, options)
    say(*table.report.lines())
    for_gateway = table.live and NORMAL in table.alert_classes
    if benign and not for_gateway:
        raise EdgeIdsError("--benign needs a table with live features and a normal class; leave it out.")
    problem = prepare(table, options, options.seed)
    if not options.text_column:
        _name_giveaways(problem)
    calibrate = None
    if for_gateway:
        from selection.training.benign import calibrate_on_benign  # these load the whole gateway
        from selection.training.live import widen_for_gateway

        calibrate = partial(calibrate_on_benign, seed=options.seed, extra_captures=benign)
        if table.of_finished_flows or benign:
            problem = widen_for_gateway(problem, options, benign)
    material = Material(
        problem=problem,
        rows=table.report.rows,
        credit=table.credit,
        training=table.training,
        live=table.live,
        # A table's own "bytes" or "duration" is not the catalogue's, and the daemon must not mistake it.
        input_names={name: f"table:{name}" for name in CATALOGUE if not table.live},
        calibrate=calibrate,
    )
    return make_model(material, options, optimizer, classifier)


def _name_giveaways(problem: Problem) -> None:
    found = [
        repr(name)
        for name, fit, check in zip(problem.names, problem.fit_x.T, problem.check_x.T, strict=True)
        if problem.check_scores(_predict_by_one_column(fit, problem.fit_y, check)).balanced_accuracy
        >= GIVEAWAY_RECALL
    ]
    if found and len(np.unique(problem.check_y)) > 1:
        which = "Each of the columns" if found[1:] else "The column"
        say(f"{which} {', '.join(found)} alone gives the label away; --drop it if it is a leak.")


def _predict_by_one_column(values: Array, labels: Array, others: Array) -> Array:
    """Cuts the column into bins, and gives each to the class that has the largest share of its rows there."""
    edges = np.unique(np.sort(values)[:: -(-len(values) // _BINS)])
    counts = confusion_matrix(np.searchsorted(edges, values), labels, len(edges) + 1, labels.max() + 1)
    winners: Array = (counts / np.maximum(counts.sum(axis=0), 1)).argmax(axis=1)
    return winners[np.searchsorted(edges, others)]
