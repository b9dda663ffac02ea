"""A report's figures."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from edge_ids.batch.arrays import Array
from selection.study.measures import MEASURES
from selection.study.results import DatasetResults, ranked_scores
from selection.study.statistics import SIGNIFICANCE, critical_difference, friedman, tied_groups

_DASHES = ("-", "--", ":")
_COLOURS = 10  # in matplotlib's cycle
_WIDTH = 11
_CURVE_POINTS = 150


def convergence(found: DatasetResults) -> Figure:
    figure = Figure((_WIDTH, 4.2), layout="constrained")
    by_iteration, by_evaluation = figure.subplots(1, 2, sharey=True)
    late_highs = []
    for index, optimizer in enumerate(found.optimizers):
        curves = [np.array(result.curve) for result in found.results(optimizer)]
        counted = [np.column_stack([np.arange(len(curve)), curve[:, 1]]) for curve in curves]
        style = {"color": f"C{index % _COLOURS}", "linestyle": _DASHES[index // _COLOURS % len(_DASHES)]}
        steps, means = _mean_curve(counted)
        by_iteration.plot(steps, means, label=optimizer, **style)
        by_evaluation.plot(*_mean_curve(curves), **style)
        late_highs.append(means[int(optimizer == "forward") * (len(means) // 2)])
    # Forward selection starts from no features and a fitness of 1, which would flatten every other curve.
    low, high = found.matrix("fitness").mean(axis=0).min(), max(late_highs)
    margin = 0.05 * (high - low) or 0.001
    by_iteration.set(
        xlabel="Iteration", ylabel="Best fitness, mean of runs", ylim=(low - margin, high + margin)
    )
    by_evaluation.set(xlabel="Evaluations")
    figure.legend(loc="outside right upper", frameon=False, ncols=1 + (len(late_highs) > 14))
    return _tidied(figure)


def boxes(found: DatasetResults, measures: Sequence[str]) -> Figure:
    optimizers = found.optimizers
    figure = Figure((_WIDTH, 1.2 + 0.28 * len(optimizers)), layout="constrained")
    for axes, measure in zip(
        figure.subplots(1, len(measures), sharey=True, gridspec_kw={"wspace": 0.06}), measures, strict=True
    ):
        axes.boxplot(found.matrix(measure), orientation="horizontal", widths=0.6, manage_ticks=False)
        axes.axvline(np.median(found.with_all_features(measure)), color="C0", linestyle=":")
        axes.set_yticks(range(1, len(optimizers) + 1), optimizers)
        axes.locator_params(axis="x", nbins=4)
        axes.set(xlabel=MEASURES[measure].title, ylim=(len(optimizers) + 0.6, 0.4))
    return _tidied(figure)


def critical_differences(datasets: Sequence[DatasetResults], measure: str) -> Figure:
    """Demšar's diagram: mean ranks on a line, with a bar across methods that the tests cannot tell apart."""
    names, scores = datasets[0].optimizers, ranked_scores(datasets, measure)
    (ranks, p_value), difference = friedman(scores), critical_difference(*scores.shape)
    count = len(names)
    # Nemenyi's test follows only where Friedman's has found a difference. Two methods need no such step.
    differ = count == 2 or (p_value is not None and p_value < SIGNIFICANCE)
    groups = tied_groups(ranks, difference if differ else np.inf)
    first_label, half = 0.8 + 0.4 * len(groups), (count + 1) // 2
    figure = Figure((7.5, 1.15 + 0.24 * (first_label + half)), layout="constrained")
    axes = figure.subplots()
    line: dict[str, Any] = {"color": "black", "linewidth": 0.8, "clip_on": False}
    for place, method in enumerate(ranks.argsort(kind="stable")):
        side, depth = (-1, first_label + place) if place < half else (1, first_label + count - 1 - place)
        edge = (count + 1) / 2 + side * (count - 1) * 0.54
        axes.plot([ranks[method], ranks[method], edge], [0, depth, depth], **line)
        label = f"{names[method]} ({ranks[method]:.2f})"
        align = "right" if side < 0 else "left"
        offset: dict[str, Any] = {"xytext": (4 * side, 0), "textcoords": "offset points"}
        axes.annotate(label, (edge, depth), ha=align, va="center", annotation_clip=False, **offset)
    for place, (low, high) in enumerate(groups):
        axes.plot([low, high], [0.5 + 0.4 * place] * 2, linewidth=3.5, color="C0", clip_on=False)
    shown = min(difference, count - 1)
    axes.plot([1, 1 + shown], [-1.8, -1.8], marker="|", **line)
    note = f"CD = {difference:.2f}" + ", longer than the axis" * (shown < difference)
    axes.text(1 + shown / 2, -2, note, ha="center", va="bottom")
    axes.set(xlim=(1, count), ylim=(first_label + half - 0.5, -2.8), yticks=[])
    axes.set_xticks(range(1, count + 1, 1 + count // 16))
    axes.xaxis.tick_top()
    axes.spines["top"].set_position(("data", 0))
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    blocks = f"{len(scores)} {'run' if len(datasets) == 1 else 'dataset'}{'s' * (len(scores) > 1)}"
    axes.set_xlabel(f"{MEASURES[measure].title}: mean rank over {blocks}")
    return figure


def saved(figure: Figure, kind: str) -> bytes:
    """As "svg" or "pdf". The same results give the same bytes."""
    content = io.BytesIO()
    # Publishers refuse PDFs with Type 3 fonts, which are matplotlib's default.
    with matplotlib.rc_context({"svg.hashsalt": "edge-ids", "pdf.fonttype": 42}):
        figure.savefig(content, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    figure.set_layout_engine("none")  # laying it out again for the other kind would take as long as drawing
    return content.getvalue()


def _mean_curve(curves: list[Array]) -> tuple[Array, Array]:
    """The mean of step curves that differ in length and spacing. A finished run keeps its last value."""
    first, last = max(curve[0, 0] for curve in curves), max(curve[-1, 0] for curve in curves)
    grid = np.unique(np.linspace(first, last, _CURVE_POINTS).round())
    return grid, np.mean(
        [curve[np.searchsorted(curve[:, 0], grid, "right") - 1, 1] for curve in curves], axis=0
    )


def _tidied(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure
