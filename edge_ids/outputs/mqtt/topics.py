"""The MQTT topics of one sensor, and which of them a record goes to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from edge_ids.outputs.eve import Record, encode

_LEAVES = {"incident": "incidents", "device": "devices"}


class Message(NamedTuple):
    topic: str
    payload: bytes


class Posting(NamedTuple):
    """Part of the sensor's state: only the latest on its topic matters, so it is not spooled."""

    message: Message
    retain: bool = True
    # QoS 0 tells of no refusal, and QoS 1 would fill the broker's queue for an absent reader.
    # So what is frequent goes with QoS 1 only now and then.
    frequent: bool = False


@dataclass(frozen=True)
class Topics:
    sensor: str  # or "+" to subscribe to all

    def __getitem__(self, leaf: str) -> str:
        return f"edge-ids/{self.sensor}/{leaf}"

    def alerts(self, attack_class: str) -> str:
        # A model names its own classes, and a topic level may hold no '/', '+' or '#'.
        return self["alerts/" + (re.sub(r"[^A-Za-z0-9_-]", "_", attack_class)[:64] or "_")]

    def messages(self, records: Iterable[Record]) -> list[Message]:
        made = []
        for record in records:
            if record["event_type"] == "alert":
                made.append(Message(self.alerts(record["alert"]["metadata"]["class"][0]), encode(record)))
            elif leaf := _LEAVES.get(record["event_type"]):
                made.append(Message(self[leaf], encode(record)))
        return made
