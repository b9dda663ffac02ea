import shutil
import subprocess
from functools import cache
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.contrib.tzsp import TZSP, TZSPTagEnd
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, GRE, LLC, STP, Dot1Q, Dot3
from scapy.layers.vxlan import VXLAN
from scapy.packet import Padding
from scapy.utils import rdpcap

from edge_ids.batch.addresses import address_of, mac_of
from edge_ids.capture.containers import read_frames
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.decoder import decode
from edge_ids.decode.packets import LATER_FRAGMENT, MALFORMED, NOT_IP, PACKET, POSITIONS, UNREADABLE
from edge_ids.decode.traffic import Traffic
from tests.builders import bytes_of
from tests.capture.writing import pcap, pcapng, stamped
from tests.decode.framings import DST_MAC, ENDS, FRAMINGS, SRC_MAC, ether, ip, over_udp, tunnel, wifi

WHAT_IT_IS = [name for name in PACKET.names if name not in (*POSITIONS, "time", "interface")]
WHO_HAS = ARP(hwsrc=SRC_MAC, psrc="192.0.2.1", pdst="192.0.2.2")


def decoded(frames, link_type=1, **options):
    (found,) = read_frames(BytesIO(pcap(stamped(frames), link_type, **options)))
    return decode(found)


@cache
def exchange(version):
    hops = {"ttl": 9, "id": 77} if version == 4 else {"hlim": 9}
    echo = ICMP(type=8, code=3) if version == 4 else ICMPv6EchoRequest(code=3)
    other = {"proto" if version == 4 else "nh": 50}
    return [
        ip(version, **hops)
        / TCP(sport=1, dport=2, seq=3 << 30, flags="PA", options=[("MSS", 9)])
        / (b"t" * 700),
        ip(version, **hops) / UDP(sport=3, dport=4) / (b"u" * 300),
        ip(version, **hops) / echo / (b"i" * 56),
        ip(version, **hops | other) / bytes(40),
    ]


@cache
def framed(framing, version):
    return [bytes(FRAMINGS[framing][1](packet)) for packet in exchange(version)]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_framing_gives_the_packets_inside(framing, version):
    link_type = FRAMINGS[framing][0]
    traffic = decoded(framed(framing, version), link_type)
    packets, (icmp, echo) = traffic.packets.records(), (1, 8) if version == 4 else (58, 128)
    fields = [
        "protocol",
        "src_port",
        "dst_port",
        "tcp_flags",
        "tcp_seq",
        "icmp_type",
        "icmp_code",
        "payload_size",
    ]
    assert packets[fields].tolist() == [
        (6, 1, 2, 0x18, 3 << 30, 0, 0, 700),
        (17, 3, 4, 0, 0, 0, 0, 300),
        (icmp, 0, 0, 0, 0, echo, 3, 56),
        (50, 0, 0, 0, 0, 0, 0, 0),
    ]
    assert [bytes_of(traffic, row, "payload_at") for row in packets[:3]] == [
        b"t" * 700,
        b"u" * 300,
        b"i" * 56,
    ]
    for row, packet, frame in zip(packets, exchange(version), framed(framing, version), strict=True):
        assert (str(address_of(row, "src_ip")), str(address_of(row, "dst_ip"))) == ENDS[version]
        assert (row["ttl"], row["ip_id"], row["ip_size"]) == (9, 77 * (version == 4), len(packet))
        assert (bytes_of(traffic, row), bytes_of(traffic, row, "network_at")) == (frame, bytes(packet))
        assert bytes_of(traffic, row, "transport_at") == bytes(packet.payload)
        assert row["vlan_id"] == 7 * ("vlan" in framing or "qinq" in framing)
        assert mac_of(row, "src_mac") == (None if link_type in (0, 9, 101, 104, 117, 239) else SRC_MAC)


def all_framings(version):
    link_types = [link_type for link_type, _ in FRAMINGS.values()]
    return pcapng(stamped(framed(framing, version)[0] for framing in FRAMINGS), link_types)


