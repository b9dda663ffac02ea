"""Shortens a message for a broker that takes only small packets, by leaving out what matters least."""

from collections.abc import Iterator

import msgspec

from edge_ids.outputs.eve import Record, encode
from edge_ids.outputs.mqtt.topics import Message

_PACKET_OVERHEAD = 10  # at most: type, length, topic length, message id and an empty list of properties
_SPARE_KEYS = (
    "pcap_filename",
    *(f"alert.metadata.{key}" for key in ("mitre_technique_name", "mitre_tactic_name", "model", "score")),
    *("community_id", "flow_id", "flow", "in_iface", "alert.gid", "alert.rev", "alert.category"),
    *(f"alert.metadata.{key}" for key in ("mitre_tactic_id", "mitre_technique_id", "flows", "app")),
    *(f"alert.metadata.{key}" for key in ("dest_network", "open_ports", "dest_name", "src_name", "domain")),
    *("ether", "model", "interfaces", "broker"),
)
_VITAL_COUNTERS = ("alerts", "open_incidents", "open_attacks", "packets_read", "kernel_drops")
_BRIEF_LETTERS = 100


def packet_size(message: Message) -> int:
    return _PACKET_OVERHEAD + len(message.topic.encode()) + len(message.payload)


def fit(message: Message, limit: int) -> Message:
    """The longest form whose packet is within the limit, or else the shortest form."""
    if packet_size(message) > limit:
        try:
            record = msgspec.json.decode(message.payload, type=dict)
        except msgspec.DecodeError:
            return message
        for _ in _shorten(record):
            if packet_size(message := Message(message.topic, encode(record))) <= limit:
                break
    return message


def _shorten(record: Record) -> Iterator[None]:
    """Takes something out of the record before each yield."""
    if counters := record.get("counters"):
        record["counters"] = {name: n for name, n in counters.items() if n or name in _VITAL_COUNTERS}
        yield
    for path in _SPARE_KEYS:
        *sections, key = path.split(".")
        part = record
        for section in sections:
            part = part.get(section, {})
        if part.pop(key, None) is not None:
            yield
    if counters:
        record["counters"] = {name: n for name, n in counters.items() if name in _VITAL_COUNTERS}
        yield
    for key in ("problems", "alerts"):
        while len(record.get(key, ())) > 1:
            del record[key][-1]
            yield
    for texts in (record.get("problems"), record.get("alert", {}).get("metadata", {}).get("reason")):
        if texts and len(texts[0]) > _BRIEF_LETTERS:
            texts[0] = texts[0][:_BRIEF_LETTERS] + "..."
            yield
