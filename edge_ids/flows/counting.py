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


def add_up(
    rows: Array, packets: Packets, order: Array, back: Array, gap: Array, steps: Runs, by_flow: Runs
) -> int:
    """Add to each step's row its flow's packets up to the step's end. Returns the bytes of all packets.

    `order` sorts the packets into `steps`, as `back` and `gap` are sorted. `by_flow` groups the steps.
    """
    size, payload = (packets[name].take(order).astype(np.int64) for name in ("ip_size", "payload_size"))
    kind = packets["tcp_flags"].take(order) + _BACK * back + _HAS_PAYLOAD * (payload > 0)
    dst_size, dst_payload = size * back, payload * back
    src_payload = payload - dst_payload
    sizes = {
        "src_bytes": size - dst_size,
        "dst_bytes": dst_size,
        "src_payload": src_payload,
        "dst_payload": dst_payload,
    }

    counts = _PACKED.take(kind, axis=1)
    if packets["repeats"].any():
        weight = packets["repeats"].take(order).astype(np.int64) + 1
        counts, sizes = counts * weight, {name: values * weight for name, values in sizes.items()}

    # Running sums over the whole batch, read at the end of each step.
    ends = np.zeros((len(_PACKED) + len(sizes), len(rows) + 1), np.int64)
    for series, values in zip(ends, (*counts, *sizes.values()), strict=True):
        values.cumsum().take(steps.last, out=series[1:], mode="clip")

    def named(words: Array) -> dict[str, Array]:
        lanes = words[: len(_PACKED)].view(np.uint16).reshape(len(_PACKED), -1, 4)
        unpacked = {name: lanes[place // 4, :, place % 4] for place, name in enumerate(_COUNTS)}
        return unpacked | dict(zip(sizes, words[len(_PACKED) :], strict=True))

    totals = named(ends[:, 1:] - ends.take(by_flow.spread(by_flow.first), axis=1))
    news = named(np.diff(ends))
    added = [(column(name), totals[name]) for name in SUMS]
    added += [(column(new), news[name]) for new, name in zip(NEWS, SUMS, strict=False)]
    _add_by_column(rows, [(place, values) for place, values in added if values.any()])
    for name, values in zip(MAXIMA, (src_payload, dst_payload, gap), strict=True):
        if values.any():
            stored = rows[:, column(name)]
            np.maximum(stored, by_flow.running_max(np.maximum.reduceat(values, steps.first)), out=stored)
    return int(news["src_bytes"].sum() + news["dst_bytes"].sum())


def _add_by_column(rows: Array, added: list[tuple[int, Array]]) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        for place, values in added:
            part = rows[block, place]
            part += values[block]
