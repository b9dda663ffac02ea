"""AdamW on cross-entropy, until the loss on the validation rows stops falling."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from selection.data.splitting import sample
from selection.deep.network import TransCnn

LEARNING_RATE = 5e-3
BATCH_ROWS = 64
EPOCH_ROWS = 8_192  # of a larger table each epoch draws anew, so that training time has a bound
PATIENCE = 15  # epochs
_ROWS_AT_ONCE = 256
_MAX_GRADIENT_NORM = 1.0


class Labelled(NamedTuple):
    rows: Array
    labels: Array


@dataclass(frozen=True)
class Fit:
    epochs: int
    best_epoch: int
    validation_loss: float  # at the best epoch


def fit(
    network: TransCnn, training: Labelled, validation: Labelled, epochs: int, seed: int, quiet: bool
) -> Fit:
    """Leaves the network as it was after its best epoch, and ready for inference."""
    random = np.random.default_rng([seed, 3])
    groups: list[dict[str, Any]] = [
        {"params": network.encoder.parameters(), "lr": network.encoder.hyperparameters.learning_rate},
        {"params": [*network.features.parameters(), *network.classifier.parameters()]},
    ]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, fused=True)
    batches = math.ceil(min(len(training.labels), EPOCH_ROWS) / BATCH_ROWS)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d):  # on a small table its statistics would lag behind
            layer.momentum = max(0.1, 1 / batches)
    changing = [*(weights for weights in network.parameters() if weights.requires_grad), *network.buffers()]
    best_epoch, best_loss, best_state = 0, math.inf, []
    with progress_bar("Training TransCNN", epochs * batches, "batch", quiet) as bar:
        for epoch in range(1, epochs + 1):
            network.train()
            for batch in np.array_split(sample(training.labels, EPOCH_ROWS, random), batches):
                optimizer.zero_grad()
                torch.autograd.backward(_loss(network, training, batch) / len(batch))
                torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
                optimizer.step()
                bar.update()
            if (loss := mean_loss(network, validation)) < best_loss:
                best_epoch, best_loss = epoch, loss
                best_state = [tensor.detach().clone() for tensor in changing]
            bar.set_postfix_str(f"epoch {epoch}, validation loss {loss:.4f}", refresh=False)
            if epoch - best_epoch >= PATIENCE:
                bar.total = bar.n
                break
    for tensor, best in zip(changing, best_state, strict=True):
        tensor.detach().copy_(best)
    return Fit(epoch, best_epoch, best_loss)


@torch.no_grad()
def mean_loss(network: TransCnn, labelled: Labelled) -> float:
    network.eval()
    count = len(labelled.labels)
    return sum(float(_loss(network, labelled, batch)) for batch in in_batches(np.arange(count))) / count


def in_batches(places: Array) -> list[Array]:
    return np.array_split(places, math.ceil(len(places) / _ROWS_AT_ONCE))


def progress_bar(title: str, total: int, unit: str, quiet: bool) -> tqdm:
    return tqdm(
        desc=title, total=total, unit=unit, disable=quiet, mininterval=0.1 if sys.stderr.isatty() else 10
    )


def _loss(network: TransCnn, labelled: Labelled, batch: Array) -> torch.Tensor:
    truth = torch.from_numpy(labelled.labels[batch]).long()
    return cross_entropy(network(labelled.rows[batch]), truth, reduction="sum")
