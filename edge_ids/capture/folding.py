"""Folds the frames of a download into a few, before they are decoded.

Frames of one millisecond that agree in addresses, ports, size and flags add the same to the same flow.
If they are bulk or bare acknowledgements, nothing reads their bytes either. So the first stands for all,
with the number of the others in `repeats`, and every flow's counters stay exact.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_rows, mix
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import PADDING, Bytes, Frames, gather
from edge_ids.decode.packets import ACK, TCP, Packets
from edge_ids.decode.traffic import Traffic

_LEAST_FRAMES, _LEAST_BULK_SHARE = 1_024, 0.25
_STRETCH_BITS = 8  # frames fold within a stretch, so that their number fits a byte
_COMPARED_BYTES = 56


def _mask(*spans: range) -> Array:
    mask = np.zeros(_COMPARED_BYTES, np.uint8)
    mask[[place for span in spans for place in span]] = 255
    return mask.view(np.uint32)


# From the IP header on: all up to the ports but IPv4's id and checksum, and for TCP its length and flags.
_IPV4, _IPV6 = (range(4), range(6, 10), range(12, 24)), (range(44),)
_MASKS = np.array([_mask(*_IPV4), _mask(*_IPV4, range(32, 34)), _mask(*_IPV6), _mask(*_IPV6, range(52, 54))])


class Likeness(NamedTuple):
    """What frames that fold have in common, whenever they come."""

    words: tuple[tuple[int, int, int], ...]  # offset from the IP header, mask and value
    vlan: int
    ether_type: int
    is_tcp: bool
    payload_at: int | None  # of bulk


def is_worth_folding(frames: Frames, is_downloading: bool) -> bool:
    """`is_downloading` says that there is bulk which the kernel only counts."""
    cut = int(np.count_nonzero(frames.captured < frames.sent))
    return len(frames) >= _LEAST_FRAMES and (is_downloading or cut >= _LEAST_BULK_SHARE * len(frames))


def decode_folded(frames: Frames, network_at: Array, vlan: Array) -> Traffic:
    """`network_at` and `vlan` are the kernel's word on each frame."""
    is_cut = frames.captured < frames.sent
    alike = group(_folding_keys(frames, network_at, vlan))
    by_time = alike.order.take(alike.runs.first).argsort()
    firsts, sizes = alike.order.take(alike.runs.first[by_time]), alike.runs.lengths[by_time]
    traffic = decode(_compacted(frames[firsts]))
    folds = _may_fold(traffic.frames, network_at[firsts] - frames.start[firsts], is_cut[firsts])
    traffic.frames["repeats"] = (sizes - 1) * folds
    if (sizes[~folds] == 1).all():
        return traffic
    is_left = np.zeros(len(firsts), bool)
    is_left[by_time[~folds]] = True
    others = alike.order[alike.runs.spread(is_left) & ~alike.runs.begins]
    joined = Traffic.join([traffic, decode(_compacted(frames[others]))])
    return joined.take(np.append(firsts, others).argsort())


def heaviest(traffic: Traffic, least: int, most: int) -> list[tuple[Likeness, Packets]]:
    """The likenesses of at least so many folded frames, the heaviest first, each with one of its rows."""
    rows = traffic.frames.compress(traffic.frames["repeats"] > 0)
    if not len(rows):
        return []
    words, masks = _masked_headers(traffic.data, rows["network_at"])
    alike = group(mix(hash_rows(words), rows["vlan_id"]))
    counts = np.add.reduceat(rows["repeats"].take(alike.order) + np.intp(1), alike.runs.first)
    found = []
    for place in (-counts).argsort()[: min(most, int(np.count_nonzero(counts >= least)))]:
        at = alike.order[alike.runs.first[place]]
        example, values = rows.take(at[None]).copy(), words[at].view(">u4").tolist()
        (row,) = example
        if not (values[0] & 0xFFFF if row["ip_version"] == 4 else values[1] >> 16):
            continue  # offloaded beyond what the header can state, so not all of one size
        tested = zip(range(0, _COMPARED_BYTES, 4), masks[at].view(">u4").tolist(), values, strict=True)
        likeness = Likeness(
            tuple(each for each in tested if each[1]),
            int(row["vlan_id"]),
            int(row["ether_type"]),
            bool(row["protocol"] == TCP),
            int(row["payload_at"] - row["network_at"]) if row["payload_size"] else None,
        )
        found.append((likeness, example))
    return found


def _may_fold(frames: Packets, link_bytes: Array, is_cut: Array) -> Array:
    """Only where the decoder found the headers just where the masks took them to be."""
    is_as_masked = (frames["network_at"] - frames["frame_at"] == link_bytes) & (frames["uncounted"] == 0)
    is_as_masked &= frames["transport_at"] - frames["network_at"] == np.where(
        frames["ip_version"] == 6, 40, 20
    )
    is_bare = (frames["tcp_flags"] == ACK) & (frames["payload_size"] == 0)
    return np.asarray(is_as_masked & (is_bare | is_cut))


def _masked_headers(data: Bytes, network_at: Array) -> tuple[Array, Array]:
    """A row of words for each frame, and their masks."""
    headers = gather(data, f"V{_COMPARED_BYTES}", network_at).view(np.uint8).reshape(len(network_at), -1)
    is_ipv6 = headers[:, 0] >> 4 == 6
    is_tcp = np.where(is_ipv6, headers[:, 6], headers[:, 9]) == TCP
    words, masks = headers.view(np.uint32), _MASKS.take(2 * is_ipv6.view(np.uint8) + is_tcp, axis=0)
    words &= masks
    return words, masks


def _folding_keys(frames: Frames, network_at: Array, vlan: Array) -> Array:
    hashes = hash_rows(_masked_headers(frames.data, network_at)[0]) + frames.sent.astype(np.uint64)
    stretch = np.arange(len(frames)) >> _STRETCH_BITS
    return mix(hashes, (frames.time << 24 | stretch << 16) ^ vlan ^ frames.captured << 48)


def _compacted(frames: Frames) -> Frames:
    """Without the bytes of the frames that are gone, if that is most of them."""
    if 8 * frames.captured.sum() > len(frames.data):
        return frames
    data, ends = memoryview(frames.data), frames.start + frames.captured
    pieces = [data[start:end] for start, end in zip(frames.start.tolist(), ends.tolist(), strict=True)]
    return replace(
        frames, data=b"".join([*pieces, PADDING]), start=frames.captured.cumsum() - frames.captured
    )
