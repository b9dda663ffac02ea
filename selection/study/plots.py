"""A report's figures, each as the address of an embedded SVG image."""

import base64
import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from edge_ids.batch.arrays import Array
from selection.study.outcome import Outcome

_DASHES = ("-", "--", ":")
_COLOURS = 10  # in matplotlib's cycle
_WIDTH = 11
_CURVE_POINTS = 150


def convergence(outcome: Outcome) -> str:
    figure = Figure((_WIDTH, 4.2), layout="constrained")
    by_iteration, by_evaluation = figure.subplots(1, 2, sharey=True)
    late_highs = []
    for index, optimizer in enumerate(outcome.plan.optimizers):
        curves = [np.array(result.curve) for result in outcome.results(optimizer)]
        counted = [np.column_stack([np.arange(len(curve)), curve[:, 1]]) for curve in curves]
        style = {"color": f"C{index % _COLOURS}", "linestyle": _DASHES[index // _COLOURS % len(_DASHES)]}
        steps, means = _mean_curve(counted)
        by_iteration.plot(steps, means, label=optimizer, **style)
        by_evaluation.plot(*_mean_curve(curves), **style)
        late_highs.append(means[int(optimizer == "forward") * (len(means) // 2)])
    # Forward selection starts from no features and a fitness of 1, which would flatten every other curve.
    low, high = outcome.matrix("fitness").mean(axis=0).min(), max(late_highs)
    margin = 0.05 * (high - low) or 0.001
    by_iteration.set(
        xlabel="Iteration", ylabel="Best fitness, mean of runs", ylim=(low - margin, high + margin)
    )
    by_evaluation.set(xlabel="Evaluations")
    figure.legend(loc="outside right upper", frameon=False, ncols=1 + (len(late_highs) > 14))
    return _embedded(figure)


def boxes(outcome: Outcome) -> str:
    optimizers = outcome.plan.optimizers
    figure = Figure((_WIDTH, 1.2 + 0.28 * len(optimizers)), layout="constrained")
    titles = {"fitness": "Fitness", "test_accuracy": "Held-out accuracy", "n_features": "Features"}
    for axes, (measure, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        axes.boxplot(outcome.matrix(measure), orientation="horizontal", widths=0.6, manage_ticks=False)
        axes.axvline(np.median(outcome.with_all_features(measure)), color="C0", linestyle=":")
        axes.set_yticks(range(1, len(optimizers) + 1), optimizers)
        axes.locator_params(axis="x", nbins=5)
        axes.set(xlabel=title, ylim=(len(optimizers) + 0.6, 0.4))
    return _embedded(figure)


def _mean_curve(curves: list[Array]) -> tuple[Array, Array]:
    """The mean of step curves that differ in length and spacing. A finished run keeps its last value."""
    first, last = max(curve[0, 0] for curve in curves), max(curve[-1, 0] for curve in curves)
    grid = np.unique(np.linspace(first, last, _CURVE_POINTS).round())
    return grid, np.mean(
        [curve[np.searchsorted(curve[:, 0], grid, "right") - 1, 1] for curve in curves], axis=0
    )


def _embedded(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "edge-ids"}):  # the same results give the same page
        figure.savefig(content, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
