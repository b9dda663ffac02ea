"""What the network asks of an encoder, and the Transformer layer of which both encoders are made."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import onnx
from torch import Tensor, nn

from edge_ids.batch.arrays import Array


@dataclass(frozen=True)
class Hyperparameters:
    """How the rest of the network is built and trained around an encoder."""

    channels: int  # of the feature layer; each gives a feature for every eight of the encoder's outputs
    epochs: int
    learning_rate: float  # of the encoder's own weights
    checked_rows: int  # on which an export is compared with PyTorch


class Encoder(nn.Module, ABC):
    """Turns each row into a vector of `width` numbers.

    `encode` does so in training. In the model file, `entrance` and then `forward` must do the same.
    """

    hyperparameters: Hyperparameters
    width: int

    @abstractmethod
    def encode(self, rows: Array) -> Tensor: ...

    @abstractmethod
    def entrance(self) -> onnx.GraphProto: ...

    @abstractmethod
    def example(self) -> tuple[Tensor, dict[int, str]]:
        """An input of `forward`, and names for those of its axes whose length may vary."""


class Attention(nn.Module):
    """Equations 7 and 8."""

    def __init__(
        self, heads: int, query: nn.Module, key: nn.Module, value: nn.Module, output: nn.Module
    ) -> None:
        super().__init__()
        self.heads, self.query, self.key, self.value, self.output = heads, query, key, value, output

    def forward(self, asking: Tensor, tokens: Tensor, bias: Tensor | None) -> Tensor:
        q, k, v = (
            projected.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for projected in (self.query(asking), self.key(tokens), self.value(tokens))
        )
        scores = q @ k.transpose(2, 3) / q.shape[3] ** 0.5
        weights = (scores if bias is None else scores + bias).softmax(3)
        attended: Tensor = self.output((weights @ v).transpose(1, 2).flatten(2))
        return attended


class EncoderLayer(nn.Module):
    """Attention, then a feed-forward block, each added to its input and normalised."""

    def __init__(
        self, attention: Attention, first_norm: nn.Module, feed_forward: nn.Module, second_norm: nn.Module
    ) -> None:
        super().__init__()
        self.attention, self.first_norm = attention, first_norm
        self.feed_forward, self.second_norm = feed_forward, second_norm

    @classmethod
    def untrained(cls, width: int, heads: int, hidden: int) -> Self:
        attention = Attention(heads, *(nn.Linear(width, width) for _ in range(4)))
        feed_forward = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        return cls(attention, nn.LayerNorm(width), feed_forward, nn.LayerNorm(width))

    def forward(self, tokens: Tensor, bias: Tensor | None = None, first_only: bool = False) -> Tensor:
        """`bias` is added to the attention scores. Giving only the first token saves most of the work."""
        asking = tokens[:, :1] if first_only else tokens
        attended = self.first_norm(asking + self.attention(asking, tokens, bias))
        encoded: Tensor = self.second_norm(attended + self.feed_forward(attended))
        return encoded
