"""Follows the alerts on a broker. Anyone may have published what it reads, so none of it is trusted."""

import time
from collections.abc import Callable, Generator

import click
import msgspec

from edge_ids.outputs import table
from edge_ids.outputs.eve import Record
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import Connection
from edge_ids.outputs.mqtt.reasons import BrokerError
from edge_ids.outputs.mqtt.topics import Topics
from edge_ids.outputs.summary import summarize

Alerts = Generator[tuple[str, Record], None, None]  # each with its sensor

_RETRY_SECONDS = 2
_REMEMBERED = 10_000
_LARGEST_ALERT_BYTES = 1 << 16
_NOT_AN_ALERT = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Watcher:
    """Notes on sensors and on the connection go to standard error.

    With a `session`, the broker keeps alerts under that name, each until `keep` has been given it.
    """

    def __init__(
        self,
        broker: Broker,
        sensor: str,
        session: str | None = None,
        keep: Callable[[str, Record], None] | None = None,
    ) -> None:
        self._broker, self._topics, self._session, self._keep = broker, Topics(sensor), session, keep
        self._states: dict[str, str] = {}  # by sensor
        self._senders: dict[str, str] = {}  # by alert id

    def alerts(self) -> Alerts:
        """Each alert once. Without a session, a broker that is away at the start is an error."""
        patient, complaint = bool(self._session), ""
        while True:
            try:
                with Connection(self._broker, self._session, lasting=bool(self._session)) as connection:
                    connection.subscribe(self._topics["alerts/+"])
                    if not self._session:
                        connection.subscribe(self._topics["status"])
                    patient, complaint = True, ""
                    note(f"Watching {self._topics['alerts/+']} at {self._broker.url}.")
                    yield from self._follow(connection)
            except BrokerError as error:
                if not patient:
                    raise
                if str(error) != complaint:
                    note(complaint := str(error))
                time.sleep(_RETRY_SECONDS)

    def _follow(self, connection: Connection) -> Alerts:
        while True:
            received, connection.received = connection.received, []
            for message in received:
                alert = self._read(message.topic, bytes(message.payload))
                if alert and self._keep:
                    self._keep(*alert)
                connection.acknowledge(message)
                if alert:
                    yield alert
            connection.pump(1)

    def _read(self, topic: str, payload: bytes) -> tuple[str, Record] | None:
        _, sender, kind, *_ = [*topic.split("/"), "", ""]
        if kind == "status":
            if _is_news(self._states, sender, state := payload[:20].decode(errors="replace")):
                note(f"{sender} is {state}.")
            return None
        try:
            record = msgspec.json.decode(payload[:_LARGEST_ALERT_BYTES], type=Record)
            table.row(record)
            alert_id = summarize(record).alert_id
        except _NOT_AN_ALERT:
            note(f"Skipped a message on {topic} that is no alert.")
            return None
        return (sender, record) if _is_news(self._senders, alert_id, sender) else None


def _is_news(memory: dict[str, str], key: str, value: str) -> bool:
    earlier, memory[key] = memory.get(key), value
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]
    return earlier != value


def note(text: str) -> None:
    click.echo(table.printable(text), err=True)
