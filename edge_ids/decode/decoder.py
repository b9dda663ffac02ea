"""Decodes a batch of frames with numpy, one header deep at a time."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.frames import Frames
from edge_ids.decode.internet import INTERNET_STEPS, TRANSPORT
from edge_ids.decode.layer import LINK, Layer, Progress
from edge_ids.decode.links import LINK_STEPS

MAX_HEADERS = 24

_STEPS = {**LINK_STEPS, **INTERNET_STEPS}
_DISTINCT_STEPS = list(dict.fromkeys(_STEPS.values()))
_STEP_NUMBER = np.zeros(TRANSPORT + 1, np.uint8)  # by kind of header; from 1, and 0 for none
_STEP_NUMBER[list(_STEPS)] = [_DISTINCT_STEPS.index(step) + 1 for step in _STEPS.values()]


def decode(frames: Frames) -> tuple[Array, Array]:
    """The packets that could be decoded, and for each frame whether it is among them."""
    progress = Progress(frames)
    progress.packets["time"] = frames.time
    position, steps = frames.start.copy(), _STEP_NUMBER[LINK + frames.link_type]
    for _ in range(MAX_HEADERS):
        if not steps.any():
            break
        for number in np.flatnonzero(np.bincount(steps)[1:]):
            rows = np.flatnonzero(steps == number + 1)
            kind, length = _DISTINCT_STEPS[number](Layer(progress, rows, position[rows]))
            position[rows] += length
            steps[rows] = _STEP_NUMBER[kind] * (position[rows] <= progress.frame_end[rows])
    for rows, outer in reversed(progress.tunnels):
        failed = ~progress.decoded[rows]
        progress.packets[rows[failed]] = outer[failed]
        progress.decoded[rows] = True
    return progress.packets.compress(progress.decoded), progress.decoded
