"""The kernel's filter: the user's choice of packets, and how much of each the kernel copies.

Nearly all bytes on a busy link are the middle of some download, which nothing here reads. Of those
packets only the headers and the first bytes are copied. Every other packet is copied whole.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.capture.libpcap import FilterError, Probe
from edge_ids.decode.tunnels import TUNNEL_PORTS

BULK_FROM_BYTES, BULK_KEPT_BYTES = 1_200, 128
_WHOLE_BYTES = 262_144
_RETURN, _JUMP = 0x06, 0x05

_READ_TCP_PORTS = (53, 88, 1883)  # DNS, Kerberos, MQTT
_READ_UDP_PORTS = (53, 67, 68, 88, 546, 547, 5353, *TUNNEL_PORTS)  # and DHCP, mDNS
READ_STARTS = (b"GET ", b"POST", b"HTTP", b"RTSP")
TLS_HANDSHAKE, QUIC_LONG_HEADER = 0x1603, 0x80


def _bulk(version: str, protocol_at: int, tcp_payload: str, udp_payload: str) -> str:
    """In the language of pcap-filter(7), whose `tcp[]` and `udp[]` know only IPv4."""
    starts = " or ".join(f"{tcp_payload}:4] = {int.from_bytes(start)}" for start in READ_STARTS)
    return (
        f"({version}[{protocol_at}] = 6 and not ({_any_port(_READ_TCP_PORTS)})"
        f" and not ({tcp_payload}:2] = {TLS_HANDSHAKE} or {starts}))"
        f" or ({version}[{protocol_at}] = 17 and not ({_any_port(_READ_UDP_PORTS)})"
        f" and {udp_payload}] < {QUIC_LONG_HEADER})"
    )


def _any_port(ports: tuple[int, ...]) -> str:
    return " or ".join(f"port {port}" for port in ports)


_IPV4_BULK = _bulk("ip", 9, "tcp[((tcp[12] & 0xf0) >> 2)", "udp[8")
_IPV6_BULK = _bulk("ip6", 6, "ip6[40 + ((ip6[52] & 0xf0) >> 2)", "ip6[48")
_BULK = f"greater {BULK_FROM_BYTES} and ({_IPV4_BULK} or {_IPV6_BULK})"


def with_trimming(probe: Probe, chosen: Array) -> Array:
    """The user's filter, which jumps to the test for bulk wherever it would accept a packet."""
    try:
        trimming = probe.compile(_BULK)
    except FilterError:  # a link type in which libpcap cannot find IP
        return chosen
    returns = trimming["code"] == _RETURN
    trimming["value"][returns] = np.where(trimming["value"][returns], BULK_KEPT_BYTES, _WHOLE_BYTES)
    chosen = chosen.copy()
    accepts = np.flatnonzero((chosen["code"] == _RETURN) & (chosen["value"] > 0))
    chosen["code"][accepts], chosen["value"][accepts] = _JUMP, len(chosen) - 1 - accepts
    return np.concatenate([chosen, trimming])
