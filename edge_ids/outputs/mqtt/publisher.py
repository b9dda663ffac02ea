"""The thread that empties the spool into the broker, in order, and keeps the sensor's status there."""

import logging
import threading
import time
from dataclasses import dataclass

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import KEEPALIVE_SECONDS, BrokerError, Connection
from edge_ids.outputs.mqtt.own_traffic import OwnTraffic
from edge_ids.outputs.mqtt.session import Refusal, Session
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message, Topics

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 10.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Presence:
    """What marks a daemon, rather than a passing command, at the broker."""

    sensor: str
    announcements: tuple[Message, ...] = ()  # retained, and sent at each connection

    def status(self, word: str) -> Message:
        return Message(Topics(self.sensor)["status"], word.encode())


class Publisher:
    def __init__(
        self,
        broker: Broker,
        spool: Spool,
        presence: Presence | None = None,
        own_traffic: OwnTraffic | None = None,
    ) -> None:
        self.broker, self.presence = broker, presence
        self.connected = False
        self.published = 0
        self.crashes = 0
        self._spool = spool
        self._own_traffic = own_traffic
        self._failure = ""
        self._refusals: dict[str, Refusal] = {}  # by topic, until the broker accepts a message there
        self._latest: dict[str, bytes] = {}
        self._stopping = threading.Event()
        self._stop_by = float("inf")
        self._start()

    @property
    def problem(self) -> str:
        return self._failure or next((each.sentence for each in self._refusals.copy().values()), "")

    def post(self, message: Message) -> None:
        """Publish a retained reading, of which only the latest matters, without spooling it."""
        self._latest[message.topic] = message.payload

    def revive(self) -> None:
        """Start the thread again if an unforeseen exception ended it."""
        if not self._thread.is_alive() and time.monotonic() > self._started_at + LAST_RETRY_SECONDS:
            self.crashes += 1
            self._start()

    def stop(self, seconds: float) -> None:
        """Send what can be sent in this time, then go offline. The rest stays in the spool."""
        self._stop_by = time.monotonic() + seconds
        self._stopping.set()
        self._thread.join(seconds + 1)

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._keep_connecting()
        finally:
            if not self._stopping.is_set():
                self._failure = "The publisher stopped on an internal error; report the traceback in the log."

    def _keep_connecting(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while True:
            began = time.monotonic()
            try:
                self._connect_and_serve()
            except EdgeIdsError as error:
                self._failure = str(error)
            if time.monotonic() - began > KEEPALIVE_SECONDS:
                delay = FIRST_RETRY_SECONDS
            if self._stopping.wait(delay):
                return
            delay = min(2 * delay, LAST_RETRY_SECONDS)

    def _connect_and_serve(self) -> None:
        presence = self.presence
        # A steady id makes the broker end a half-dead earlier connection, and send its will, first.
        client_id = f"edge-ids-{presence.sensor}" if presence else None
        will = presence.status("offline") if presence else None
        connection = Connection(self.broker, client_id, will, self._own_traffic)
        retained = [presence.status("online"), *presence.announcements] if presence else []
        session = Session(connection, self._spool, self._refusals, retained)
        self.connected, self._failure = True, ""
        _log.info("Connected to the broker at %s.", self.broker.url)
        try:
            self._serve(connection, session)
            if will:
                connection.deliver(will, retain=True)  # a clean goodbye discards the will
            connection.close()
        except BrokerError:
            if not session.just_refused:  # then the refusal is the news, not the hang-up that follows it
                raise
        finally:
            self.connected = False
            connection.abandon()
            session.commit()

    def _serve(self, connection: Connection, session: Session) -> None:
        earlier = self.published
        while time.monotonic() < self._stop_by:
            last_round = self._stopping.is_set()
            session.fill()
            while self._latest:
                connection.publish(Message(*self._latest.popitem()), qos=0, retain=True)
            if last_round and session.idle:
                return
            try:
                connection.pump(0.1)
            finally:
                session.settle()
                self.published = earlier + session.accepted
