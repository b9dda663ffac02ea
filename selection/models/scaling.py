"""Log-scaling to [0, 1]. Flow counters span many orders of magnitude, which would swamp a distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx

from edge_ids.batch.arrays import Array
from selection.models.graphs import graph

# Scaled values lie on a grid this fine. Squared distances between them are then exact in float64,
# in any order of summation, so numpy and onnxruntime see the same ties.
GRID = float(2**20)


@dataclass(frozen=True)
class Scaling:
    """By column: a missing value becomes the median, and one outside the training range its nearer end."""

    median: Array
    unit: Array  # the scale is linear below this magnitude and logarithmic above it
    low: Array
    span: Array

    @classmethod
    def fit(cls, rows: Array) -> Self:
        return cls(*np.array([_fit_column(column) for column in rows.T]).T)

    def apply(self, rows: Array) -> Array:
        scaled = np.empty(rows.shape, np.float32)
        for index, column in enumerate(rows.T):
            filled = np.where(np.isnan(column), self.median[index], column.astype(np.float64))
            share = (_signed_log(filled / self.unit[index]) - self.low[index]) / self.span[index]
            scaled[:, index] = np.round(share.clip(0, 1) * GRID) / GRID
        return scaled

    def graph(self) -> onnx.GraphProto:
        return graph(
            """
            missing = IsNaN(x)
            filled = Where(missing, median, x)
            wide = Cast<to = 11>(filled)
            units = Div(wide, unit)
            magnitude = Abs(units)
            shifted = Add(magnitude, one)
            logarithm = Log(shifted)
            sign = Sign(units)
            signed = Mul(sign, logarithm)
            above = Sub(signed, low)
            share = Div(above, span)
            clipped = Clip(share, zero, one)
            steps = Mul(clipped, grid)
            rounded = Round(steps)
            scaled = Div(rounded, grid)
            y = Cast<to = 1>(scaled)
            """,
            median=self.median.astype(np.float32),
            unit=self.unit,
            low=self.low,
            span=self.span,
            zero=0.0,
            one=1.0,
            grid=GRID,
        )


def _signed_log(values: Array) -> Array:
    result: Array = np.sign(values) * np.log(np.abs(values) + 1)
    return result


def _fit_column(column: Array) -> tuple[float, float, float, float]:
    values = column[np.isfinite(column)].astype(np.float64)
    if not values.any():
        return 0.0, 1.0, 0.0, 1.0
    unit = float(np.quantile(np.abs(values[values != 0]), 0.05, method="lower"))
    low, high = _signed_log(np.array([values.min(), values.max()]) / unit)
    return float(np.quantile(values, 0.5, method="lower")), unit, low, (high - low) or 1.0
