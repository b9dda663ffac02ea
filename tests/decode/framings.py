"""An IP packet in each framing that the decoder knows, built by scapy wherever scapy knows the header."""

import struct

from scapy.contrib.geneve import GENEVE, GeneveOptions
from scapy.contrib.mpls import MPLS, EoMCW
from scapy.contrib.tzsp import TZSP, TZSPTagEnd, TZSPTagPadding, TZSPTagRawRSSIByte
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import (
    GRE,
    LLC,
    SNAP,
    CookedLinux,
    CookedLinuxV2,
    Dot1AD,
    Dot1Q,
    Dot3,
    Ether,
    Loopback,
)
from scapy.layers.ppp import HDLC, PPP, PPPoE
from scapy.layers.vxlan import VXLAN
from scapy.packet import Raw

SRC_MAC, DST_MAC = "b8:27:eb:00:00:01", "b8:27:eb:00:00:02"
ENDS = {4: ("192.0.2.1", "192.0.2.2"), 6: ("2001:db8::1", "2001:db8::2")}
_SENDER = bytes.fromhex(SRC_MAC.replace(":", ""))


def ip(version=4, back=False, **fields):
    src, dst = ENDS[version][:: -1 if back else 1]
    return (IP if version == 4 else IPv6)(**{"src": src, "dst": dst} | fields)


def ether(**fields):
    return Ether(**{"src": SRC_MAC, "dst": DST_MAC} | fields)


def refused_scan(version=4, ports=300):
    return [
        packet
        for port in range(1, ports + 1)
        for packet in (
            ip(version) / TCP(sport=40_000, dport=port),
            ip(version, back=True) / TCP(sport=port, dport=40_000, flags="RA"),
        )
    ]


def tunnel(**fields):
    return ether(src="02:00:00:00:00:09") / IP(src="198.51.100.1", dst="198.51.100.2", **fields)


def over_udp(port):
    return tunnel() / UDP(sport=50_000, dport=port)


def _type(packet):
    return 0x0800 if packet.version == 4 else 0x86DD


def _ppp(packet):
    return PPP(struct.pack("!H", 0x21 if packet.version == 4 else 0x57) + bytes(packet))


def _snap(packet):
    return LLC(dsap=0xAA, ssap=0xAA, ctrl=3) / SNAP(code=_type(packet)) / packet


def wifi(**fields):
    return Dot11(**{"type": 2, "FCfield": 1, "addr2": SRC_MAC, "addr3": DST_MAC} | fields)


def _with_tag(tag):
    def frame(packet):
        plain = bytes(ether() / packet)
        return Raw(plain[:12] + tag + plain[12:])

    return frame


def _nflog(order):
    def frame(packet):
        prefix = struct.pack(f"{order}HH", 7, 10) + b"ab\0\0"
        payload = struct.pack(f"{order}HH", 4 + len(packet), 9)
        return Raw(bytes([2 if packet.version == 4 else 10, 0, 0, 0]) + prefix + payload) / packet

    return frame


def _swapped(frame):
    return bytes(frame)[1::-1] + bytes(frame)[2:]


_CAPWAP, _CAPWAP_NATIVE = (bytes([0, 0x10, flags, 0]) + bytes(4) for flags in (2, 3))
_ERSPAN = b"\x10" + bytes(7)
_FORWARDED, _FORWARDED_ON_VLAN_7 = b"\xc0\x08\0\x01", b"\xe0\x08\0\x07"
_TZSP_TAGS = TZSPTagPadding() / TZSPTagRawRSSIByte() / TZSPTagEnd()
# Name: (link type, how an IP packet is framed)
FRAMINGS = {
    "ethernet": (1, lambda p: ether() / p),
    "vlan": (1, lambda p: ether() / Dot1Q(vlan=7) / p),
    "qinq": (1, lambda p: ether() / Dot1AD(vlan=5) / Dot1Q(vlan=7) / p),
    "qinq that looks like IP": (1, lambda p: ether() / Dot1AD(prio=2, vlan=0x505) / Dot1Q(vlan=7) / p),
    "snap": (1, lambda p: Dot3(src=SRC_MAC, dst=DST_MAC) / _snap(p)),
    "mpls": (1, lambda p: ether() / MPLS(label=16, s=0) / MPLS(label=32, s=1) / p),
    "pseudowire": (1, lambda p: ether() / MPLS(label=32, s=1) / EoMCW() / ether() / p),
    "pppoe": (1, lambda p: ether() / PPPoE(sessionid=1) / _ppp(p)),
    "ip in ip": (1, lambda p: ether() / tunnel()[IP] / p),
    "gre": (1, lambda p: ether() / tunnel()[IP] / GRE(key_present=1) / p),
    "erspan": (1, lambda p: tunnel() / GRE(seqnum_present=1, proto=0x88BE) / _ERSPAN / ether() / p),
    "vxlan": (1, lambda p: over_udp(4789) / VXLAN(flags=8) / ether() / p),
    "geneve": (1, lambda p: over_udp(6081) / GENEVE(options=[GeneveOptions(data=bytes(4))]) / ether() / p),
    "tzsp": (1, lambda p: over_udp(37008) / TZSP() / _TZSP_TAGS / ether() / p),
    "tzsp 802.11": (
        1,
        lambda p: over_udp(37008) / TZSP(encapsulated_protocol=18) / _TZSP_TAGS / wifi() / _snap(p),
    ),
    "capwap": (1, lambda p: over_udp(5247) / _CAPWAP / ether() / p),
    "capwap 802.11": (1, lambda p: over_udp(5247) / _CAPWAP_NATIVE / _swapped(wifi() / _snap(p))),
    "capwap back": (1, lambda p: tunnel() / UDP(sport=5247, dport=50_000) / _CAPWAP / ether() / p),
    "dsa": (284, _with_tag(_FORWARDED)),
    "dsa vlan": (284, _with_tag(_FORWARDED_ON_VLAN_7)),
    "edsa": (285, _with_tag(b"\xda\xda\0\0" + _FORWARDED)),
    "edsa as ethernet": (1, _with_tag(b"\xda\xda\0\0" + _FORWARDED)),
    "broadcom": (281, _with_tag(b"\0\0\x20\x01")),
    "broadcom in front": (282, lambda p: Raw(b"\0\0\x20\x01") / ether() / p),
    "loopback": (0, lambda p: Loopback(type=2 if p.version == 4 else 30) / p),
    "ppp": (9, lambda p: HDLC() / _ppp(p)),
    "cisco hdlc": (104, lambda p: Raw(struct.pack("!BxH", 15, _type(p))) / p),
    "raw": (101, lambda p: p),
    "cooked": (113, lambda p: CookedLinux(lladdrtype=1, lladdrlen=6, src=_SENDER) / p),
    "cooked v2": (276, lambda p: CookedLinuxV2(lladdrtype=1, lladdrlen=6, src=_SENDER) / p),
    "nflog": (239, _nflog("<")),
    "big-endian nflog": (239, _nflog(">")),
    "pflog": (117, lambda p: Raw(bytes([61, 2 if p.version == 4 else 24]) + bytes(62)) / p),
    "802.11": (105, lambda p: wifi() / _snap(p)),
    "radiotap": (127, lambda p: RadioTap() / wifi(subtype=8) / Dot11QoS() / _snap(p)),
}
