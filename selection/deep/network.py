"""The layers that follow the encoder (section 4.1.2)."""

from itertools import pairwise

from torch import Tensor, nn

from edge_ids.batch.arrays import Array
from selection.deep.encoder import Encoder

CHANNELS = (1, 16, 32, 64)
DROPOUT = 0.38
# Features lie on a grid this fine. Otherwise a classifier would tell rows apart by rounding noise,
# which differs between PyTorch and onnxruntime.
GRID = 1024


class FeatureLayers(nn.Module):
    """Three convolution blocks, and the pointwise convolution whose outputs are the learned features."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        blocks = [
            nn.Sequential(
                nn.Conv1d(before, after, 3, padding=1), nn.ReLU(), nn.BatchNorm1d(after), nn.MaxPool1d(2)
            )
            for before, after in pairwise(CHANNELS)
        ]
        self.layers = nn.Sequential(*blocks, nn.Conv1d(CHANNELS[-1], channels, 1), nn.Hardswish())
        self.count = channels * (width >> len(blocks))

    def forward(self, encoded: Tensor) -> Tensor:
        # h-swish stays above -1. Lifted clear of zero, its rounding noise is not magnified by log-scaling.
        features: Tensor = self.layers(encoded.unsqueeze(1)).flatten(1) + 1
        return features if self.training else (features * GRID).round() / GRID


class TransCnn(nn.Module):
    """The second pointwise convolution gives class scores, which only training uses."""

    def __init__(self, encoder: Encoder, class_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.features = FeatureLayers(encoder.width, encoder.hyperparameters.channels)
        self.classifier = nn.Sequential(nn.Dropout(DROPOUT), nn.Conv1d(self.features.count, class_count, 1))

    def extract(self, rows: Array) -> Tensor:
        return self.features.forward(self.encoder.encode(rows))

    def forward(self, rows: Array) -> Tensor:
        logits: Tensor = self.classifier((self.extract(rows) - 1).unsqueeze(2)).flatten(1)
        return logits
