"""What kind of flow a snapshot is of, where more than one detector asks."""

import numpy as np

from edge_ids.batch.arrays import Array, mask_of, one_of
from edge_ids.decode.packets import ACK, FIN, ICMP, ICMP6, RST, SYN, TCP, UDP
from edge_ids.flows.snapshots import Counters, Flows, is_icmp, opened_by_reply

DHCP_SERVER_PORT = 67
_MOST_HOPS, _PROBE_BYTES = 30, 100
_QUERIED, _QUERY_BYTES = (53, 123, 161), 512
_PINGS = mask_of((ICMP << 8 | 8, ICMP << 8 | 13, ICMP << 8 | 17, ICMP6 << 8 | 128))


def is_ping(rows: Counters) -> Array:
    """An echo, time stamp or mask request."""
    return np.asarray(_PINGS.take(rows["protocol"].astype(np.uint16) << 8 | rows["icmp_type"]))


def is_reply(flows: Flows) -> Array:
    """What an attack can draw from its victim: a reset, a SYN-ACK, a DHCP offer, or ICMP but no ping."""
    protocol = flows["protocol"]
    offers = (protocol == UDP) & (flows["src_port"] == DHCP_SERVER_PORT)
    return np.asarray(
        (protocol == TCP) & opened_by_reply(flows) | offers | is_icmp(protocol) & ~is_ping(flows)
    )


def is_crafted(flows: Counters) -> Array:
    """The first packet had TCP flags that no stack sends."""
    flags = flows["tcp_flags"]
    impossible = (flags & (SYN | ACK | RST) == 0) | (flags & (SYN | FIN) == SYN | FIN)
    return np.asarray((flows["protocol"] == TCP) & impossible)


def is_query(flows: Flows) -> Array:
    """A small request to a name, time or SNMP server, whose answer a one-sided feed would lack."""
    small = (flows["src_payload"] > 0) & (flows["src_max_payload"] <= _QUERY_BYTES)
    from_client = (flows["src_port"] >= 1024) | (flows["src_port"] == flows["dst_port"])
    return np.asarray((flows["protocol"] == UDP) & one_of(flows["dst_port"], _QUERIED) & small & from_client)


def is_small_datagram(flows: Flows) -> Array:
    """From a client's port, and no larger than the probes of a UDP scan."""
    small = (flows["src_max_payload"] <= _PROBE_BYTES) & (flows["src_port"] >= 1024)
    return np.asarray((flows["protocol"] == UDP) & small)


def is_tracing(flows: Flows) -> Array:
    """Sent to expire on the way, as traceroute's probes are."""
    return np.asarray((flows["ttl"] > 0) & (flows["ttl"] <= _MOST_HOPS))


def is_multicast(flows: Counters) -> Array:
    first_byte = np.ascontiguousarray(flows["dst_ip"][:, 0]).view(np.uint8)[::8]
    group_frame = np.ascontiguousarray(flows["dst_mac"]).view(np.uint8)[::6] & 1 == 1
    return np.asarray(group_frame | (first_byte >= np.where(flows["ip_version"] == 4, 224, 255)))
