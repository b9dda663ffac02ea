import socket
import subprocess
from contextlib import closing

import numpy as np
import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from edge_ids.batch.addresses import address_of, mac_of
from edge_ids.capture.files import CaptureFiles
from edge_ids.capture.live import LiveCapture
from edge_ids.decode.traffic import Traffic
from edge_ids.flows.vantage import Vantage
from tests.builders import as_traffic, bytes_of, in_order, packets, probes
from tests.support.fixtures import site  # noqa: F401
from tests.support.frames import traffic_of
from tests.support.network import Host

DEVICE, ROUTER, UPLINK, PROVIDER, NEIGHBOUR = (f"02:00:00:00:00:0{number}" for number in range(1, 6))


def corrected(traffic, batch=10_000):
    traffic, vantage = traffic if isinstance(traffic, Traffic) else as_traffic(traffic), Vantage()
    starts = range(0, len(traffic), batch)
    return Traffic.join(
        [vantage.correct(traffic.take(slice(start, start + batch))) for start in starts]
    ).frames.records()


def frame(time, macs, packet, vlan=0):
    made = Ether(src=macs[0], dst=macs[1])
    made = (made / Dot1Q(vlan=vlan) if vlan else made) / packet
    made.time = 100 + time
    return made


def ends(frames):
    return [(str(address_of(row, "src_ip")), str(address_of(row, "dst_ip"))) for row in frames]


def mac(number):
    return np.void(bytes([2, 0, 0, 0, 0, number]))


@pytest.mark.parametrize("batch", [4, 1_000])
def test_across_nat_the_inside_copy_counts(batch):
    frames = []
    for port in range(1, 11):
        ask, refusal = TCP(sport=9, dport=port, seq=5), TCP(sport=port, dport=9, flags="RA", ack=6)
        frames += [
            frame(port, (DEVICE, ROUTER), IP(src="10.0.0.5", dst="9.9.9.9", id=port) / ask),
            frame(port + 0.1, (UPLINK, PROVIDER), IP(src="5.5.5.5", dst="9.9.9.9", id=port, ttl=63) / ask),
            frame(port + 0.2, (PROVIDER, UPLINK), IP(src="9.9.9.9", dst="5.5.5.5", id=0, ttl=50) / refusal),
            frame(port + 0.2, (ROUTER, DEVICE), IP(src="9.9.9.9", dst="10.0.0.5", id=0, ttl=49) / refusal),
        ]
    own = frame(20, (UPLINK, PROVIDER), IP(src="5.5.5.5", dst="9.9.9.9") / UDP())
    kept = corrected(traffic_of([*frames, own]), batch)
    assert ends(kept) == [("10.0.0.5", "9.9.9.9"), ("9.9.9.9", "10.0.0.5")] * 10 + [("5.5.5.5", "9.9.9.9")]


def test_segments_that_offloading_cut_apart_are_copies_of_the_whole():
    def segment(macs, src, ttl, seq, size):
        return frame(
            0,
            macs,
            IP(src=src, dst="9.9.9.9", ttl=ttl, id=seq) / TCP(seq=seq, ack=7, flags="A") / bytes(size),
        )

    hello = [segment((DEVICE, ROUTER), "10.0.0.5", 64, 0, 3_000)]
    hello += [segment((UPLINK, PROVIDER), "5.5.5.5", 63, seq, 1_000) for seq in (0, 1_000, 2_000)]
    assert corrected(traffic_of(hello))["payload_size"].tolist() == [3_000]


def test_a_router_on_a_stick_gives_one_flow_on_its_openers_vlan_with_both_devices_macs():
    ask, answer = (
        IP(src="10.0.2.5", dst="10.0.1.5") / UDP(sport=1, dport=2),
        IP(src="10.0.1.5", dst="10.0.2.5") / UDP(sport=2, dport=1),
    )
    frames = []
    for time, packet, sender, receiver, vlans in [
        (0, ask, DEVICE, NEIGHBOUR, (20, 10)),
        (1, answer, NEIGHBOUR, DEVICE, (10, 20)),
    ]:
        frames.append(frame(time, (sender, ROUTER), packet, vlans[0]))
        packet.ttl -= 1
        frames.append(frame(time, (ROUTER, receiver), packet, vlans[1]))
    kept = corrected(traffic_of(frames))
    assert [(mac_of(row, "src_mac"), mac_of(row, "dst_mac"), row["vlan_id"]) for row in kept] == [
        (DEVICE, NEIGHBOUR, 20),
        (NEIGHBOUR, DEVICE, 20),
    ]


