"""Features of one flow, as formulas over its counters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import TCP, UDP
from edge_ids.features import ports
from edge_ids.flows import snapshots as flows
from edge_ids.flows import traits
from edge_ids.flows.dissection.categories import Category
from edge_ids.flows.snapshots import Counters

_LOW_TTL = 30


@dataclass(frozen=True)
class FlowFeature:
    name: str
    unit: str
    meaning: str
    formula: Callable[[Counters], Array]


def ratio(amount: Array, per: Array) -> Array:
    """0 where there is nothing to divide by."""
    return np.divide(amount, per, out=np.zeros(len(per), np.float32), where=per > 0, casting="same_kind")


def answered(c: Counters) -> Array:
    return np.asarray(c["dst_packets"] > 0)


def refused(c: Counters) -> Array:
    return np.asarray((c["dst_rst"] > 0) & (c["dst_syn"] == 0) & (c["dst_payload"] == 0))


def handshake(c: Counters) -> Array:
    return np.asarray((c["src_syn"] > 0) & (c["dst_syn"] > 0))


def closed(c: Counters) -> Array:
    return np.asarray(c["fin"] + c["rst"] > 0)


def futile(c: Counters) -> Array:
    """Nothing came of the flow. For TCP the source's own packets show it, so one direction is enough.

    After a SYN or SYN-ACK, the source sent only more of those and resets. A connection that was picked up
    midway drew at most resets, and was no upload. Any other protocol went unanswered.
    """
    src_syn, dst_packets, dst_rst = c["src_syn"], c["dst_packets"], c["dst_rst"]
    never_went_on = (c["src_packets"] <= src_syn + c["rst"] - dst_rst) & (c["dst_payload"] == 0)
    empty = (dst_packets == dst_rst) & ((c["src_payload"] == 0) | (dst_rst > 0) | traits.is_crafted(c))
    over_tcp = np.where(src_syn > 0, never_went_on, empty)
    return np.asarray(np.where(c["protocol"] == TCP, over_tcp, dst_packets == 0))


def _only_syn(c: Counters) -> Array:
    return np.asarray((c["src_syn"] == c["src_packets"]) & (c["dst_packets"] == 0))


def _seconds(c: Counters) -> Array:
    return np.asarray((c["last_seen"] - c["first_seen"]) / 1000)


def _packets(c: Counters) -> Array:
    return np.asarray(c["src_packets"] + c["dst_packets"])


def _rate(packets: Array, c: Counters) -> Array:
    return ratio(np.maximum(packets - 1, 0), _seconds(c))


def _to(listed: ports.PortSet) -> Callable[[Counters], Array]:
    return lambda c: listed.holds(c["dst_port"])


def _from_service_port(c: Counters) -> Array:
    return np.asarray(ports.SERVICES.holds(c["src_port"]) & ~ports.SERVICES.holds(c["dst_port"]))


def bare_syn(c: Counters) -> Array:
    least_header = np.where(c["ip_version"] == 6, 60, 40)
    no_options = c["src_bytes"] - c["src_payload"] <= least_header * c["src_packets"]
    return np.asarray(flows.opened_by_syn(c) & no_options)


def same_size(c: Counters) -> Array:
    return np.asarray(c["src_payload"] == c["src_packets"] * c["src_max_payload"])


def _of_category(category: Category) -> FlowFeature:
    name = category.name.lower()
    meaning = f"The application is of the category {name}"
    return FlowFeature(f"app_{name}", "flag", meaning, lambda c: c["category"] == category)


def _one_way(side: str, who: str) -> list[FlowFeature]:
    packets, size, payload = f"{side}_packets", f"{side}_bytes", f"{side}_payload"
    messages, largest = f"{side}_messages", f"{side}_max_payload"
    return [
        FlowFeature(packets, "packets", f"Packets from the {who}", lambda c: c[packets]),
        FlowFeature(size, "bytes", f"IP bytes from the {who}", lambda c: c[size]),
        FlowFeature(f"{payload}_bytes", "bytes", f"Payload from the {who}", lambda c: c[payload]),
        FlowFeature(messages, "packets", f"Packets with payload from the {who}", lambda c: c[messages]),
        FlowFeature(
            f"{side}_mean_size", "bytes", f"Mean IP size from the {who}", lambda c: ratio(c[size], c[packets])
        ),
        FlowFeature(
            f"{side}_mean_payload",
            "bytes",
            f"Mean payload from the {who}",
            lambda c: ratio(c[payload], c[packets]),
        ),
        FlowFeature(largest, "bytes", f"Largest payload from the {who}", lambda c: c[largest]),
        FlowFeature(
            f"{side}_packet_rate",
            "1/s",
            f"The {who}'s packets less one, over the duration",
            lambda c: _rate(c[packets], c),
        ),
    ]


_F = FlowFeature
FLOW_FEATURES = {
    feature.name: feature
    for feature in (
        _F("is_tcp", "flag", "TCP", lambda c: c["protocol"] == TCP),
        _F("is_udp", "flag", "UDP", lambda c: c["protocol"] == UDP),
        _F("is_icmp", "flag", "ICMP or ICMPv6", lambda c: flows.is_icmp(c["protocol"])),
        _F("is_ping", "flag", "The first packet was an echo, time stamp or mask request", traits.is_ping),
        _F("is_multicast", "flag", "Sent to a group or to all", traits.is_multicast),
        _F("dest_port", "port", "Destination port; 0 without ports", lambda c: c["dst_port"]),
        _F("to_login_port", "flag", "To a service that asks for a password", _to(ports.LOGIN)),
        _F(
            "to_guessed_port",
            "flag",
            "To a login or database that is a usual aim of guessing",
            _to(ports.GUESSED),
        ),
        _F("to_ssh_port", "flag", "To port 22 or 2222", _to(ports.SSH)),
        _F("to_http_port", "flag", "To a usual HTTP port", _to(ports.HTTP)),
        _F("to_https_port", "flag", "To port 443 or 8443", _to(ports.HTTPS)),
        _F("to_mqtt_port", "flag", "To port 1883 or 8883", _to(ports.MQTT)),
        _F("to_dns_port", "flag", "To port 53", lambda c: c["dst_port"] == 53),
        _F("to_service_port", "flag", "To a port below 1024 or of a well-known service", _to(ports.SERVICES)),
        _F(
            "from_service_port", "flag", "From such a port to another kind, as a reply is", _from_service_port
        ),
        _F("low_ttl", "flag", "The first packet had at most 30 hops left", lambda c: c["ttl"] <= _LOW_TTL),
        _F("duration", "s", "First packet to last, in whole milliseconds", _seconds),
        _F("packets", "packets", "Packets both ways", _packets),
        _F("bytes", "bytes", "IP bytes both ways", lambda c: c["src_bytes"] + c["dst_bytes"]),
        *_one_way("src", "source"),
        *_one_way("dst", "destination"),
        _F("src_same_size", "flag", "All of the source's packets carried equally much", same_size),
        _F("packet_rate", "1/s", "Packets less one, over the duration", lambda c: _rate(_packets(c), c)),
        _F(
            "byte_rate",
            "bytes/s",
            "IP bytes over the duration",
            lambda c: ratio(c["src_bytes"] + c["dst_bytes"], _seconds(c)),
        ),
        _F("mean_gap", "s", "Mean time between packets", lambda c: ratio(_seconds(c), _packets(c) - 1)),
        _F("max_gap", "s", "Longest time between packets", lambda c: c["max_gap_ms"] / 1000),
        _F("syn_packets", "packets", "Packets with SYN", lambda c: c["src_syn"] + c["dst_syn"]),
        _F("fin_packets", "packets", "Packets with FIN", lambda c: c["fin"]),
        _F("rst_packets", "packets", "Packets with RST", lambda c: c["rst"]),
        _F("psh_packets", "packets", "Packets with PSH", lambda c: c["psh"]),
        _F("ack_packets", "packets", "Packets with ACK", lambda c: c["ack"]),
        _F("answered", "flag", "The destination sent anything", answered),
        _F("only_syn", "flag", "Nothing but SYNs from the source, and no reply", _only_syn),
        _F("was_reset", "flag", "Either end sent RST", lambda c: c["rst"] > 0),
        _F("refused", "flag", "The destination sent RST, and no SYN or payload", refused),
        _F("handshake", "flag", "Both ends sent SYN", handshake),
        _F("finished", "flag", "Either end sent FIN", lambda c: c["fin"] > 0),
        _F("closed", "flag", "Either end sent FIN or RST", closed),
        _F("futile", "flag", "No connection came about, or outside TCP no answer", futile),
        _F("bare_syn", "flag", "Opened by a SYN without options, as packet tools make", bare_syn),
        _F("malformed", "flag", "The first packet had TCP flags that no stack sends", traits.is_crafted),
        _F("opened_by_syn", "flag", "The first packet was a SYN without ACK", flows.opened_by_syn),
        _F("opened_by_reply", "flag", "The first packet was a SYN-ACK or RST", flows.opened_by_reply),
        _F("resolved", "flag", "A DNS answer gave the destination's address before", lambda c: c["resolved"]),
        _F(
            "app_known",
            "flag",
            "The payload shows an application",
            lambda c: c["category"] != Category.UNKNOWN,
        ),
        *(_of_category(each) for each in Category if each not in (Category.UNKNOWN, Category.OTHER)),
    )
}


def flow_features(names: Sequence[str], counters: Counters) -> Array:
    """A float32 matrix of rows by names. Only the counters that those formulas read must be there."""
    return np.stack([FLOW_FEATURES[name].formula(counters) for name in names], axis=1, dtype=np.float32)
