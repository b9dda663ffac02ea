"""The papers' measures of a classifier."""

import numpy as np

from edge_ids.batch.arrays import Array

RATES = ("sensitivity", "specificity", "precision", "f_measure", "tpr", "tnr", "fpr", "fnr")


def measure(truth: Array, predicted: Array, negative: int | None) -> dict[str, float | None]:
    """Accuracy over all classes, and the rates of the other classes against the `negative` one.

    With no negative class, each rate is the mean over the classes of one against the rest.
    """
    if negative is None:
        classes = np.unique(truth)[:, None]
        actual, called = truth == classes, predicted == classes
    else:
        actual, called = truth[None] != negative, predicted[None] != negative
    tp, fn = (actual & called).sum(axis=1), (actual & ~called).sum(axis=1)
    fp, tn = (~actual & called).sum(axis=1), (~actual & ~called).sum(axis=1)
    tpr, tnr = _mean_ratio(tp, fn), _mean_ratio(tn, fp)
    precision, f_measure = _mean_ratio(tp, fp), _mean_ratio(2 * tp, fp + fn)
    rates = (tpr, tnr, precision, f_measure, tpr, tnr, _mean_ratio(fp, tn), _mean_ratio(fn, tp))
    return {"accuracy": float(np.mean(truth == predicted)), **dict(zip(RATES, rates, strict=True))}


def _mean_ratio(part: Array, rest: Array) -> float | None:
    """A class with nothing to count scores 0, unless that is so of every class."""
    whole = part + rest
    return float(np.mean(part / np.maximum(whole, 1))) if whole.any() else None
