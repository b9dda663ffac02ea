import fcntl
import socket
import struct
import time
from contextlib import closing

import pytest
from scapy.layers.inet import ICMP, TCP, UDP
from scapy.layers.l2 import Dot1AD, Dot1Q

from edge_ids.batch.addresses import mac_of
from edge_ids.capture.filtering import BULK_KEPT_BYTES
from edge_ids.capture.link import Link
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.errors import EdgeIdsError
from edge_ids.flows.snapshots import SUMS
from tests.builders import bytes_of, metered
from tests.decode.framings import FRAMINGS, SRC_MAC, ether, ip
from tests.support.frames import tcp_frame
from tests.support.waiting import until

TUNSETIFF, TUN_WITHOUT_PREFIX = 0x400454CA, 0x1001


def listen(site, name="eth0", bpf=None):
    with site.gateway.entered():
        return site.enter_context(closing(Link(name, bpf, 2)))


def collect(link, done, folding=False):
    traffic = NO_TRAFFIC

    def poll():
        nonlocal traffic
        traffic = Traffic.join([traffic, link.read(100_000, folding)])
        return done(traffic)

    until(poll)
    return traffic


def count(link, frames):
    return collect(link, lambda traffic: len(traffic) + link.drops() >= frames)


@pytest.mark.parametrize("name", ["eth0", "any"])
def test_packets_arrive_with_their_senders_mac_and_vlan(site, name):
    link = listen(site, name)
    frames = [ether() / ip() / TCP(), ether() / ip(6) / TCP(), ether() / Dot1Q(vlan=7, prio=5) / ip() / TCP()]
    site.peer.inject(map(bytes, frames))
    packets = count(link, 3).packets
    assert packets.records()[["dst_port", "ip_version", "vlan_id"]].tolist() == [
        (80, 4, 0),
        (80, 6, 0),
        (80, 4, 7),
    ]
    assert {mac_of(row, "src_mac") for row in packets} == {SRC_MAC}


def test_frames_arrive_byte_for_byte(site):
    link, payload = listen(site), bytes(range(256))
    frames = [
        bytes(frame(ip() / TCP() / payload)) for link_type, frame in FRAMINGS.values() if link_type == 1
    ]
    frames = [frame + bytes(extra) for extra in range(20) for frame in frames]
    site.peer.inject(frames)
    traffic = count(link, len(frames))
    assert [bytes_of(traffic, row) for row in traffic.packets] == frames
    assert traffic.packets["wire_size"].tolist() == list(map(len, frames))


@pytest.mark.parametrize(("name", "bpf"), [("eth0", None), ("any", None), ("eth0", "not port 7")])
@pytest.mark.parametrize("version", [4, 6])
def test_only_bulk_is_cut_short(site, name, bpf, version):
    link, filling = listen(site, name, bpf), b"x" * 1300
    tcp, udp = TCP(sport=443, dport=40_000, options=[("NOP", None)] * 12), UDP(sport=443, dport=40_000)
    bulk = [tcp / b"\x17\x03" / filling, udp / b"\x40" / filling]
    read = [
        tcp / filling[:900],
        tcp / b"\x16\x03" / filling,
        tcp / b"HTTP" / filling,
        udp / b"\xc0" / filling,
    ]
    read += [UDP(sport=53, dport=40_000) / filling, TCP(dport=88) / filling, ICMP() / filling]
    site.peer.inject(bytes(ether() / ip(version) / each) for each in bulk + read)
    packets = count(link, len(bulk + read)).packets
    missing = packets["wire_size"] - (packets["frame_end"] - packets["frame_at"])
    assert (missing[: len(bulk)] > len(filling) - BULK_KEPT_BYTES).all()
    assert not missing[len(bulk) :].any()
    assert packets["payload_size"][: len(bulk)].tolist() == [1302, 1301]


