"""Writes generated packets as an Ethernet pcap. Only IPv4 headers have checksums."""

import ipaddress
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array, Runs, changes
from edge_ids.decode.packets import ARP, FIN, ICMP, ICMP6, SYN, TCP, UDP

EPOCH = 1_767_268_800  # 2026-01-01 12:00 UTC
NOT_IP = 255  # as `protocol`: the text is an ARP message
_PACKETS_AT_ONCE = 20_000
_FIRST_MULTICAST, _BROADCAST = 224 << 24, 0xFFFF_FFFF
_NO_MAKERS: Mapping[int, int] = {}
# An ICMP type and code as in WIRE's `src_port`, with ICMPv6's for the same message.
_ICMP6_KINDS = {8 << 8: 128 << 8, 0: 129 << 8, 3 << 8 | 3: 1 << 8 | 4, 11 << 8: 3 << 8}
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
    *(("version", ">u2"), ("ip_length", ">u2"), ("id", ">u2"), ("fragment", ">u2"), ("hops", "u1")),
    *(("protocol", "u1"), ("checksum", ">u2"), ("src", ">u4"), ("dst", ">u4")),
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


def mac_of(host: int, makers: Mapping[int, int] = _NO_MAKERS) -> bytes:
    return int(_macs(np.array([host]), makers)[0]).to_bytes(6)


def write_pcap(
    path: Path,
    packets: Array,
    ipv6: bool = False,
    *,
    whole: bool = True,
    numbered: bool = False,
    texts: Sequence[bytes] = (),
    makers: Mapping[int, int] = _NO_MAKERS,
) -> None:
    """`packets` are WIRE rows in time order. Unless `whole`, IPv4 payloads of zeros are left out.

    TCP sequence numbers are zero unless `numbered`: only tools that follow streams need them.
    `makers` gives some hosts the first three bytes of their MAC.
    """
    numbers = _tcp_numbers(packets) if numbered else np.zeros((len(packets), 2), np.uint32)
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1))
        for start in range(0, len(packets), _PACKETS_AT_ONCE):
            rows = slice(start, start + _PACKETS_AT_ONCE)
            heads = _heads(packets[rows], numbers[rows], start, ipv6, makers)
            file.write(_records(packets[rows], heads, whole or ipv6, texts).data)


def _macs(hosts: Array, makers: Mapping[int, int]) -> Array:
    hosts = hosts.astype(np.int64)
    macs = np.where(hosts >= _FIRST_MULTICAST, 0x0100 << 32, 0x0200 << 32) | hosts
    macs[hosts == _BROADCAST] = (1 << 48) - 1
    for host, maker in makers.items():
        macs[hosts == host] = maker << 24 | host & 0xFF_FFFF
    return macs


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


def _heads(packets: Array, numbers: Array, first: int, ipv6: bool, makers: Mapping[int, int]) -> Array:
    """Everything but the payload. `first` is the number of the first packet."""
    heads = np.zeros(len(packets), _RECORD + _ETHERNET + (_IPV6 if ipv6 else _IPV4) + _TRANSPORT)
    protocol, payload = packets["protocol"], packets["payload"].astype(int)
    tcp = protocol == TCP
    transport = np.where(tcp, 20 + packets["options"].astype(int), 8)
    ip_header = 40 if ipv6 else 20
    heads["seconds"], heads["microseconds"] = np.divmod(
        (packets["time"] * 1e6).astype(int) + EPOCH * 10**6, 10**6
    )
    heads["length"] = 14 + ip_header + transport + payload
    for end in ("src", "dst"):
        macs = _macs(np.where(packets[f"{end}_link"], packets[f"{end}_link"], packets[end]), makers)
        heads[end], heads[f"{end}_vendor"], heads[f"{end}_mac"] = packets[end], macs >> 32, macs
        heads[f"{end}_port"] = packets[f"{end}_port"]
        if ipv6:
            heads[f"{end}_prefix"] = np.where(
                packets[end] >= _FIRST_MULTICAST, _MULTICAST_PREFIX, _UNICAST_PREFIX
            )
    heads["type"], heads["version"] = (0x86DD, 6 << 28) if ipv6 else (0x0800, 0x4500)
    heads["ip_length"] = transport + payload + (0 if ipv6 else ip_header)
    heads["protocol"] = np.where(ipv6 & (protocol == ICMP), ICMP6, protocol)
    heads["hops"] = np.where(packets["hops"], packets["hops"], 64)
    heads["sequence"] = np.where(tcp, numbers[:, 0], (protocol == UDP) * (8 + payload) << 16)
    heads["acknowledged"] = tcp * numbers[:, 1]
    heads["offset"], heads["flags"], heads["window"] = (
        tcp * transport << 2,
        tcp * packets["flags"],
        tcp * 64_240,
    )
    if ipv6:
        for kind, own in _ICMP6_KINDS.items():
            heads["src_port"][(protocol == ICMP) & (packets["src_port"] == kind)] = own
    else:
        heads["id"] = first + np.arange(len(heads))
        header = np.ascontiguousarray(heads.view(np.uint8).reshape(len(heads), -1)[:, 30:50])
        heads["checksum"] = 0xFFFF - header.view(">u2").sum(axis=1) % 0xFFFF
    arp = protocol == NOT_IP
    heads["type"][arp], heads["length"][arp] = ARP, 14 + payload[arp]
    return heads


def _records(packets: Array, heads: Array, whole: bool, texts: Sequence[bytes]) -> Array:
    tcp, written = packets["protocol"] == TCP, np.flatnonzero(packets["text"])
    heads["stored"] = heads["length"] - (0 if whole else packets["payload"] * (packets["text"] == 0))
    raw = heads.view(np.uint8).reshape(len(heads), -1)
    ends = np.cumsum(16 + heads["stored"].astype(int))
    starts = np.append(0, ends[:-1])
    records = np.zeros(ends[-1] + raw.shape[1], np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(records, raw.shape[1], writeable=True)
    common = raw.shape[1] - 12
    windows[starts, :common] = raw[:, :common]
    windows[starts[tcp], common:] = raw[tcp, common:]
    content = records.data
    for end, text in zip(ends[written].tolist(), packets["text"][written].tolist(), strict=True):
        content[end - len(texts[text]) : end] = texts[text]
    return records[: ends[-1]]
