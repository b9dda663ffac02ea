"""For `check`: logs in and publishes as the daemon does, with the daemon's own publisher.

Nothing is retained, and nothing goes to `status`, where either word could be untrue of a running daemon.
"""

from contextlib import closing
from typing import NamedTuple

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Record
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.mqtt.connection import LARGEST_PACKET, Terms
from edge_ids.outputs.mqtt.fitting import fit, packet_size
from edge_ids.outputs.mqtt.publisher import Presence, Publisher
from edge_ids.outputs.mqtt.sink import MqttPlan, readings
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message, Posting, Topics

_PATIENCE_SECONDS = 30.0
_LARGEST_ALERT_BYTES = 1600  # about, with IPv6 addresses, names and a long reason


class Rehearsed(NamedTuple):
    protocol: str
    limits: list[str]  # what the operator gives up with this broker


def rehearse(plan: MqttPlan, report: Report, test_records: list[Record], send_them: bool) -> Rehearsed:
    topics = Topics(plan.sensor)
    state = [*readings(topics, report), *([Posting(plan.discovery)] if plan.discovery else [])]
    will = Message(topics["check"], b"")  # retained as the daemon's is, but an empty one is not kept
    presence = Presence(None, will, tuple(posting._replace(retain=False) for posting in state))
    test_messages = topics.messages(test_records)
    with closing(Spool(None, plan.spool_limit)) as spool:
        spool.add(test_messages if send_them else [])
        publisher = Publisher(plan.broker, spool, presence)
        in_time = publisher.stop(_PATIENCE_SECONDS)
    if publisher.problem or not in_time or not (terms := publisher.terms):
        raise EdgeIdsError(publisher.problem or f"The broker at {plan.broker.url} is too slow; see its log.")
    if (needed := packet_size(fit(test_messages[0], 0))) > terms.packet_bytes:
        raise EdgeIdsError(
            f"The broker at {plan.broker.url} takes packets of {terms.packet_bytes} bytes, "
            f"but an alert needs {needed} or more; raise the broker's largest packet."
        )
    protocol = "MQTT 5" if terms.version_5 else "MQTT 3.1.1"
    return Rehearsed(protocol, _limits(terms, shortened=bool(publisher.totals["shortened_messages"])))


def _limits(terms: Terms, shortened: bool) -> list[str]:
    limits = []
    if not terms.retain:
        limits.append("it retains nothing, so the sensor repeats its state every 30 s")
    if not terms.qos:
        limits.append("it allows only QoS 0, so a broken connection can lose an alert")
    if shortened or terms.packet_bytes < _LARGEST_ALERT_BYTES:
        size = "small packets" if terms.packet_bytes == LARGEST_PACKET else f"{terms.packet_bytes} bytes"
        limits.append(f"it takes only {size}, so longer messages lose their minor keys")
    return limits
