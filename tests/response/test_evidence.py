import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.all import (
    ARP,
    BOOTP,
    DHCP,
    DNS,
    DNSQR,
    DNSRR,
    GRE,
    ICMP,
    IP,
    TCP,
    UDP,
    Ether,
    IPv6,
    PPPoE,
    Raw,
    rdpcap,
)

from edge_ids.response import evidence, ring
from tests.builders import as_traffic
from tests.support.events import event
from tests.support.frames import traffic_of

ATTACKER, VICTIM, MAC = "192.168.1.52", "192.168.1.1", "02:00:00:00:00:01"
ALERT_MS = 1_800_000_010_000
SECRET = b"hunter2-hunter2"


def frame(content, seconds=-1.0, mac=MAC):
    packet = Ether(src=mac, dst="02:00:00:00:00:02") / content
    packet.time = ALERT_MS / 1000 + seconds
    return packet


def to_victim(**fields):
    return IP(src=ATTACKER, dst=VICTIM, **fields)


def alert(**changes):
    return event(**{"time": ALERT_MS, "first_seen": ALERT_MS - 3000, "dest_ip": VICTIM} | changes)


def capture_of(*batches, later=(), **changes):
    saved = {}
    keeper = evidence.EvidenceCollector(saved.__setitem__, int)
    for batch in batches:
        keeper.watch(batch, int(batch.frames["time"][-1]))
    keeper.take("id", alert(**changes))
    if later:
        keeper.watch(traffic_of(later), ALERT_MS + 60_000)
    return saved.get("id", b"")


def packets_of(capture):
    return rdpcap(io.BytesIO(capture))


def test_it_holds_the_parties_packets_from_before_and_after_the_alert():
    probes = [frame(to_victim() / TCP(dport=port), -2) for port in range(1, 11)]
    others = [frame(IP(src="192.168.1.9", dst=VICTIM) / TCP()), frame(to_victim() / TCP(dport=99), -600)]
    later = [frame(to_victim() / TCP(dport=11) / Raw(bytes(900)), 2), frame(to_victim() / TCP(dport=12), 30)]
    packets = packets_of(capture_of(traffic_of(probes + others), later=later))
    assert [each.dport for each in packets] == list(range(1, 12))
    assert (float(packets[0].time), bytes(packets[0])) == (probes[0].time, bytes(probes[0]))
    assert (len(packets[-1]), packets[-1].wirelen) == (54, 954)


@pytest.mark.parametrize(
    "carrier",
    [
        to_victim() / TCP(dport=23),
        to_victim() / TCP(dport=53),
        to_victim() / UDP(dport=161),
        to_victim() / UDP(dport=53),
        to_victim() / UDP(sport=68, dport=67),
        to_victim() / UDP(dport=547),
        to_victim() / UDP(dport=53) / DNS(qd=DNSQR(qname="a.example"), ancount=1),
        to_victim() / ICMP(),
        to_victim() / ICMP(type=3) / IP() / UDP(),
        to_victim(proto=6, frag=100),
        to_victim(proto=132),
        to_victim() / GRE(proto=0x880B),
        to_victim() / GRE() / to_victim() / TCP(),
        to_victim() / IPv6() / TCP(),
        ARP(psrc=ATTACKER),
        PPPoE(),
    ],
    ids=lambda carrier: carrier.summary(),
)
def test_no_other_payload_is_kept(carrier):
    traffic = traffic_of([frame(carrier / Raw(SECRET * 20)), frame(to_victim() / TCP())])
    capture = capture_of(traffic, sources=1, targets=2)
    assert capture
    assert SECRET[:4] not in capture


def test_dns_names_arp_and_dhcp_are_kept():
    answer = DNS(qd=DNSQR(qname="c2VjcmV0.tunnel.example"), an=DNSRR(type="TXT", rdata=SECRET))
    capture = capture_of(
        traffic_of([frame(to_victim() / UDP(sport=53) / answer)]), attack_class="exfiltration"
    )
    assert b"\x08c2VjcmV0\x06tunnel" in capture
    assert SECRET not in capture
    offer = to_victim() / UDP(sport=67, dport=68) / BOOTP(op=2) / DHCP(options=[("router", ATTACKER), "end"])
    claims = [frame(ARP(op=2, psrc=VICTIM, hwsrc=MAC, pdst="192.168.1.9")), frame(offer)]
    kept = packets_of(capture_of(traffic_of(claims), attack_class="spoofing"))
    assert list(map(bytes, kept)) == list(map(bytes, claims))


def repeated(packet, count, seconds):
    one = traffic_of([packet])
    frames = one.frames.records().repeat(count)
    frames["time"] = ALERT_MS + round(1000 * seconds)
    return as_traffic(frames, one.data)


def test_a_flood_neither_grows_the_ring_nor_pushes_a_scan_out():
    probes = traffic_of([frame(to_victim() / TCP(dport=port), -3) for port in range(1, 51)])
    flood = frame(IP(src="10.9.9.9", dst=VICTIM) / TCP(), mac="02:00:00:00:00:09")
    batches = [repeated(flood, 12_000, -2.9 + step / 40) for step in range(100)]
    assert len(packets_of(capture_of(probes, *batches))) == 50
    capture = capture_of(*batches, attack_class="ddos", sources=900)
    assert len(packets_of(capture)) == evidence.PACKETS_BEFORE

    kept = ring.HeaderRing()
    for number, batch in enumerate(batches):
        batch.frames["src_mac"] = np.frombuffer(np.random.default_rng(number).bytes(6 * len(batch)), "V6")
        kept.add(batch)
    rows, data = kept.between(0, ALERT_MS)
    assert 0 < rows.nbytes + len(data) <= ring.MAX_BYTES


def test_a_storm_of_incidents_is_counted_and_not_captured():
    saved = {}
    keeper = evidence.EvidenceCollector(saved.__setitem__, int)
    keeper.watch(traffic_of([frame(to_victim() / TCP())]), ALERT_MS)
    for number in range(500):
        keeper.take(str(number), alert())
    assert (len(saved), keeper.skipped) == (64, 436)


@given(st.integers(14, 70), st.binary(max_size=4), st.integers(20, 90))
def test_a_garbled_frame_gives_at_most_its_own_first_bytes(place, junk, length):
    whole = bytes(frame(to_victim() / UDP(dport=53) / DNS(qd=DNSQR(qname="a.example"))))
    garbled = Raw((whole[:place] + junk + whole[place + len(junk) :])[:length])
    garbled.time = ALERT_MS / 1000 - 1
    assert bytes(garbled).startswith(capture_of(traffic_of([garbled]))[40:])
