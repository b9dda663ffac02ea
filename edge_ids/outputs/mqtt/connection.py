"""One MQTT connection, driven by its caller. It has no thread, no offline queue and no endless wait."""

import secrets
import select
import socket
import ssl
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import paho.mqtt.client as paho
from paho.mqtt import MQTTException
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_ids.outputs.mqtt import reasons
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.reasons import BrokerError, HangUp
from edge_ids.outputs.mqtt.topics import Message
from edge_ids.outputs.own_traffic import OwnTraffic

KEEPALIVE_SECONDS = 30
ANSWER_SECONDS = 5.0
LARGEST_PACKET = 1 << 28  # MQTT's own limit
_IN_FLIGHT = 20  # paho's limit, and Mosquitto's default
_LASTING_SECONDS = 30 * 86_400
_NO_MORE = "check that this port speaks MQTT, whether it needs mqtts://, and the client certificate"


@dataclass
class Terms:
    """What this broker allows. With MQTT 3.1.1 it cannot say."""

    version_5: bool = True
    retain: bool = True
    qos: int = 1
    packet_bytes: int = LARGEST_PACKET
    in_flight: int = _IN_FLIGHT


class Connection:
    """MQTT 5, because only it tells of limits and refusals; 3.1.1 with a broker that turns 5 down.

    With `lasting`, the broker keeps this client's subscriptions, and each message until `acknowledge`.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str | None = None,
        will: Message | None = None,
        own_traffic: OwnTraffic | None = None,
        lasting: bool = False,
    ) -> None:
        self.terms = Terms()
        self.answers: dict[int, ReasonCode] = {}  # to publishes and subscriptions, by message id
        self.received: list[paho.MQTTMessage] = []
        self._broker, self._will, self._lasting = broker, will, lasting
        self._own_traffic = own_traffic or OwnTraffic()
        self._client_id = client_id or f"edge-ids-{secrets.token_hex(6)}"
        while True:
            try:
                self._log_in()
                return
            except BrokerError as error:
                self.abandon()
                if not (isinstance(error, HangUp) and self._concede(error.code)):
                    raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(self, message: Message, qos: int = 1, retain: bool = False) -> int:
        with self._explained():
            return self._client.publish(*message, min(qos, self.terms.qos), retain and self.terms.retain).mid

    def subscribe(self, topic: str) -> None:
        with self._explained():
            _, number = self._client.subscribe(topic, qos=1)
        if (answer := self.answer_to(number or 0)).is_failure:
            raise BrokerError(
                self.say(f"refused the subscription to {topic} ({answer}); allow it in its ACL")
            )

    def acknowledge(self, message: paho.MQTTMessage) -> None:
        with self._explained():
            self._client.ack(message.mid, message.qos)

    def answer_to(self, number: int) -> ReasonCode:
        return self._wait_for(lambda: self.answers.pop(number, None))

    def say(self, what_happened: str) -> str:
        return f"The broker at {self._broker.url} {what_happened}."

    def pump(self, seconds: float, *wakers: int) -> None:
        """Wait at most this long for the network or one of the descriptors, and handle what has come."""
        client = self._client
        # paho's own loop() would open a TCP pair on loopback to wake itself.
        with self._explained():
            if stream := client.socket():
                buffered = isinstance(stream, ssl.SSLSocket) and stream.pending() > 0
                readers: list[Any] = [stream, *wakers]
                writers = [stream] if client.want_write() else []
                readable, writable, _ = select.select(readers, writers, [], 0 if buffered else seconds)
                if stream in readable or buffered:
                    client.loop_read()
                if writable:
                    client.loop_write()
                client.loop_misc()
        if client.socket() is None and self._verdict is None:
            raise HangUp(self.say(f"closed the connection before the login; {_NO_MORE}"))
        if client.socket() is None and not (self._verdict and self._verdict.is_failure):
            hint = "" if self._farewell else ", and whether two sensors share a name"
            raise HangUp(
                self.say(reasons.explain("ended the connection", self._farewell) + hint), self._farewell
            )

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

    def _concede(self, code: int | None) -> bool:
        """Ask for less after a refused login. False if that cannot help."""
        terms = self.terms
        if code == reasons.RETAIN_NOT_SUPPORTED and terms.retain:
            terms.retain = False
        elif code == reasons.QOS_NOT_SUPPORTED and terms.qos:
            terms.qos = 0
        elif terms.version_5 and code not in reasons.NOT_ABOUT_THE_VERSION:
            terms.version_5 = False
        else:
            return False
        return True

    def _log_in(self) -> None:
        broker, url, terms = self._broker, self._broker.url, self.terms
        self._verdict: ReasonCode | None = None
        self._farewell: ReasonCode | None = None
        self._client = client = self._new_client()
        if self._will:
            client.will_set(*self._will, qos=terms.qos, retain=terms.retain)
        if broker.username:
            client.username_pw_set(broker.username, broker.password())  # type: ignore[arg-type]  # takes bytes
        if context := broker.tls_context():
            client.tls_set_context(context)
        session: dict[str, Any] = {}
        if self._lasting and terms.version_5:
            session = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}  # type: ignore[no-untyped-call]
            session["properties"].SessionExpiryInterval = _LASTING_SECONDS
        with self._explained():
            local_port = self._own_traffic.reserve(url.host, url.port)
            client.connect(url.host, url.port, KEEPALIVE_SECONDS, bind_port=local_port, **session)
        if (verdict := self._wait_for(lambda: self._verdict)).is_failure:
            raise HangUp(self.say(reasons.explain_login(verdict)), verdict)

    def _new_client(self) -> paho.Client:
        client = paho.Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if self.terms.version_5 else not self._lasting,
            protocol=paho.MQTTv5 if self.terms.version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=self._lasting,
        )
        client.connect_timeout = ANSWER_SECONDS
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = lambda _, __, number, answer, ___: self.answers.update({number: answer})
        client.on_subscribe = lambda _, __, number, answers, ___: self.answers.update({number: answers[0]})
        client.on_message = lambda _, __, message: self.received.append(message)
        return client

    def _on_socket_open(self, client: Any, data: Any, stream: Any) -> None:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._own_traffic.confirm(stream)

    def _on_connect(self, client: Any, data: Any, flags: Any, verdict: ReasonCode, stated: Any) -> None:
        self._verdict, terms = verdict, self.terms
        if not verdict.is_failure:
            terms.retain &= bool(getattr(stated, "RetainAvailable", True))
            terms.qos = min(terms.qos, getattr(stated, "MaximumQoS", 1))
            terms.packet_bytes = getattr(stated, "MaximumPacketSize", LARGEST_PACKET)
            terms.in_flight = min(getattr(stated, "ReceiveMaximum", _IN_FLIGHT), _IN_FLIGHT)

    def _on_disconnect(self, client: Any, data: Any, flags: Any, reason: ReasonCode, stated: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._farewell = reason

    def _wait_for(self, answered: Callable[[], ReasonCode | None]) -> ReasonCode:
        deadline = time.monotonic() + ANSWER_SECONDS
        while (answer := answered()) is None:
            if time.monotonic() > deadline:
                raise HangUp(self.say(f"gave no answer in {ANSWER_SECONDS:.0f} s; {_NO_MORE}"))
            self.pump(0.1)
        return answer

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            cause = f"has a certificate that is not trusted ({error.verify_message.rstrip('.')})"
            remedy = "check mqtt_ca_file, the host name in the URL and this machine's clock"
            raise BrokerError(self.say(f"{cause}; {remedy}")) from error
        except ssl.SSLError as error:
            raise BrokerError(self.say(f"failed the TLS handshake ({error.reason}); {_NO_MORE}")) from error
        except OSError as error:
            cause = f"cannot be reached ({error.strerror or error})"
            raise BrokerError(self.say(f"{cause}; check its address and that it runs")) from error
        except (MQTTException, struct.error, LookupError, ValueError) as error:  # paho on malformed packets
            raise HangUp(self.say(f"sent something that is not MQTT; {_NO_MORE}")) from error
