import csv
import io
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from edge_ids.decode.traffic import NO_TRAFFIC
from edge_ids.flows.dissection.categories import Category
from edge_ids.flows.dissection.labels import HURRIED, PATIENT, Label, Labels
from edge_ids.flows.dissection.process import DISSECTOR
from edge_ids.flows.timeouts import Timeouts
from edge_ids.observer import Observer
from tests.support.frames import traffic_of, write_capture

BITTORRENT = b"\x13BitTorrent protocol" + bytes(48)


def get(host):
    return b"GET / HTTP/1.1\r\nHost: " + host + b"\r\nUser-Agent: test\r\n\r\n"


def message(payload, time=1.0, src="10.0.0.1", dst="10.0.0.2", sport=40_000, dport=7000, transport=TCP):
    network = IPv6 if ":" in src else IP
    header = transport(sport=sport, dport=dport, **({"flags": "PA"} if transport is TCP else {}))
    packet = (
        Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / network(src=src, dst=dst) / header / payload
    )
    packet.time = time
    return packet


def label(labels, packet):
    traffic = traffic_of([packet])
    labels.read(traffic, int(packet.time * 1000) + 1000)
    return labels.of(traffic.packets.records()[0])


@pytest.mark.parametrize("hosts", [{}, {"src": "fd00::1", "dst": "fd00::2"}], ids=["IPv4", "IPv6"])
def test_a_payload_names_application_category_and_server_on_any_port(hosts):
    assert label(Labels(PATIENT), message(get(b"plug.example"), **hosts)) == ("HTTP", "Web", "plug.example")


def test_a_port_alone_names_nothing():
    assert label(Labels(PATIENT), message(b"\xfe" * 30, dport=22)) == Label()


def test_later_flows_to_a_service_share_its_category():
    first, later, other = (
        message(BITTORRENT),
        message(b"x", 9.0, sport=40_001),
        message(b"x", 9.0, dport=7001),
    )
    flows = np.concatenate(
        [seen.flows for seen in Observer(Timeouts()).play([traffic_of([first, later, other])])]
    )
    assert flows["category"].tolist() == [Category.PEER_TO_PEER, Category.PEER_TO_PEER, Category.UNKNOWN]


def test_a_flood_of_new_services_uses_only_its_own_share():
    flood = [message(b"junk", 1 + n / 1000, dport=1000 + n, transport=UDP) for n in range(400)]
    labels = Labels(PATIENT)
    labels.read(traffic_of(flood), 3000)
    assert (labels.dissected, labels.skipped) == (75, 325)
    assert (
        label(labels, message(get(b"quiet.example"), 4.0, "10.0.0.7", "10.0.0.8")).server_name
        == "quiet.example"
    )


def test_a_crash_is_counted_and_the_dissector_comes_back():
    labels = Labels(PATIENT)
    assert label(labels, message(BITTORRENT)).application == "BitTorrent"
    os.kill(DISSECTOR.pid, signal.SIGSEGV)
    assert label(labels, message(BITTORRENT, 5.0, dport=7001)) == Label()
    assert label(labels, message(BITTORRENT, 70.0, dport=7002)).application == "BitTorrent"
    assert labels.crashes == 1


def test_a_stopped_dissector_does_not_hold_up_a_live_link():
    label(Labels(PATIENT), message(BITTORRENT))
    labels, pid = Labels(HURRIED), DISSECTOR.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        labels.read(traffic_of([message(BITTORRENT, dport=7000 + n) for n in range(60)]), 3000)
        assert (labels.dissected, labels.skipped) == (0, 36)
        labels.read(NO_TRAFFIC, 100_000)
        assert (labels.crashes, DISSECTOR.pid) == (1, None)
    finally:
        DISSECTOR.stop()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has privilege to give up")
def test_the_dissector_has_no_privilege():
    label(Labels(PATIENT), message(BITTORRENT))
    status = dict(
        line.split(":\t", 1) for line in Path(f"/proc/{DISSECTOR.pid}/status").read_text().splitlines()
    )
    assert (status["Uid"].split(), int(status["CapEff"], 16)) == (["65534"] * 4, 0)


@given(
    st.sampled_from([BITTORRENT, get(b"a"), b"\x16\x03\x01\x02\x00\x01"]),
    st.binary(max_size=1400),
    st.booleans(),
)
def test_any_bytes_get_an_answer(start, rest, tcp):
    labels = Labels(PATIENT)
    label(labels, message(start + rest, transport=TCP if tcp else UDP))
    assert (labels.dissected, labels.crashes) == (1, 0)


def test_flows_gives_each_flow_its_own_server_name_as_plain_text(cli, tmp_path):
    hosts = [b"one.example", b"two.example", b'-cmd,"x"|y.example']
    requests = [message(get(host), 1.0 + n, sport=40_000 + n, dport=80) for n, host in enumerate(hosts)]
    rows = list(
        csv.DictReader(io.StringIO(cli("flows", write_capture(tmp_path / "a.pcap", requests)).stdout))
    )
    assert [(row["application"], row["category"], row["server_name"]) for row in rows[:2]] == [
        ("HTTP", "Web", "one.example"),
        ("HTTP", "Web", "two.example"),
    ]
    assert rows[2]["server_name"].startswith("?cmd?")
    assert None not in rows[2]