@pytest.mark.parametrize("copies", [2, 3])
@pytest.mark.parametrize("batch", [60, 30_000])
def test_a_mirror_that_repeats_frames_counts_each_once(copies, batch):
    scan = probes(count=3_000, gap=1, ip_id=np.arange(3_000))
    assert corrected(in_order(*[scan] * copies), batch)["dst_port"].tolist() == scan["dst_port"].tolist()


def test_doubled_arp_counts_once_and_a_sweep_stays_whole():
    asks = [
        frame(0, (DEVICE, ROUTER), ARP(hwsrc=DEVICE, psrc="10.0.0.5", pdst=f"10.0.0.{n}")) for n in range(20)
    ]
    assert len(corrected(traffic_of(asks))) == len(corrected(traffic_of(asks * 2))) == 20


@pytest.mark.parametrize("batch", [700, 10_000])
def test_a_flood_of_one_packet_survives(batch):
    flood = packets(np.arange(5_000) // 20, src_mac=mac(1), ttl=64)
    bridged, translated = flood.copy(), packets(flood["time"], src=77, src_mac=mac(2), ttl=63)
    bridged["interface"] = 1
    assert len(corrected(flood, batch)) == 5_000
    for seen in (in_order(flood, bridged), in_order(translated, flood), in_order(bridged, translated, flood)):
        kept = corrected(seen, batch)
        assert (len(kept), set(ends(kept))) == (5_000, {("10.0.0.1", "10.0.0.2")})


def test_a_flood_of_one_packet_on_a_doubling_mirror_keeps_its_size():
    everyday, flood = probes(start=0, count=200, gap=1), packets(1_000 + np.arange(5_000) // 20, src=7)
    assert len(corrected(in_order(everyday, everyday, flood, flood), 400)) == 5_200


def test_a_spoofed_flood_with_one_header_and_any_ttl_survives():
    numbers = np.arange(5_000)
    assert (
        len(corrected(packets(numbers // 20, src=100 + numbers, ttl=64 - numbers % 2, src_mac=mac(1))))
        == 5_000
    )


def test_copies_whose_originals_the_capture_lost_do_not_accuse_the_gateway():
    fields = {"count": 2_000, "gap": 1, "ip_id": np.arange(2_000)}
    inside, outside = (
        probes(src_mac=mac(1), ttl=64, **fields),
        probes(src=77, src_mac=mac(2), ttl=63, **fields),
    )
    own = probes(src=77, dst=5, src_mac=mac(2), ttl=64, count=10)
    kept = ends(corrected(in_order(inside[inside["ip_id"] % 400 < 200], outside, own)))
    assert kept.count(("10.0.0.1", "10.0.0.2")) == 1_000
    assert (kept.count(("10.0.0.77", "10.0.0.5")), len(kept)) == (10, 1_010)


def test_a_few_decoys_hide_no_flood():
    flood = packets(np.arange(5_000) // 20, src_mac=mac(1), ttl=63)
    decoys = packets(np.arange(0, 250, 10), src=9, src_mac=mac(2), ttl=64)
    assert ends(corrected(in_order(decoys, flood))).count(("10.0.0.1", "10.0.0.2")) == 5_000


def refused(ports, asked_on, refused_on, **fields):
    times = 10 * np.asarray(ports)
    asks = packets(times, dst_port=ports, vlan_id=asked_on, **fields)
    return in_order(
        asks, packets(times + 1, src=2, dst=1, src_port=ports, dst_port=40_000, vlan_id=refused_on, **fields)
    )


@pytest.mark.parametrize("tags", [(7, 0), (0, 7)])
@pytest.mark.parametrize("batch", [3, 5_000])
def test_a_mirror_that_tags_one_direction_gives_both_its_vlan(tags, batch):
    unanswered = packets([90_000], dst=3, vlan_id=tags[0])
    count = 30 if batch == 3 else 2_000
    assert set(corrected(in_order(refused(np.arange(1, count), *tags), unanswered), batch)["vlan_id"]) == {7}


@pytest.mark.parametrize("other", [0, 8])
def test_equal_addresses_on_two_vlans_stay_apart(other):
    ports = np.arange(1, 50)
    split = packets([0, 1], src=[5, 6], dst=[6, 5], src_port=80, vlan_id=[9, 0])
    both = in_order(refused(ports, 7, 7, src_mac=mac(1)), refused(ports, other, other, src_mac=mac(2)))
    assert corrected(in_order(split, both))["vlan_id"].tolist() == [9, 9, *both["vlan_id"]]


def test_the_doubled_recording_counts_each_frame_once(data):
    traffic = Traffic.join(list(CaptureFiles([data / "situations/browsing_duplicated.pcap.gz"])))
    distinct = {(row["time"] // 1000, bytes_of(traffic, row)) for row in traffic.frames}
    assert len(corrected(traffic)) == pytest.approx(len(distinct), rel=0.002)


@pytest.mark.parametrize(
    ("name", "vlans"), [("formats/zeek/vlan-collisions.pcap", 3), ("benign/fit-iot/schlage-lock-01.pcap", 1)]
)
def test_public_captures_with_twin_flows_and_with_tags_in_one_direction(data, name, vlans):
    traffic = Traffic.join(list(CaptureFiles([data / "captures" / name])))
    kept = corrected(traffic)
    assert len(kept) == len(traffic)
    assert len(set(kept["vlan_id"][kept["protocol"] == 6])) == vlans


@pytest.fixture
def routed(site):  # noqa: F811
    """The peer reaches a server through the gateway's bridge and its NAT."""
    server = site.enter_context(closing(Host("198.51.100.2")))
    site.gateway.cable(server, "wan", addressed=False)
    server.ip("address add 198.51.100.2/24 dev wan")
    site.gateway.ip(
        "address flush dev eth0",
        "link add lan type bridge mcast_snooping 0",
        "link set eth0 master lan",
        "address add 10.77.0.1/24 dev lan",
        "address add 198.51.100.1/24 dev wan",
        "link set lan up",
    )
    site.peer.ip("route replace 198.51.100.0/24 via 10.77.0.1")
    rules = "table ip nat { chain out { type nat hook postrouting priority 100; masquerade random; }; }"
    with site.gateway.entered():
        subprocess.run(["nft", rules], check=True)
        with open("/proc/sys/net/ipv4/ip_forward", "w") as switch:  # noqa: PTH123
            switch.write("1")
    site.peer.scan(server, [1])  # lets ARP settle
    return site, server


@pytest.mark.parametrize("interfaces", [["lan", "wan"], ["any"], ["wan", "eth0", "lan"]], ids=" ".join)
def test_a_real_gateway_is_not_seen_doing_what_its_device_does(routed, interfaces):
    network, server = routed
    with network.gateway.entered(), LiveCapture(interfaces, "tcp or udp", buffer_megabytes=4) as capture:
        network.peer.scan(server, range(1, 201))
        with network.peer.socket(socket.AF_INET, socket.SOCK_DGRAM) as flooder:
            for _ in range(1_000):
                flooder.sendto(b"flood", (server.address, 9))
        vantage = Vantage()
        kept = ends(
            Traffic.join([vantage.correct(traffic) for traffic, _ in capture.drain()]).frames.records()
        )
    forth = (network.peer.address, server.address)
    # A copy that comes before its packet is missed if a batch ends between them.
    assert kept.count(forth) == pytest.approx(1_200, abs=3)
    assert kept.count(forth[::-1]) == pytest.approx(200, abs=3)
    assert len(kept) == pytest.approx(1_400, abs=3)