@pytest.mark.parametrize("version", [4, 6])
def test_a_frame_is_the_same_alone_and_among_other_framings(version):
    together = Traffic.join([decode(frames) for frames in read_frames(BytesIO(all_framings(version)))])
    alone = Traffic.join([decoded(framed(name, version)[:1], link) for name, (link, _) in FRAMINGS.items()])
    assert np.array_equal(together.frames.records()[WHAT_IT_IS], alone.frames.records()[WHAT_IT_IS])
    assert {bytes_of(alone, row, "payload_at") for row in alone.frames} == {b"t" * 700}


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_reads_the_framings_alike():
    command = ["tshark", "-nr", "-", "-ocapwap.swap_fc:TRUE", "-Tfields", "-etcp.dstport"]
    ports = subprocess.check_output(command, input=all_framings(4)).decode().splitlines()
    unread = {name for name, port in zip(FRAMINGS, ports, strict=True) if port != "2"}
    # Wireshark 4.0 knows no switch tags, and reads NFLOG in the byte order of the file.
    assert not {name for name in unread if not name.startswith(("dsa", "edsa", "broadcom", "big-endian"))}


def test_real_captures_decode_as_in_scapy(data):
    checked = 0
    for path in sorted((data / "captures").glob("*/nfstream/*.pcap")):
        rows = next(iter(CaptureFiles([path]))).frames.records()
        for row, packet in zip(rows, rdpcap(str(path), count=10), strict=False):
            if isinstance(network := packet.payload, IP | IPv6) and isinstance(network.payload, TCP | UDP):
                ours = str(address_of(row, "src_ip")), str(address_of(row, "dst_ip")), row["dst_port"]
                assert ours == (network.src, network.dst, network.dport), path
                checked += 1
    assert checked > 100


def test_frames_without_ip_keep_their_link_fields_and_bytes():
    mirrored = over_udp(37008) / TZSP() / TZSPTagEnd() / ether() / WHO_HAS
    spanning_tree = Dot3(src=SRC_MAC, dst=DST_MAC) / LLC() / STP()
    traffic = decoded([ether() / WHO_HAS, ether() / Dot1Q(vlan=7) / WHO_HAS, mirrored, spanning_tree])
    assert traffic.frames.records()[["uncounted", "ether_type", "vlan_id", "ip_version"]].tolist() == [
        (NOT_IP, 0x0806, 0, 0),
        (NOT_IP, 0x0806, 7, 0),
        (NOT_IP, 0x0806, 0, 0),
        (NOT_IP, 0, 0, 0),
    ]
    assert [bytes_of(traffic, row, "network_at") for row in traffic.frames.records()[:3]] == [
        bytes(WHO_HAS)
    ] * 3
    assert {mac_of(row, "src_mac") for row in traffic.frames} == {SRC_MAC}
    assert len(traffic.packets) == 0


def test_payloads_are_found_behind_options_and_end_before_padding():
    frames = [
        ether() / ip(options=[IPOption_NOP()] * 8) / UDP() / b"abc" / Padding(b"padding"),
        ether() / ip(6) / IPv6ExtHdrHopByHop() / UDP() / b"abcd",
    ]
    traffic = decoded(frames)
    assert [bytes_of(traffic, row, "payload_at") for row in traffic.packets] == [b"abc", b"abcd"]
    assert traffic.peek(traffic.packets, "S4").tolist() == [b"", b"abcd"]
    assert traffic.peek(traffic.packets, "u1", 2).tolist() == [ord("c")] * 2


@pytest.mark.parametrize(("version", "keep"), [(4, 48), (6, 68), (6, 96)])
def test_snapped_packets_keep_their_sizes(version, keep):
    whole, snapped = (
        decoded(framed("ethernet", version), keep=each).packets.records() for each in (None, keep)
    )
    assert np.array_equal(snapped[WHAT_IT_IS], whole[WHAT_IT_IS])


