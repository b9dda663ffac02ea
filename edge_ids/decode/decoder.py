"""Decodes a batch of frames with numpy, one header deep at a time."""

import numpy as np

from edge_ids.decode.frames import Frames
from edge_ids.decode.internet import INTERNET_STEPS, TRANSPORT
from edge_ids.decode.layer import LINK, Layer, Progress
from edge_ids.decode.links import LINK_STEPS
from edge_ids.decode.packets import IPV4, IPV6, MALFORMED, NOT_IP, UNREADABLE
from edge_ids.decode.traffic import Traffic

MAX_HEADERS = 24

_STEPS = {**LINK_STEPS, **INTERNET_STEPS}
_DISTINCT_STEPS = list(dict.fromkeys(_STEPS.values()))
_STEP_NUMBER = np.zeros(TRANSPORT + 1, np.uint8)  # by kind of header; from 1, and 0 for none
_STEP_NUMBER[list(_STEPS)] = [_DISTINCT_STEPS.index(step) + 1 for step in _STEPS.values()]


def decode(frames: Frames) -> Traffic:
    progress = Progress(frames)
    packets = progress.packets
    packets["time"], packets["link_type"], packets["wire_size"] = frames.time, frames.link_type, frames.sent
    packets["frame_at"] = frames.start
    for name in ("frame_end", "network_at", "transport_at", "payload_at"):
        packets[name] = progress.frame_end
    position, steps = frames.start.copy(), _STEP_NUMBER[LINK + frames.link_type]
    packets["uncounted"] = np.where(steps, NOT_IP, UNREADABLE)
    for _ in range(MAX_HEADERS):
        if not steps.any():
            break
        for number in np.flatnonzero(np.bincount(steps)[1:]):
            rows = np.flatnonzero(steps == number + 1)
            kind, length = _DISTINCT_STEPS[number](Layer(progress, rows, position[rows]))
            position[rows] += length
            is_other = (_STEP_NUMBER[kind] == 0) & (kind > 1500) & (kind < LINK) & (rows >= 0)
            packets["ether_type"][rows[is_other]] = np.broadcast_to(kind, len(rows))[is_other]
            packets["network_at"][rows[is_other]] = position[rows[is_other]]
            steps[rows] = _STEP_NUMBER[kind] * (position[rows] <= progress.frame_end[rows])
    for rows, outer in reversed(progress.tunnels):
        failed = ~progress.decoded[rows]
        progress.packets[rows[failed]] = outer[failed]
        progress.decoded[rows] = True
    is_ip = (packets["ether_type"] == IPV4) | (packets["ether_type"] == IPV6)
    packets["uncounted"][is_ip & (packets["uncounted"] == NOT_IP)] = MALFORMED
    packets["uncounted"][progress.decoded] = 0
    return Traffic(packets, frames.data)
