"""MQTT PUBLISH messages, counted by arrays alone."""

import numpy as np

from edge_ids.batch.hashing import hash_host, hash_pair
from edge_ids.facts.budget import WINDOW_MS, WindowCounts
from edge_ids.facts.fact import Fact
from edge_ids.facts.reader import FrameColumns

STEP = 250
_PUBLISH, _RETAIN = 3, 1
_RETAINED_WEIGHT = 10  # a bridge that starts describes each of its devices in many retained messages
_TOPIC_START = np.arange(4)


class Publishes(Fact, frozen=True, gc=False):
    """A client has sent its broker about `headers.count` more messages. Fewer than 25 a second go untold."""


class PublishReader:
    skipped = 0

    def __init__(self) -> None:
        self._sent = WindowCounts(14)

    def read(self, batch: FrameColumns) -> list[Fact]:
        places, heads = batch.heads
        places = places[heads & 0xF0 == _PUBLISH << 4]
        places = places[batch.dst_port[places] < batch.src_port[places]]  # not what a broker passes on
        if not len(places):
            return []
        rows = batch.traffic.frames.take(places)
        head = batch.first_bytes(rows, 12).astype(np.int64)
        is_long = head[:, 1] > 127  # the length takes a second byte
        length = np.where(is_long, (head[:, 1] & 127) + (head[:, 2] << 7), head[:, 1])
        head[is_long, 2:-1] = head[is_long, 3:]
        topic_length, topic = head[:, 3], head[:, 4:8]
        is_text = ((topic > 32) & (topic < 127)) | (topic_length[:, None] <= _TOPIC_START)
        is_publish = (
            (head[:, 2] == 0) & (topic_length > 0) & (topic_length + 2 <= length) & is_text.all(axis=1)
        )
        if not is_publish.any():
            return []
        # A segment holds as many messages as its first would fit into it. They are counted in tenths.
        messages = np.maximum(rows["payload_size"] // (length + 2), 1)
        amounts = (messages * np.where(head[:, 0] & _RETAIN, 1, _RETAINED_WEIGHT))[is_publish]
        places, rows = places[is_publish], rows.compress(is_publish)
        pairs = hash_pair(hash_host(rows, "src_ip"), hash_host(rows, "dst_ip"))
        before, _ = self._sent.add(pairs, rows["time"] // WINDOW_MS, amounts)
        step = STEP * _RETAINED_WEIGHT
        steps = (before + amounts) // step - before // step
        return list(map(Publishes, batch.headers(places[steps > 0], STEP * steps[steps > 0])))
