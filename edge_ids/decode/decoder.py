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
_RECORD = np.dtype(f"V{PACKET.itemsize}")  # numpy copies plain bytes at once, but records field by field
_FROM_IP = (
    *("src_ip", "dst_ip", "src_port", "dst_port", "ip_version", "protocol", "ttl", "ip_id"),
    *("ip_size", "payload_size", "tcp_flags", "tcp_seq", "icmp_type", "icmp_code", "ether_type"),
)


def _leave_out(reason: int) -> Step:
    def step(layer: Layer) -> Next:
        packets = layer.packets
        packets["uncounted"] = reason
        for name in _FROM_IP if reason == MALFORMED else ():  # may have been read from the next frame
            packets[name] = 0
        packets["transport_at"] = packets["payload_at"] = packets["frame_end"]
        has_network = packets["ether_type"] > 0
        packets["network_at"] = np.where(has_network, packets["network_at"], packets["frame_end"])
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
    packets, end = np.zeros(len(frames), PACKET), frames.start + frames.captured
    packets["time"], packets["wire_size"] = frames.time, frames.sent
    packets["frame_at"], packets["frame_end"] = frames.start, end
    packets["link_type"], packets["interface"] = frames.link_type, frames.interface
    position, steps = frames.start.copy(), _NUMBER[LINK:].take(frames.link_type)
    starts = gather(frames.data, f"V{_START_BYTES}", position).view(np.uint8).reshape(-1, _START_BYTES)
    outer: list[tuple[Array, Packets]] = []  # rows that entered a tunnel, as they were before it
    for number in _schedule(steps):
        rows = steps == number
        _take_step(number, Layer(frames.data, packets, position), steps, rows, starts, frames.start)
        if number in _TUNNELS:
            entered = np.flatnonzero(rows & (steps != _FINISHED))
            outer.append((entered, packets.take(entered)))
            for name in _FROM_IP:
                packets[name][entered] = 0
        cut_short = position > end
        if cut_short.any():
            steps[cut_short & (steps != _FINISHED)] = _BROKEN
    for entered, before in reversed(outer):  # a tunnel that holds neither IP nor ARP counts itself
        failed = (packets["uncounted"][entered] > 0) & (packets["ether_type"][entered] != ARP)
        packets.view(_RECORD)[entered[failed]] = before.view(_RECORD)[failed]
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


def _take_step(number: int, whole: Layer, steps: Array, chosen: Array, starts: Array, start_at: Array) -> None:
    """Advance the `chosen` frames. `starts` holds the first bytes of all, which lie at `start_at`.

    A step always fills in a whole array, which is several times faster than chosen rows. So the smaller
    part of the batch is copied out: the frames that take the step, or those that must be spared it.
    """
    data, packets, position, _ = whole
    records, count = packets.view(_RECORD), np.count_nonzero(chosen)
    if 2 * count <= len(chosen):
        rows = chosen.nonzero()[0]
        part = Layer(data, packets.take(rows), position.take(rows))
        kind, length = _IN_ORDER[number](part)
        records[rows], steps[rows] = part.packets.view(_RECORD), _NUMBER.take(kind)
        position[rows] = part.position + length
        return
    depths = position - start_at
    depth = int(depths[chosen.argmax()])
    is_level = not np.count_nonzero((depths != depth) & chosen)
    others = (~chosen).nonzero()[0]
    spared = records.take(others), position.take(others), steps.take(others)
    kind, length = _IN_ORDER[number](Layer(data, packets, position, starts[:, depth:] if is_level else None))
    position += length
    steps[:] = _NUMBER.take(kind)
    if len(others):
        records[others], position[others], steps[others] = spared
