"""The MQTT topics of one sensor, and which of them an event goes to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Recorder, encode


class Message(NamedTuple):
    topic: str
    payload: bytes


@dataclass(frozen=True)
class Topics:
    sensor: str  # or "+" to subscribe to all

    def __getitem__(self, leaf: str) -> str:
        return f"edge-ids/{self.sensor}/{leaf}"

    def alerts(self, attack_class: str) -> str:
        # A model names its own classes, and a topic level may hold no '/', '+' or '#'.
        return self["alerts/" + (re.sub(r"[^A-Za-z0-9_-]", "_", attack_class)[:64] or "_")]


def messages(recorder: Recorder, events: Iterable[Event]) -> list[Message]:
    topics = Topics(recorder.sensor)
    made = []
    for event in events:
        if event.is_alert:
            made.append(Message(topics.alerts(event.attack_class), encode(recorder.alert(event))))
        if event.kind != "reminder":
            made.append(Message(topics["incidents"], encode(recorder.incident(event))))
    return made