@pytest.mark.parametrize("version", [4, 6])
def test_a_folded_download_gives_the_same_flows_and_every_frame_that_is_read(site, version):
    def segment(port, flags, payload, back=False):
        return bytes(ether() / ip(version, back) / TCP(sport=port, dport=port, flags=flags) / payload)

    bulk, hello = b"x" * 1400, b"\x16\x03" + b"x" * 1398
    download = [segment(443, "A", bulk), segment(443, "A", b"", back=True), segment(443, "PA", bulk)] * 30
    download += [segment(444, "A", bulk), bytes(ether() / ip(version) / UDP(sport=9, dport=9) / bulk)] * 9
    read = [segment(443, "A", hello), segment(443, "A", b"short"), segment(443, "S", b"")] * 2
    links = [listen(site), listen(site)]
    site.peer.inject((download + read) * 30)
    sent = len(download + read) * 30
    time.sleep(0.2)
    folded = collect(links[0], lambda _: links[0].packets == sent, folding=True)
    assert len(folded) < sent / 2
    assert [bytes_of(folded, row) for row in folded.frames if bytes_of(folded, row) in read] == read * 30
    flows, expected = (metered(traffic.packets) for traffic in (folded, count(links[1], sent)))
    fields = ["src_port", "protocol", *SUMS, "src_max_payload"]
    assert len(expected) >= 3
    assert dict(zip(flows["src_port"], flows[fields].tolist(), strict=True)) == dict(
        zip(expected["src_port"], expected[fields].tolist(), strict=True)
    )


def test_a_filter_sees_the_vlan_tag_that_the_kernel_took_off(site):
    link = listen(site, bpf="vlan 7")
    tags = [Dot1Q(vlan=8), Dot1Q(vlan=7), Dot1AD(vlan=9), Dot1AD(vlan=7)]
    site.peer.inject(bytes(ether() / tag / ip() / TCP()) for tag in tags)
    assert count(link, 2).packets["vlan_id"].tolist() == [7, 7]


def test_an_interface_without_link_headers(site):
    """WireGuard's interfaces are of the same hardware type as tun's."""
    with site.gateway.entered(), open("/dev/net/tun", "r+b", buffering=0) as tun:  # noqa: PTH123
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", TUN_WITHOUT_PREFIX))
        site.gateway.ip("link set tun0 up")
        link = listen(site, "tun0")
        for version in (4, 6):
            tun.write(bytes(ip(version) / TCP(dport=version)))
        assert count(link, 2).packets["dst_port"].tolist() == [4, 6]


def test_loopback_shows_each_packet_once(site):
    link = listen(site, "lo", "udp")
    with site.gateway.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for port in (1, 2, 3):
            sender.sendto(b"", ("127.0.0.1", port))
    assert collect(link, lambda traffic: 3 in traffic.packets["dst_port"]).packets["dst_port"].tolist() == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("name", ["eth0", "any"])
def test_offloaded_segments_add_up_to_the_bytes_sent(site, name):
    link = listen(site, name, "tcp dst port 9000")
    with site.gateway.socket() as server, site.peer.socket() as client:
        server.bind((site.gateway.address, 9000))
        server.listen()
        client.connect(server.getsockname())
        with server.accept()[0] as accepted:
            for _ in range(20):
                client.sendall(bytes(60_000))
                accepted.recv(60_000, socket.MSG_WAITALL)
    packets = collect(link, lambda traffic: traffic.packets["payload_size"].sum() >= 1_200_000).packets
    assert packets["ip_size"].max() > 9_000
    assert packets["payload_size"].sum() < 1_400_000  # a loaded machine may retransmit a little


@pytest.mark.parametrize("name", ["eth0", "any"])
def test_packets_and_drops_add_up_under_overload_and_the_ring_goes_round(site, name):
    link = listen(site, name)
    for size in (0, 33):
        before = link.drops()
        site.peer.inject(tcp_frame(1, 2, port, 80, payload=size * (port % 3)) for port in range(20_000))
        ports = count(link, before + 20_000).packets["src_port"].tolist()
        assert len(ports) + link.drops() - before == 20_000
        assert 5_000 < len(ports) < 20_000
        assert ports == list(range(len(ports)))


def test_a_bad_filter_is_refused_with_the_cause(site):
    with pytest.raises(EdgeIdsError, match=r"The filter 'port' is not valid on eth0 .*syntax error"):
        listen(site, bpf="port")
