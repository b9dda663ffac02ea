"""A subscriber for people. Anyone may have published what it reads, so none of it is trusted."""

import json
import time
from collections.abc import Iterator

import click

from edge_ids.outputs import table
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import BrokerError, Connection
from edge_ids.outputs.mqtt.topics import Message, Topics

_RETRY_SECONDS = 2
_REMEMBERED_ALERTS = 10_000
_NOT_AN_ALERT = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def alert_lines(broker: Broker, sensor: str, as_json: bool) -> Iterator[str]:
    """Each alert once. Notes on sensors and on the connection go to standard error."""
    seen: dict[str, None] = {}
    for topic, payload in _messages(broker, Topics(sensor)):
        _, sender, kind, *_ = topic.split("/")
        if kind == "status":
            _note(f"{sender} is {payload[:20].decode(errors='replace')}.")
            continue
        try:
            record = json.loads(payload)
            row, alert_id = table.row(record), str(record["alert"]["metadata"]["alert_id"])
        except _NOT_AN_ALERT:
            _note(f"Skipped a message on {topic} that is no alert.")
            continue
        if alert_id in seen:
            continue
        if not seen and not as_json:
            click.echo(f"{'SENSOR':<12}  {table.HEADER}")
        seen[alert_id] = None
        if len(seen) > _REMEMBERED_ALERTS:
            del seen[next(iter(seen))]
        yield (
            json.dumps(record, separators=(",", ":")) if as_json else f"{table.printable(sender):<12}  {row}"
        )


def _messages(broker: Broker, topics: Topics) -> Iterator[Message]:
    """A broker that is away at the start is an error; one that leaves later is waited for."""
    was_connected, complaint = False, ""
    while True:
        try:
            with Connection(broker) as connection:
                connection.subscribe(topics["alerts/+"])
                connection.subscribe(topics["status"])
                was_connected, complaint = True, ""
                _note(f"Watching {topics['alerts/+']} at {broker.url}.")
                while True:
                    received, connection.received = connection.received, []
                    yield from received
                    connection.pump(1)
        except BrokerError as error:
            if not was_connected:
                raise
            if str(error) != complaint:
                _note(complaint := str(error))
            time.sleep(_RETRY_SECONDS)


def _note(text: str) -> None:
    click.echo(table.printable(text), err=True)
