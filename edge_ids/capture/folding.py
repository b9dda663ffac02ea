"""Folds the frames of a download into a few, before they are decoded.

Frames of one millisecond that agree in addresses, ports, size and flags add the same to the same flow.
If they are bulk or bare acknowledgements, nothing reads their bytes either. So the first stands for all,
with the number of the others in `repeats`, and every flow's counters stay exact.
"""

from dataclasses import replace

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_rows, mix
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import PADDING, Frames, gather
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


def decode_folded(frames: Frames, network_at: Array, vlan: Array) -> Traffic:
    """`network_at` and `vlan` are the kernel's word on each frame."""
    is_cut = frames.captured < frames.sent
    if len(frames) < _LEAST_FRAMES or np.count_nonzero(is_cut) < _LEAST_BULK_SHARE * len(frames):
        return decode(frames)
    alike = group(_likeness(frames, network_at, vlan))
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


def _may_fold(frames: Packets, link_bytes: Array, is_cut: Array) -> Array:
    """Only where the decoder found the headers just where the masks took them to be."""
    is_as_masked = (frames["network_at"] - frames["frame_at"] == link_bytes) & (frames["uncounted"] == 0)
    is_as_masked &= frames["transport_at"] - frames["network_at"] == np.where(
        frames["ip_version"] == 6, 40, 20
    )
    is_bare = (frames["tcp_flags"] == ACK) & (frames["payload_size"] == 0)
    return np.asarray(is_as_masked & (is_bare | is_cut))


def _likeness(frames: Frames, network_at: Array, vlan: Array) -> Array:
    headers = gather(frames.data, f"V{_COMPARED_BYTES}", network_at).view(np.uint8).reshape(len(frames), -1)
    is_ipv6 = headers[:, 0] >> 4 == 6
    is_tcp = np.where(is_ipv6, headers[:, 6], headers[:, 9]) == TCP
    words = headers.view(np.uint32)
    words &= _MASKS.take(2 * is_ipv6.view(np.uint8) + is_tcp, axis=0)
    stretch = np.arange(len(frames)) >> _STRETCH_BITS
    return mix(hash_rows(words), (frames.time << 24 | stretch << 16) ^ vlan ^ frames.captured << 48)


def _compacted(frames: Frames) -> Frames:
    """Without the bytes of the frames that are gone, if that is most of them."""
    if 8 * frames.captured.sum() > len(frames.data):
        return frames
    data, ends = memoryview(frames.data), frames.start + frames.captured
    pieces = [data[start:end] for start, end in zip(frames.start.tolist(), ends.tolist(), strict=True)]
    return replace(
        frames, data=b"".join([*pieces, PADDING]), start=frames.captured.cumsum() - frames.captured
    )
