"""The thread that keeps a connection to the broker, and runs a session on it."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import KEEPALIVE_SECONDS, Connection, Terms
from edge_ids.outputs.mqtt.reasons import HangUp
from edge_ids.outputs.mqtt.refusals import Refusals
from edge_ids.outputs.mqtt.session import Session
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message, Posting
from edge_ids.outputs.own_traffic import OwnTraffic

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 10.0
_AFTER_REFUSAL_SECONDS = 0.1
_log = logging.getLogger(__name__)


class Presence(NamedTuple):
    """What marks a daemon at the broker. The will is also published at a clean stop, if it says anything."""

    client_id: str | None = None
    will: Message | None = None
    postings: tuple[Posting, ...] = ()


class Publisher:
    def __init__(
        self, broker: Broker, spool: Spool, presence: Presence, own_traffic: OwnTraffic | None = None
    ) -> None:
        self.connected = False
        self.terms: Terms | None = None  # of the latest connection
        self.totals: Counter[str] = Counter()
        self._broker, self._spool, self._presence, self._own_traffic = broker, spool, presence, own_traffic
        self._failure = ""
        self._refusals = Refusals()
        self._too_large: dict[str, str] = {}
        self._postings = {posting.message.topic: posting for posting in presence.postings}
        self._waker = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._stopping = threading.Event()
        self._stop_by = float("inf")
        self._start()

    @property
    def problem(self) -> str:
        sentences = [self._failure, *self._refusals.sentences(), *self._too_large.copy().values()]
        return next(filter(None, sentences), "")

    def send(self, messages: Iterable[Message]) -> None:
        self._spool.add(messages)
        os.eventfd_write(self._waker, 1)

    def post(self, posting: Posting) -> None:
        self._postings[posting.message.topic] = posting
        os.eventfd_write(self._waker, 1)

    def revive(self) -> None:
        """Start the thread again if an unforeseen exception ended it."""
        if not self._thread.is_alive() and time.monotonic() > self._started_at + LAST_RETRY_SECONDS:
            self.totals["publisher_crashes"] += 1
            self._start()

    def stop(self, seconds: float) -> bool:
        """Send what can be sent in this time, then go offline. False if the time ran out."""
        self._stop_by = time.monotonic() + seconds
        self._stopping.set()
        os.eventfd_write(self._waker, 1)
        self._thread.join(seconds + 1)
        if not self._thread.is_alive():
            os.close(self._waker)
        return time.monotonic() < self._stop_by

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._keep_connecting()
        except Exception:
            _log.exception("The publisher failed.")
            self._failure = "The publisher stopped on an internal error; report the traceback in the log."

    def _keep_connecting(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while time.monotonic() < self._stop_by:
            began = time.monotonic()
            try:
                if self._connect_and_serve():
                    return
                time.sleep(_AFTER_REFUSAL_SECONDS)
            except EdgeIdsError as error:
                self._failure = str(error)
                if time.monotonic() - began > KEEPALIVE_SECONDS:
                    delay = FIRST_RETRY_SECONDS
                if self._stopping.wait(delay):
                    return
                delay = min(2 * delay, LAST_RETRY_SECONDS)

    def _connect_and_serve(self) -> bool:
        """True when stopped, and False when the broker has refused a message by hanging up."""
        client_id, will, _ = self._presence
        connection = Connection(self._broker, client_id, will, self._own_traffic)
        session = Session(connection, self._spool, self._postings, self._refusals, self.totals)
        if self._failure or self.terms is None:
            _log.info("Connected to the broker at %s.", self._broker.url)
        self.connected, self._failure = True, ""
        self.terms, self._too_large = connection.terms, session.too_large
        try:
            self._serve(connection, session)
            if will and will.payload:  # a clean goodbye discards the will
                with suppress(HangUp):
                    connection.answer_to(connection.publish(will, retain=True))
            connection.close()
        except HangUp as hang_up:
            if not session.blame(hang_up):
                raise
            return False
        finally:
            self.connected = False
            connection.abandon()
            session.commit()
        return True

    def _serve(self, connection: Connection, session: Session) -> None:
        while time.monotonic() < self._stop_by:
            with suppress(BlockingIOError):
                os.eventfd_read(self._waker)
            last_round = self._stopping.is_set()
            session.fill()
            if last_round and session.idle:
                return
            try:
                connection.pump(0 if connection.answers else 0.1 if session.uncommitted else 1, self._waker)
            finally:
                session.settle()
