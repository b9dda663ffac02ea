"""Adds a batch's packets to the counters of their flows."""

import numpy as np

from edge_ids.batch.arrays import Array, Runs
from edge_ids.decode.packets import ACK, FIN, PSH, RST, SYN, Packets
from edge_ids.flows.snapshots import MAXIMA, NEWS, SUMS, column

_BACK, _HAS_PAYLOAD = 256, 512  # with the TCP flags, these make a packet's kind
_ROWS_AT_ONCE = 2048  # fit the processor's cache


def _counts_by_kind() -> dict[str, Array]:
    """What one packet of each kind adds to each count."""
    kind = np.arange(2 * _HAS_PAYLOAD)
    bits = (FIN, SYN, RST, PSH, ACK, _BACK, _HAS_PAYLOAD)
    fin, syn, rst, psh, ack, back, data = (kind & bit != 0 for bit in bits)
    counts = {"fin": fin, "rst": rst, "dst_rst": rst & back, "psh": psh, "ack": ack}
    for side, sent in (("src", ~back), ("dst", back)):
        counts |= {f"{side}_packets": sent, f"{side}_syn": sent & syn, f"{side}_messages": sent & data}
    return counts


_COUNTS = _counts_by_kind()
# Four 16-bit counts share a word, so that one running sum serves them all.
_LANES = np.zeros((2 * _HAS_PAYLOAD, len(_COUNTS) + -len(_COUNTS) % 4), np.uint16)
_LANES[:, : len(_COUNTS)] = np.transpose(list(_COUNTS.values()))
_PACKED = _LANES.view(np.int64).T.copy()
_SIZES = ("src_bytes", "dst_bytes", "src_payload", "dst_payload")
_SUM_COLUMNS = [(name, column(name)) for name in SUMS]
_NEWS_COLUMNS = [(name, column(new)) for name, new in zip(SUMS, NEWS, strict=False)]


def add_up(
    rows: Array, packets: Packets, order: Array, back: Array, gap: Array, steps: Runs, by_flow: Runs
) -> tuple[int, int]:
    """Add to each step's row its flow's packets up to the step's end. Returns all packets and bytes.

    `order` sorts the packets into `steps`, as `back` and `gap` are sorted. `by_flow` groups the steps.
    """
    size, payload = packets["ip_size"].take(order), packets["payload_size"].take(order)
    kind = ((payload > 0).view(np.uint8) * np.uint8(2) + back) * np.uint16(_BACK)
    kind += packets["tcp_flags"].take(order)
    dst_size, dst_payload = size * back, payload * back
    src_payload, kind = payload - dst_payload, kind.astype(np.intp)
    series = (
        *(each.take(kind, mode="wrap") for each in _PACKED),
        size - dst_size,
        dst_size,
        src_payload,
        dst_payload,
    )
    if np.count_nonzero(packets["repeats"]):
        weight = packets["repeats"].take(order).astype(np.int64) + 1
        series = tuple(values * weight for values in series)

    # Running sums over the whole batch, read at the end of each step.
    ends = np.zeros((len(series), len(rows) + 1), np.int64)
    for sums, values in zip(ends, series, strict=True):
        running = values.astype(np.int64, copy=False)
        np.add.accumulate(running, out=running).take(steps.last, out=sums[1:], mode="clip")
    whole = _whole(ends[:, -1].copy())
    news = totals = _named(ends[:, 1:] - ends[:, :-1])
    if len(by_flow.first) < len(rows):
        totals = _named(ends[:, 1:] - ends.take(by_flow.spread(by_flow.first), axis=1))
    added = [(place, totals[name]) for name, place in _SUM_COLUMNS if whole[name]]
    _add_by_column(rows, added + [(place, news[name]) for name, place in _NEWS_COLUMNS if whole[name]])

    for name, values in zip(MAXIMA, (src_payload, dst_payload, gap), strict=True):
        if np.count_nonzero(values):
            largest, stored = np.maximum.reduceat(values, steps.first), rows[:, column(name)]
            np.maximum(stored, largest if totals is news else by_flow.running_max(largest), out=stored)
    return whole["src_packets"] + whole["dst_packets"], whole["src_bytes"] + whole["dst_bytes"]


def _whole(words: Array) -> dict[str, int]:
    counts = zip(_COUNTS, words[: len(_PACKED)].view(np.uint16).tolist(), strict=False)
    return dict(counts) | dict(zip(_SIZES, words[len(_PACKED) :].tolist(), strict=True))


def _named(words: Array) -> dict[str, Array]:
    lanes = words[: len(_PACKED)].view(np.uint16).reshape(len(_PACKED), -1, 4)
    unpacked = {name: lanes[place // 4, :, place % 4] for place, name in enumerate(_COUNTS)}
    return unpacked | dict(zip(_SIZES, words[len(_PACKED) :], strict=True))


def _add_by_column(rows: Array, added: list[tuple[int, Array]]) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        for place, values in added:
            part = rows[block, place]
            part += values[block]
