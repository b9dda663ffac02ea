"""Sends the sensor's state and the spool over one connection, and removes what the broker accepts."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from paho.mqtt.reasoncodes import ReasonCode

from edge_ids.outputs.mqtt import reasons
from edge_ids.outputs.mqtt.connection import KEEPALIVE_SECONDS, Connection
from edge_ids.outputs.mqtt.fitting import fit, packet_size
from edge_ids.outputs.mqtt.reasons import HangUp
from edge_ids.outputs.mqtt.refusals import Key, Refusals
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message, Posting

REPEAT_SECONDS = 30.0  # of the state, on a broker that retains nothing for latecomers
CONFIRM_SECONDS = 600.0
_REMOVED_AT_ONCE = 100  # spares the disk; a crash repeats at most these and the ones in flight


class _Sent(NamedTuple):
    key: Key
    topic: str
    shortened: bool


class Session:
    """The first message of each topic travels alone, so that a hang-up can be put down to it."""

    def __init__(
        self,
        connection: Connection,
        spool: Spool,
        postings: dict[str, Posting],
        refusals: Refusals,
        totals: Counter[str],
    ) -> None:
        self.too_large: dict[str, str] = {}  # a sentence by topic
        self.just_refused = False
        self._connection, self._spool, self._postings = connection, spool, postings
        self._refusals, self._totals = refusals, totals
        self._in_flight: dict[int, _Sent] = {}  # by message id
        self._alone = False  # what is in flight
        self._posted: dict[str, Posting] = {}
        self._last_sent = 0
        self._to_remove: list[int] = []
        self._confirmed_at: dict[str, float] = {}
        self._resting: set[Key] = set()
        self._heard_at = self._repeated_at = time.monotonic()

    @property
    def idle(self) -> bool:
        return not self._in_flight

    @property
    def uncommitted(self) -> bool:
        return bool(self._to_remove)

    def fill(self) -> None:
        if self.idle:
            self._look_around()
        elif time.monotonic() - self._heard_at > KEEPALIVE_SECONDS:
            raise HangUp(self._connection.say("acknowledges no message; see its log"))
        elif self._alone:
            return
        for key, message in self._waiting():
            alone = message.topic not in self._confirmed_at or self._refusals.goes_alone(key)
            if len(self._in_flight) >= (1 if alone else self._connection.terms.in_flight):
                return
            self._send(key, message)
            self._alone = alone and not self.idle
            if self._alone:
                return
        if self.idle:
            self._refusals.keep_only(self._resting)

    def settle(self) -> None:
        """Act on the broker's answers."""
        answers, self._connection.answers = self._connection.answers, {}
        for message_id in answers.keys() & self._in_flight.keys():  # paho also reports QoS 0 messages
            key, topic, shortened = self._in_flight.pop(message_id)
            self._heard_at, self.just_refused = time.monotonic(), answers[message_id].is_failure
            if self.just_refused:
                self._refused(key, topic, answers[message_id])
                continue
            self._refusals.accept(key, topic, shortened)
            self._confirmed_at[topic] = self._heard_at
            if isinstance(key, int):
                self._to_remove.append(key)
                self._totals["published"] += 1
        if not answers or len(self._to_remove) >= _REMOVED_AT_ONCE:
            self.commit()

    def blame(self, hang_up: HangUp) -> bool:
        """Put a hang-up down to what was in flight. False if no message can be its cause."""
        if self.just_refused:  # Mosquitto 2.0.11 hangs up after each refusal
            return True
        if self.idle or hang_up.code in reasons.NOT_ABOUT_A_MESSAGE:
            return False
        for key, topic, _ in self._in_flight.values():
            if len(self._in_flight) > 1:
                self._refusals.suspect(key)
            else:
                self._refused(key, topic, hang_up.reason)
        return True

    def commit(self) -> None:
        if self._to_remove:
            self._spool.remove(self._to_remove)
            self._to_remove = []

    def _look_around(self) -> None:
        self._heard_at = now = time.monotonic()
        resting = self._refusals.resting()
        if self._resting - resting:
            self._rewind()
        self._resting = resting
        if not self._connection.terms.retain and now - self._repeated_at >= REPEAT_SECONDS:
            self._posted, self._repeated_at = {}, now

    def _rewind(self) -> None:
        self.commit()
        self._last_sent = 0

    def _waiting(self) -> Iterator[tuple[Key, Message]]:
        for topic, posting in self._postings.copy().items():
            if topic not in self._resting and self._posted.get(topic) is not posting:
                yield topic, posting.message
        topics = [key for key in self._resting if isinstance(key, str)]
        room = self._connection.terms.in_flight
        while len(self._spool) and (spooled := self._spool.after(self._last_sent, room, topics)):
            for number, message in spooled:
                if number in self._resting:
                    self._last_sent = number
                else:
                    yield number, message

    def _send(self, key: Key, whole: Message) -> None:
        topic, limit = whole.topic, self._connection.terms.packet_bytes
        posting = None
        if isinstance(key, int):
            self._last_sent = key
        else:
            posting = self._posted[topic] = self._postings[topic]
            whole = posting.message
            self.too_large.pop(topic, None)
        message = fit(whole, 0 if self._refusals.goes_shortened(key) else limit)
        if (size := packet_size(message)) > limit:
            self.too_large[topic] = self._connection.say(
                f"takes packets of {limit} bytes, but a message on {topic} needs {size}; "
                "raise the broker's largest packet"
            )
            return
        self._totals["shortened_messages"] += message != whole
        confirmed = (
            topic in self._confirmed_at and self._heard_at - self._confirmed_at[topic] < CONFIRM_SECONDS
        )
        qos = 0 if posting and posting.frequent and confirmed else 1
        message_id = self._connection.publish(message, qos, retain=bool(posting and posting.retain))
        if qos:
            self._in_flight[message_id] = _Sent(key, topic, message != whole)

    def _refused(self, key: Key, topic: str, reason: ReasonCode | None) -> None:
        what_happened = reasons.explain(f"refused a publish to {topic}", reason)
        sentence = self._connection.say(what_happened + ("" if reason else ", its ACL and its size limit"))
        if reason and reason.value in reasons.ABOUT_THE_TOPIC:
            self._refusals.refuse(topic, sentence)
        else:
            self._refusals.fail(key, topic, sentence)
        self._confirmed_at.pop(topic, None)
        self._posted.pop(topic, None)
        self._resting.add(key)  # until all is answered; `_look_around` then goes back to it
        self._alone = True
