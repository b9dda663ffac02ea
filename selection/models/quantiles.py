"""Stretches each column where its training values crowd, so that one kernel width suits all its range."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx

from edge_ids.batch.arrays import Array
from selection.models.graphs import graph

_PIECES = 32


@dataclass(frozen=True)
class Quantiles:
    """For each column, a sum of ramps from one quantile to the next. Equal quantiles count once."""

    starts: Array  # [column, ramp]
    widths: Array
    heights: Array

    @classmethod
    def fit(cls, rows: Array) -> Self:
        starts, heights = np.zeros((2, rows.shape[1], _PIECES))
        widths = np.ones_like(starts)
        for place, column in enumerate(rows.T.astype(np.float64)):
            knots = np.unique(np.quantile(column, np.linspace(0, 1, _PIECES + 1), method="lower"))
            ramps = place, slice(len(knots) - 1)
            starts[ramps], widths[ramps], heights[ramps] = (
                knots[:-1],
                np.diff(knots),
                1 / max(len(knots) - 1, 1),
            )
        return cls(starts, widths, heights)

    def apply(self, rows: Array) -> Array:
        stretched = np.empty(rows.shape, np.float32)
        for place, column in enumerate(rows.T):
            shares = ((column[:, None] - self.starts[place]) / self.widths[place]).clip(0, 1)
            stretched[:, place] = shares @ self.heights[place]
        return stretched

    def graph(self) -> onnx.GraphProto:
        return graph(
            """
            wide = Cast<to = 11>(x)
            spread = Unsqueeze(wide, last)
            above = Sub(spread, starts)
            shares = Div(above, widths)
            clipped = Clip(shares, zero, one)
            risen = Mul(clipped, heights)
            sums = ReduceSum<keepdims = 0>(risen, last)
            y = Cast<to = 1>(sums)
            """,
            last=np.array([2]),
            starts=self.starts,
            widths=self.widths,
            heights=self.heights,
            zero=0.0,
            one=1.0,
        )
