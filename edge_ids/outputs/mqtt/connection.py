"""One MQTT connection, driven by its caller. It has no thread, no offline queue and no endless wait."""

import secrets
import select
import socket
import ssl
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import paho.mqtt.client as paho
from paho.mqtt import MQTTException
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.own_traffic import OwnTraffic
from edge_ids.outputs.mqtt.topics import Message

KEEPALIVE_SECONDS = 30
ANSWER_SECONDS = 5.0
_UNSUPPORTED_VERSION = 132
_NO_MORE = "check that this port speaks MQTT, whether it needs mqtts://, and the client certificate"


class BrokerError(EdgeIdsError):
    """The broker cannot be reached, or said no."""


class _Client(paho.Client):
    dial: Callable[[], socket.socket]

    def _create_socket_connection(self) -> socket.socket:
        return self.dial()


class Connection:
    """MQTT 5, because only it tells of a refused publish; 3.1.1 with a broker that turns 5 down."""

    def __init__(
        self,
        broker: Broker,
        client_id: str | None = None,
        will: Message | None = None,
        own_traffic: OwnTraffic | None = None,
    ) -> None:
        self.answers: dict[int, ReasonCode] = {}  # to publishes and subscriptions, by message id
        self.received: list[Message] = []
        self._broker = broker
        self._own_traffic = own_traffic or OwnTraffic()
        self._will = will
        self._client_id = client_id or f"edge-ids-{secrets.token_hex(6)}"
        try:
            verdict = self._log_in(paho.MQTTv5)
            if verdict == _UNSUPPORTED_VERSION:
                self.abandon()
                verdict = self._log_in(paho.MQTTv311)
            if verdict.is_failure:
                raise self._error(
                    f"refused the login ({verdict}); check mqtt_username, the password and the certificate"
                )
        except BrokerError:
            self.abandon()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(self, message: Message, qos: int = 1, retain: bool = False) -> int:
        with self._explained():
            return self._client.publish(message.topic, message.payload, qos, retain).mid

    def deliver(self, message: Message, retain: bool = False) -> None:
        """Publish, and wait for the broker to accept."""
        if (answer := self._await(self.publish(message, retain=retain))).is_failure:
            raise BrokerError(self.refusal(message.topic, answer))

    def subscribe(self, topic: str) -> None:
        with self._explained():
            _, number = self._client.subscribe(topic, qos=1)
        if (answer := self._await(number or 0)).is_failure:
            raise self._error(f"refused the subscription to {topic} ({answer}); allow it in the broker's ACL")

    def refusal(self, topic: str, answer: ReasonCode) -> str:
        return str(self._error(f"refused a publish to {topic} ({answer}); allow it in the broker's ACL"))

    def pump(self, seconds: float) -> None:
        """Wait at most this long for the network, and handle what it brings."""
        client = self._client
        # paho's own loop() would open a TCP pair on loopback to wake itself.
        with self._explained():
            if stream := client.socket():
                buffered = isinstance(stream, ssl.SSLSocket) and stream.pending() > 0
                writers = [stream] if client.want_write() else []
                readable, writable, _ = select.select([stream], writers, [], 0 if buffered else seconds)
                if readable or buffered:
                    client.loop_read()
                if writable:
                    client.loop_write()
                client.loop_misc()
        if client.socket() is None and self._verdict is None:
            raise self._error(f"closed the connection before the login; {_NO_MORE}")
        if client.socket() is None and not (self._verdict and self._verdict.is_failure):
            raise self._error("dropped the connection; see its log, and give each sensor its own name")

    def close(self) -> None:
        """Say goodbye, so that the broker discards the will."""
        with suppress(OSError):
            self._client.disconnect()
        self.abandon()

    def abandon(self) -> None:
        """Leave without a word, so that the broker publishes the will."""
        if stream := self._client.socket():
            stream.close()
        self._own_traffic.release()

    def _log_in(self, version: MQTTProtocolVersion) -> ReasonCode:
        broker, url = self._broker, self._broker.url
        self._verdict: ReasonCode | None = None
        self._client = client = _Client(
            CallbackAPIVersion.VERSION2, self._client_id, protocol=version, reconnect_on_failure=False
        )
        client.dial = lambda: self._own_traffic.connect(url.host, url.port, ANSWER_SECONDS)
        client.connect_timeout = ANSWER_SECONDS
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.on_subscribe = lambda _, __, number, answers, ___: self.answers.update({number: answers[0]})
        client.on_message = lambda _, __, got: self.received.append(Message(got.topic, bytes(got.payload)))
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        if broker.username:
            client.username_pw_set(broker.username, broker.password())
        if context := broker.tls_context():
            client.tls_set_context(context)
        with self._explained():
            client.connect(url.host, url.port, KEEPALIVE_SECONDS)
        return self._wait_for(lambda: self._verdict)

    def _on_connect(self, client: Any, data: Any, flags: Any, verdict: ReasonCode, properties: Any) -> None:
        self._verdict = verdict

    def _on_publish(self, client: Any, data: Any, number: int, answer: ReasonCode, properties: Any) -> None:
        self.answers[number] = answer

    def _await(self, number: int) -> ReasonCode:
        return self._wait_for(lambda: self.answers.pop(number, None))

    def _wait_for(self, answered: Callable[[], ReasonCode | None]) -> ReasonCode:
        deadline = time.monotonic() + ANSWER_SECONDS
        while (answer := answered()) is None:
            if time.monotonic() > deadline:
                raise self._error(f"gave no answer in {ANSWER_SECONDS:.0f} s; {_NO_MORE}")
            self.pump(0.1)
        return answer

    def _error(self, what_happened: str) -> BrokerError:
        return BrokerError(f"The broker at {self._broker.url} {what_happened}.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise self._error(
                f"has a certificate that is not trusted ({error.verify_message.rstrip('.')}); "
                "check mqtt_ca_file, the host name in the URL and this machine's clock"
            ) from error
        except ssl.SSLError as error:
            raise self._error(f"failed the TLS handshake ({error.reason}); {_NO_MORE}") from error
        except OSError as error:
            cause = error.strerror or error
            raise self._error(f"cannot be reached ({cause}); check its address and that it runs") from error
        except (MQTTException, struct.error, LookupError, ValueError) as error:  # paho on malformed packets
            raise self._error(f"sent something that is not MQTT; {_NO_MORE}") from error
