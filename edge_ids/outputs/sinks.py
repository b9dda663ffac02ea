"""Every output. A record reaches them in this order, so what is printed has been stored."""

from typing import Any

from edge_ids.outputs.console import Console
from edge_ids.outputs.eve_file import EveFile
from edge_ids.outputs.metrics import Metrics
from edge_ids.outputs.mqtt.sink import Mqtt
from edge_ids.outputs.sink import Run, Sink
from edge_ids.settings import Settings

SINKS: tuple[type[Sink[Any]], ...] = (
    Mqtt,
    EveFile,
    Metrics,
    Console,
)

Plans = dict[type[Sink[Any]], Any]


def plan_sinks(settings: Settings, run: Run) -> Plans:
    return {kind: kind.plan(settings, run) for kind in SINKS}
