"""Writes generated packets as an Ethernet pcap. Payloads are zeros, and only IPv4 headers have checksums."""

import ipaddress
import struct
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array, Runs, changes
from edge_ids.decode.packets import FIN, ICMP, ICMP6, SYN, TCP, UDP

EPOCH = 1_767_268_800  # 2026-01-01 12:00 UTC
_PACKETS_AT_ONCE = 20_000
_FIRST_MULTICAST = 224 << 24
_UNICAST_PREFIX, _MULTICAST_PREFIX = 0x2001_0DB8, 0xFF02_0000
_RECORD = [("seconds", "<u4"), ("microseconds", "<u4"), ("stored", "<u4"), ("length", "<u4")]
_ETHERNET = [
    ("dst_vendor", ">u2"),
    ("dst_mac", ">u4"),
    ("src_vendor", ">u2"),
    ("src_mac", ">u4"),
    ("type", ">u2"),
]
_IPV4 = [
    *(("version", ">u2"), ("ip_length", ">u2"), ("fragment", ">u4"), ("hops", "u1"), ("protocol", "u1")),
    *(("checksum", ">u2"), ("src", ">u4"), ("dst", ">u4")),
]
_IPV6 = [
    *(("version", ">u4"), ("ip_length", ">u2"), ("protocol", "u1"), ("hops", "u1")),
    *(("src_prefix", ">u4"), ("src_zeros", "V8"), ("src", ">u4")),
    *(("dst_prefix", ">u4"), ("dst_zeros", "V8"), ("dst", ">u4")),
]
# UDP and ICMP use the first eight of these bytes, and UDP's length lies in the top of `sequence`.
_TRANSPORT = [
    *(("src_port", ">u2"), ("dst_port", ">u2"), ("sequence", ">u4"), ("acknowledged", ">u4")),
    *(("offset", "u1"), ("flags", "u1"), ("window", ">u2"), ("rest", "V4")),
]


def address_of(host: int, ipv6: bool) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.IPv6Address(_UNICAST_PREFIX << 96 | host) if ipv6 else ipaddress.IPv4Address(host)


def write_pcap(
    path: Path, packets: Array, ipv6: bool = False, whole: bool = True, numbered: bool = False
) -> None:
    """`packets` are WIRE rows in time order. Unless `whole`, IPv4 payloads are left out.

    TCP sequence numbers are zero unless `numbered`: only tools that follow streams need them.
    """
    numbers = _tcp_numbers(packets) if numbered else np.zeros((len(packets), 2), np.uint32)
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1))
        for start in range(0, len(packets), _PACKETS_AT_ONCE):
            rows = slice(start, start + _PACKETS_AT_ONCE)
            file.write(_records(packets[rows], numbers[rows], ipv6, whole or ipv6).data)


def _tcp_numbers(packets: Array) -> Array:
    """Each packet's sequence and acknowledgement number: what either end has sent before it."""
    src, dst = (packets[end].astype(np.int64) << 16 | packets[f"{end}_port"] for end in ("src", "dst"))
    low, high = np.minimum(src, dst), np.maximum(src, dst)
    order = np.lexsort((low, high))
    connections = Runs(changes(low[order]) | changes(high[order]))
    size = (packets["payload"] + (packets["flags"] & (SYN | FIN) > 0))[order].astype(np.int64)
    from_low = (src == low)[order]
    sent = np.stack([size * from_low, size * ~from_low], axis=1)
    before = np.cumsum(sent, axis=0) - sent
    before -= connections.spread(before[connections.first])
    numbers = np.empty((len(packets), 2), np.uint32)
    numbers[order] = np.where(from_low[:, None], before, before[:, ::-1])
    return numbers


def _records(packets: Array, numbers: Array, ipv6: bool, whole: bool) -> Array:
    heads = np.zeros(len(packets), _RECORD + _ETHERNET + (_IPV6 if ipv6 else _IPV4) + _TRANSPORT)
    protocol, payload = packets["protocol"], packets["payload"].astype(int)
    tcp = protocol == TCP
    transport = np.where(tcp, 20 + packets["options"].astype(int), 8)
    ip_header = 40 if ipv6 else 20
    heads["seconds"], heads["microseconds"] = np.divmod(
        (packets["time"] * 1e6).astype(int) + EPOCH * 10**6, 10**6
    )
    heads["length"] = 14 + ip_header + transport + payload
    heads["stored"] = heads["length"] - (0 if whole else payload)
    for end in ("src", "dst"):
        multicast = packets[end] >= _FIRST_MULTICAST
        heads[end] = heads[f"{end}_mac"] = packets[end]
        heads[f"{end}_vendor"] = np.where(multicast, 0x0100, 0x0200)
        heads[f"{end}_port"] = packets[f"{end}_port"]
        if ipv6:
            heads[f"{end}_prefix"] = np.where(multicast, _MULTICAST_PREFIX, _UNICAST_PREFIX)
    heads["type"], heads["version"] = (0x86DD, 6 << 28) if ipv6 else (0x0800, 0x4500)
    heads["ip_length"] = transport + payload + (0 if ipv6 else ip_header)
    heads["protocol"], heads["hops"] = np.where(ipv6 & (protocol == ICMP), ICMP6, protocol), 64
    heads["sequence"] = np.where(tcp, numbers[:, 0], (protocol == UDP) * (8 + payload) << 16)
    heads["acknowledged"] = tcp * numbers[:, 1]
    heads["offset"], heads["flags"], heads["window"] = (
        tcp * transport << 2,
        tcp * packets["flags"],
        tcp * 64_240,
    )
    raw = heads.view(np.uint8).reshape(len(heads), -1)
    if not ipv6:
        total = np.ascontiguousarray(raw[:, 30:50]).view(">u2").sum(axis=1)
        heads["checksum"] = 0xFFFF - total % 0xFFFF

    sizes = 16 + heads["stored"].astype(int)
    starts = np.cumsum(sizes) - sizes
    records = np.zeros(sizes.sum() + raw.shape[1], np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(records, raw.shape[1], writeable=True)
    common = raw.shape[1] - 12
    windows[starts, :common] = raw[:, :common]
    windows[starts[tcp], common:] = raw[tcp, common:]
    return records[: sizes.sum()]
