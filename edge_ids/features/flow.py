"""Features of one flow, as formulas over its counters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ACK, FIN, RST, SYN, TCP, UDP
from edge_ids.flows import snapshots as flows
from edge_ids.flows.snapshots import Counters

# FTP, SSH, Telnet, mail, SMB, RTSP, MQTT, RDP and VNC: services that ask for a password.
_LOGIN_PORTS = (21, 22, 23, 25, 110, 143, 445, 554, 587, 1883, 2222, 2323, 3389, 5900, 8883)
_HTTP_PORTS = (80, 81, 8000, 8008, 8080, 8081, 8888)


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


def malformed(c: Counters) -> Array:
    flags = c["tcp_flags"]
    return np.asarray(
        (c["protocol"] == TCP) & ((flags & (SYN | ACK | RST) == 0) | (flags & (SYN | FIN) == SYN | FIN))
    )


def _only_syn(c: Counters) -> Array:
    return np.asarray((c["src_syn"] == c["src_packets"]) & (c["dst_packets"] == 0))


def _seconds(c: Counters) -> Array:
    return np.asarray((c["last_seen"] - c["first_seen"]) / 1000)


def _packets(c: Counters) -> Array:
    return np.asarray(c["src_packets"] + c["dst_packets"])


def _rate(packets: Array, c: Counters) -> Array:
    return ratio(np.maximum(packets - 1, 0), _seconds(c))


def _port_among(ports: Sequence[int]) -> Callable[[Counters], Array]:
    listed = np.zeros(65_536, bool)
    listed[list(ports)] = True
    return lambda c: listed.take(c["dst_port"].astype(np.intp), mode="clip")


def _is_multicast(c: Counters) -> Array:
    first_byte = np.ascontiguousarray(c["dst_ip"][:, 0]).view(np.uint8)[::8]
    group_frame = np.ascontiguousarray(c["dst_mac"]).view(np.uint8)[::6] & 1 == 1
    return np.asarray(group_frame | (first_byte >= np.where(c["ip_version"] == 4, 224, 255)))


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
        _F("is_multicast", "flag", "Sent to a group or to all", _is_multicast),
        _F("dest_port", "port", "Destination port; 0 without ports", lambda c: c["dst_port"]),
        _F("to_login_port", "flag", "To a service that asks for a password", _port_among(_LOGIN_PORTS)),
        _F("to_http_port", "flag", "To a usual HTTP port", _port_among(_HTTP_PORTS)),
        _F("to_https_port", "flag", "To port 443 or 8443", _port_among((443, 8443))),
        _F("to_mqtt_port", "flag", "To port 1883 or 8883", _port_among((1883, 8883))),
        _F("to_dns_port", "flag", "To port 53", lambda c: c["dst_port"] == 53),
        _F("duration", "s", "First packet to last, in whole milliseconds", _seconds),
        _F("packets", "packets", "Packets both ways", _packets),
        _F("bytes", "bytes", "IP bytes both ways", lambda c: c["src_bytes"] + c["dst_bytes"]),
        *_one_way("src", "source"),
        *_one_way("dst", "destination"),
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
        _F("malformed", "flag", "The first packet had TCP flags that no stack sends", malformed),
        _F("opened_by_syn", "flag", "The first packet was a SYN without ACK", flows.opened_by_syn),
        _F("opened_by_reply", "flag", "The first packet was a SYN-ACK or RST", flows.opened_by_reply),
    )
}


def flow_features(names: Sequence[str], counters: Counters) -> Array:
    """A float32 matrix of rows by names. Only the counters that those formulas read must be there."""
    return np.stack([FLOW_FEATURES[name].formula(counters) for name in names], axis=1, dtype=np.float32)