def test_broken_and_unreadable_frames_are_told_from_those_without_ip():
    whole = bytes(ether() / ip() / TCP())
    broken = [whole[:10], whole[:20], whole[:36], ether() / ip(ihl=4) / TCP(), ether() / ip(len=10) / TCP()]
    broken += [ether(type=0x86DD) / ip() / bytes(60), whole[:12] + b"\x88\xa8\0\x01" * 500]
    assert decoded(broken).frames.records()[["uncounted", "ip_version"]].tolist() == [(MALFORMED, 0)] * len(
        broken
    )
    encrypted, beacon = wifi(FCfield=0x41) / np.random.default_rng(0).bytes(80), wifi(type=0, subtype=8)
    assert decoded([encrypted, beacon], 105).frames["uncounted"].tolist() == [UNREADABLE, NOT_IP]
    assert decoded([whole], 147).frames["uncounted"].tolist() == [UNREADABLE]


@pytest.mark.parametrize(("version", "header"), [(4, 20), (6, 40)])
@pytest.mark.parametrize(("payload", "stated"), [(9_000, 0), (65_490, None), (150_000, 0)])
def test_offloaded_packets_count_in_full(version, header, payload, stated):
    network = ip(version, **{"len" if version == 4 else "plen": stated})
    frame = bytes(ether() / network / TCP(chksum=0) / bytes(payload * (stated is None)))
    packets = decoded([frame + bytes(payload * (stated == 0))], keep=128).packets.records()
    assert packets[["dst_port", "payload_size", "ip_size"]].tolist() == [(80, payload, payload + header + 20)]


def test_later_fragments_invent_no_ports():
    packets = [
        ip(flags="MF") / UDP(dport=9),
        ip(frag=2) / UDP(dport=2),
        ip(6) / IPv6ExtHdrFragment(m=1) / UDP(dport=9),
        ip(6) / IPv6ExtHdrFragment(offset=2) / UDP(dport=2),
    ]
    frames = decoded([ether() / packet for packet in packets]).frames.records()
    assert frames[["dst_port", "uncounted"]].tolist() == [(9, 0), (0, LATER_FRAGMENT)] * 2


def test_a_tiny_first_fragment_shows_its_ports():
    first, *_ = fragment(ip() / TCP(sport=1, dport=2, flags="FPU"), fragsize=8)
    packets = decoded([ether() / first / Padding(b"\xff" * 18)]).packets.records()
    assert packets[["src_port", "dst_port", "tcp_flags", "payload_size"]].tolist() == [(1, 2, 0, 0)]


def test_a_tunnel_that_holds_no_packet_counts_as_its_outer_one():
    cut = bytes(VXLAN(flags=8) / ether() / ip() / TCP())[:48]
    frames = [over_udp(port) / inner for port in (4789, 6081, 5247, 37008) for inner in (b"junk", cut)]
    packets = decoded([*frames, tunnel(proto=4), tunnel(proto=47)]).packets.records()
    assert packets["dst_port"].tolist() == [4789, 4789, 6081, 6081, 5247, 5247, 37008, 37008, 0, 0]
    assert {str(address_of(row, "dst_ip")) for row in packets} == {"198.51.100.2"}


def test_a_gre_flood_keeps_its_victim():
    flood = [tunnel() / GRE() / ip(src=f"9.9.9.{n}", dst=f"8.8.8.{n}") / UDP() for n in range(20)]
    assert decoded(flood).packets["protocol"].tolist() == [47] * 20


@given(st.sampled_from(list(FRAMINGS)), st.sampled_from([4, 6]), st.data())
def test_a_broken_frame_spoils_no_other(framing, version, data):
    link_type, good = FRAMINGS[framing][0], framed(framing, version)[2]
    broken = bytearray(good[: data.draw(st.integers(1, len(good)))])
    for place, value in data.draw(st.lists(st.tuples(st.integers(0, len(broken) - 1), st.integers(0, 255)))):
        broken[place] = value
    frames = decoded([good, broken, good], link_type).frames.records()
    assert np.array_equal(
        frames[WHAT_IT_IS][::2], decoded([good] * 2, link_type).frames.records()[WHAT_IT_IS]
    )
    (alone,) = decoded([broken], link_type).frames.records()
    assert alone["payload_size"] <= alone["ip_size"]
    assert alone["frame_at"] <= alone["network_at"] <= alone["frame_end"]
