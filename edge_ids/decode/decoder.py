"""Decodes a batch of frames with numpy, one header deep at a time."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode import layer as kinds
from edge_ids.decode.frames import Frames, gather
from edge_ids.decode.internet import INTERNET_STEPS
from edge_ids.decode.layer import DONE, LINK, PORT, VERDICT, Kind, Layer, Next, Step
from edge_ids.decode.links import LINK_STEPS
from edge_ids.decode.packets import ARP, LATER_FRAGMENT, MALFORMED, NOT_IP, PACKET, UNREADABLE, Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.decode.tunnels import TUNNEL_STEPS

MAX_ROUNDS = 24  # each takes at least one header off every frame

_START_BYTES = 64  # hold the usual headers. Fetching them at once spares the cache two more visits
_FROM_IP = (
    *("src_ip", "dst_ip", "src_port", "dst_port", "ip_version", "protocol", "ttl", "ip_id"),
    *("ip_size", "payload_size", "tcp_flags", "tcp_seq", "icmp_type", "icmp_code", "ether_type"),
)


def _leave_out(reason: int) -> Step:
    def step(layer: Layer) -> Next:
        packets, found = layer.packets, layer.found
        found["uncounted"] = reason
        found["transport_at"] = found["payload_at"] = found["network_at"] = packets["frame_end"]
        if reason == MALFORMED:
            found |= dict.fromkeys(_FROM_IP, 0)  # may have been read from the next frame
        else:
            found["network_at"] = np.where(packets["ether_type"], packets["network_at"], packets["frame_end"])
        return DONE, 0

    return step


_STEPS: dict[Kind, Step] = {
    **LINK_STEPS,
    **INTERNET_STEPS,
    **TUNNEL_STEPS,
    **{VERDICT + reason: _leave_out(reason) for reason in (NOT_IP, LATER_FRAGMENT, UNREADABLE, MALFORMED)},
}
_IN_ORDER = list(dict.fromkeys(_STEPS.values()))
_FINISHED = len(_IN_ORDER)
_TUNNELS = {_IN_ORDER.index(step) for step in TUNNEL_STEPS.values()}


def _step_numbers() -> Array:
    numbers = np.full(kinds.UNREADABLE + 1, _FINISHED, np.uint8)
    numbers[:LINK] = _IN_ORDER.index(_STEPS[kinds.NOT_IP])
    numbers[LINK:PORT] = _IN_ORDER.index(_STEPS[kinds.UNREADABLE])
    numbers[np.array(list(_STEPS))] = [_IN_ORDER.index(step) for step in _STEPS.values()]
    return numbers


_NUMBER = _step_numbers()  # by kind of header
_BROKEN = _NUMBER[kinds.MALFORMED]


def decode(frames: Frames) -> Traffic:
    packets, position = Packets(PACKET, len(frames)), frames.start.astype(np.int32)
    end = position + frames.captured.astype(np.int32)
    packets.update({"time": frames.time, "wire_size": frames.sent, "frame_at": position, "frame_end": end})
    packets.update({"link_type": frames.link_type, "interface": frames.interface})
    steps = _NUMBER[LINK:].take(frames.link_type)
    starts = gather(frames.data, f"V{_START_BYTES}", frames.start).view(np.uint8).reshape(-1, _START_BYTES)
    outer: list[tuple[Array, Packets]] = []  # rows that entered a tunnel, as they were before it
    for number in _schedule(steps):
        rows = steps == number
        position = _take_step(number, Layer(frames.data, packets, {}, position, starts), steps, rows)
        if number in _TUNNELS and len(entered := np.flatnonzero(rows & (steps != _FINISHED))):
            outer.append((entered, packets.take(entered)))
            packets.put(entered, dict.fromkeys(_FROM_IP, 0))
        if np.count_nonzero(cut_short := position > end):
            steps[cut_short & (steps != _FINISHED)] = _BROKEN
    for entered, before in reversed(outer):  # a tunnel that holds neither IP nor ARP counts itself
        failed = (packets["uncounted"][entered] > 0) & (packets["ether_type"][entered] != ARP)
        if failed.any():
            packets.put(entered[failed], before.compress(failed).columns())
    return Traffic(packets, frames.data)


def _schedule(steps: Array) -> Iterator[int]:
    """The steps that some frame waits for, in rounds from link to transport, as `steps` changes."""
    for _ in range(MAX_ROUNDS):
        number = int(steps.min(initial=_FINISHED))
        if number == _FINISHED:
            return
        while number < _FINISHED:
            yield number
            number += 1 + int((steps - np.uint8(number + 1)).min())  # earlier steps wrap around
    steps[steps != _FINISHED] = _BROKEN
    yield int(_BROKEN)


def _take_step(number: int, whole: Layer, steps: Array, chosen: Array) -> Array:
    """Advance the `chosen` frames, and return the new positions. `whole.ahead` has each frame's start.

    A step always works on whole columns, which is several times faster than on chosen rows. So the smaller
    part of the batch is set apart: the frames that take the step, or those that must be spared it.
    """
    data, packets, found, position, starts = whole
    if 2 * np.count_nonzero(chosen) <= len(chosen):
        rows = chosen.nonzero()[0]
        part = Layer(data, packets.take(rows), found, position.take(rows))
        kind, length = _IN_ORDER[number](part)
        packets.put(rows, found)
        position = position.copy()
        position[rows], steps[rows] = part.position + length, _NUMBER.take(kind)
        return position
    depths = position - packets["frame_at"]
    depth = int(depths[chosen.argmax()])
    is_level = not np.count_nonzero((depths != depth) & chosen)
    ahead = starts[:, depth:] if starts is not None and is_level else None
    kind, length = _IN_ORDER[number](Layer(data, packets, found, position, ahead))
    following = np.add(position, length, dtype=np.int32)
    others = (~chosen).nonzero()[0]
    spared, waiting = packets.take(others), steps.take(others)
    packets.update(found)
    steps[:] = _NUMBER.take(kind)
    if len(others):
        packets.put(others, {name: spared[name] for name in found})
        following[others], steps[others] = position.take(others), waiting
    return np.asarray(following)
