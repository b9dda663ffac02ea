"""Sends the spool over one connection, in order, and removes what the broker accepts."""

import time
from typing import NamedTuple

from edge_ids.outputs.mqtt.connection import KEEPALIVE_SECONDS, BrokerError, Connection
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message

REFUSED_RETRY_SECONDS = 60.0
_IN_FLIGHT = 20  # Mosquitto's default limit
_REMOVED_AT_ONCE = 100  # spares the disk; a crash repeats at most these and the ones in flight


class Refusal(NamedTuple):
    sentence: str
    retry_at: float


class Session:
    """A refused topic rests in the spool and holds up no other.

    Mosquitto 2.0.11 hangs up right after a refusal. So refusals outlive the session, and the first message
    of each topic travels alone, or the answer could be lost with the connection.
    """

    def __init__(
        self, connection: Connection, spool: Spool, refusals: dict[str, Refusal], retained: list[Message]
    ) -> None:
        self.accepted = 0  # of the spooled messages
        self.just_refused = False
        self._connection, self._spool, self._refusals, self._retained = connection, spool, refusals, retained
        self._in_flight: dict[int, tuple[int | None, Message]] = {}  # by message id: spool id and message
        self._to_remove: list[int] = []
        self._last_sent = 0
        self._allowed: set[str] = set()
        self._resting: set[str] = set()
        self._heard_at = time.monotonic()

    @property
    def idle(self) -> bool:
        return not self._in_flight

    def fill(self) -> None:
        if self.idle:
            self._heard_at = now = time.monotonic()
            resting = {topic for topic, refusal in self._refusals.items() if refusal.retry_at > now}
            if self._resting - resting:
                self.commit()
                self._last_sent = 0
            self._resting = resting
        elif time.monotonic() - self._heard_at > KEEPALIVE_SECONDS:
            raise BrokerError("The broker acknowledges no message; see its log.")
        elif any(message.topic not in self._allowed for _, message in self._in_flight.values()):
            return
        for number, message in self._next(_IN_FLIGHT - len(self._in_flight)):
            untried = message.topic not in self._allowed
            if not untried or self.idle:
                self._in_flight[self._connection.publish(message, retain=number is None)] = (number, message)
                self._last_sent = number or self._last_sent
            if untried:
                return

    def _next(self, room: int) -> list[tuple[int | None, Message]]:
        for message in self._retained:
            if message.topic not in self._allowed | self._resting:
                return [(None, message)]
        return [*self._spool.after(self._last_sent, room, self._resting)] if room and len(self._spool) else []

    def settle(self) -> None:
        """Act on the broker's answers."""
        answers, self._connection.answers = self._connection.answers, {}
        for message_id in answers.keys() & self._in_flight.keys():  # paho also reports QoS 0 messages
            number, (topic, _) = self._in_flight.pop(message_id)
            self._heard_at, self.just_refused = time.monotonic(), answers[message_id].is_failure
            if self.just_refused:
                sentence = self._connection.refusal(topic, answers[message_id])
                self._refusals[topic] = Refusal(sentence, self._heard_at + REFUSED_RETRY_SECONDS)
                self._resting.add(topic)
                self._allowed.discard(topic)
            else:
                self._refusals.pop(topic, None)
                self._allowed.add(topic)
                if number is not None:
                    self._to_remove.append(number)
                    self.accepted += 1
        if not answers or len(self._to_remove) >= _REMOVED_AT_ONCE:
            self.commit()

    def commit(self) -> None:
        if self._to_remove:
            self._spool.remove(self._to_remove)
            self._to_remove = []
