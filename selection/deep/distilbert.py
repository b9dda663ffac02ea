"""The encoder for text: pretrained DistilBERT, of which only the top layer is tuned (section 4.1.1)."""

import functools
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from edge_ids.batch.arrays import Array
from selection.data.datasets.pretrained import load_pretrained
from selection.data.datasets.text import MAX_TOKENS, NO_TOKEN, token_counts
from selection.deep.encoder import Attention, Encoder, EncoderLayer, Hyperparameters
from selection.models.graphs import graph

MAX_REMEMBERED_BYTES = 1 << 30
_TEXTS_AT_ONCE = 16  # of similar length, so that little work goes on padding
_IGNORED = -1e9  # an attention score


class FrozenLayers(nn.Module):
    """The embeddings and all layers but the top one. They never learn, so their outputs can be remembered."""

    def __init__(self, bert: Any) -> None:
        super().__init__()
        self.words, self.positions = bert.embeddings.word_embeddings, bert.embeddings.position_embeddings
        self.norm = bert.embeddings.LayerNorm
        self.layers = nn.ModuleList(map(_layer, bert.transformer.layer[:-1]))
        self.requires_grad_(False)
        self._remembered: dict[bytes, Tensor] = {}
        self._room = MAX_REMEMBERED_BYTES

    def forward(self, ids: Tensor) -> Tensor:
        places = torch.arange(ids.shape[1])
        states: Tensor = self.norm(self.words(ids.clamp(min=0).long()) + self.positions(places))
        for layer in self.layers:
            states = layer(states, _padding_bias(ids))
        return states

    def recall(self, rows: Array) -> Tensor:
        """As `forward`, without the columns that are all padding."""
        counts = token_counts(rows)
        keys = [row[:count].tobytes() for row, count in zip(rows, counts, strict=True)]
        found = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = [place for place in np.argsort(counts) if keys[place] not in found]
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            batch = new[start : start + _TEXTS_AT_ONCE]
            computed = self.forward(torch.from_numpy(rows[batch, : counts[batch].max()]))
            for place, padded in zip(batch, computed, strict=True):
                states = found[keys[place]] = padded[: counts[place]].clone()
                if states.nbytes <= self._room:
                    self._remembered[keys[place]] = states
                    self._room -= states.nbytes
        return pad_sequence([found[key] for key in keys], batch_first=True)


class TextEncoder(Encoder):
    """Gives the top layer's [CLS] vector."""

    # The paper's one rate, 5e-3, is for fresh weights; pretrained ones take far smaller steps.
    hyperparameters = Hyperparameters(channels=2, epochs=5, learning_rate=1e-4, checked_rows=64)

    def __init__(self, name: str | None) -> None:
        super().__init__()
        self.frozen, top = _pretrained_layers(name)  # shared by the runs of a study
        self.top = deepcopy(top)
        self._vocabulary, self.width = self.frozen.words.weight.shape

    def forward(self, ids: Tensor) -> Tensor:
        return self._summarise(self.frozen(ids), ids)

    def encode(self, rows: Array) -> Tensor:
        states = self.frozen.recall(rows)
        return self._summarise(states, torch.from_numpy(rows[:, : states.shape[1]]))

    def entrance(self) -> onnx.GraphProto:
        """Drops the columns that are all padding, and keeps any number within the vocabulary."""
        return graph(
            """
            ids = Clip(x, none, last)
            highest = ReduceMax<axes = [0], keepdims = 0>(ids)
            used = Greater(highest, none)
            kept = Or(used, first)
            y = Compress<axis = 1>(ids, kept)
            """,
            none=np.float32(NO_TOKEN),
            last=np.float32(self._vocabulary - 1),
            first=np.arange(MAX_TOKENS) == 0,
        )

    def example(self) -> tuple[Tensor, dict[int, str]]:
        return torch.zeros(3, 5), {0: "rows", 1: "tokens"}

    def _summarise(self, states: Tensor, ids: Tensor) -> Tensor:
        return self.top.forward(states, _padding_bias(ids), first_only=True).flatten(1)


@functools.lru_cache(maxsize=1)
def _pretrained_layers(name: str | None) -> tuple[FrozenLayers, EncoderLayer]:
    with torch.random.fork_rng():  # so that a run draws the same weights whether or not it loads these
        bert = load_pretrained(
            transformers.AutoModel.from_pretrained, name, use_safetensors=True, dtype=torch.float32
        )
    return FrozenLayers(bert), _layer(bert.transformer.layer[-1])


def _layer(block: Any) -> EncoderLayer:
    heads, dense = block.attention, block.ffn
    return EncoderLayer(
        Attention(heads.n_heads, heads.q_lin, heads.k_lin, heads.v_lin, heads.out_lin),
        block.sa_layer_norm,
        nn.Sequential(dense.lin1, dense.activation, dense.lin2),
        block.output_layer_norm,
    )


def _padding_bias(ids: Tensor) -> Tensor:
    return (ids == NO_TOKEN).float()[:, None, None] * _IGNORED
