"""The encoder for tables of numbers: four Transformer layers, trained from scratch."""

import onnx
import torch
from torch import Tensor, nn

from edge_ids.batch.arrays import Array
from selection.deep.encoder import Encoder, EncoderLayer, Hyperparameters
from selection.models.scaling import Scaling

LAYERS, FEED_FORWARD = 4, 512
# Attention needs a sequence, and the paper does not say how a row becomes one. Here it is projected onto a
# fixed number of tokens, so that a flow costs the gateway the same however wide the table is.
TOKENS, TOKEN_WIDTH, HEADS = 8, 16, 2
_LEAST_SPREAD = 0.1  # or the odd value in a nearly constant column would drown all others


class NumericEncoder(Encoder):
    # At the paper's 5e-3 the layers lose distinctions that the table's own columns have.
    hyperparameters = Hyperparameters(channels=4, epochs=100, learning_rate=5e-4, checked_rows=5_000)
    width = TOKENS * TOKEN_WIDTH

    def __init__(self, training_rows: Array) -> None:
        super().__init__()
        self._scaling = Scaling.fit(training_rows)
        scaled = torch.from_numpy(self._scaling.apply(training_rows))
        self.centre = nn.Buffer(scaled.mean(0))
        self.spread = nn.Buffer(scaled.std(0, correction=0).clamp(min=_LEAST_SPREAD))
        self.embedding = nn.Linear(scaled.shape[1], self.width)  # its bias tells the tokens apart
        self.layers = nn.Sequential(
            *(EncoderLayer.untrained(TOKEN_WIDTH, HEADS, FEED_FORWARD) for _ in range(LAYERS))
        )

    def forward(self, scaled: Tensor) -> Tensor:
        tokens = self.embedding((scaled - self.centre) / self.spread).unflatten(1, (TOKENS, TOKEN_WIDTH))
        encoded: Tensor = self.layers(tokens).flatten(1)
        return encoded

    def encode(self, rows: Array) -> Tensor:
        return self.forward(torch.from_numpy(self._scaling.apply(rows)))

    def entrance(self) -> onnx.GraphProto:
        return self._scaling.graph()

    def example(self) -> tuple[Tensor, dict[int, str]]:
        return torch.zeros(3, len(self.centre)), {0: "rows"}
