import numpy as np
import pytest

from edge_ids.decode.packets import ACK, FIN, ICMP, RST, UDP
from edge_ids.pipeline import Pipeline
from tests.builders import answers, as_traffic, connections, detect, in_order, packets, probes, started

PUBLIC = (20 - 10) << 24


def classes(model, *parts):
    return [each[:2] for each in started(detect(Pipeline(model), in_order(*parts)))]


def pings(count, payload, start=1000):
    hosts = 100 + np.arange(count)
    requests = packets(start + 10 * hosts, dst=hosts, protocol=ICMP, src_port=0, dst_port=0)
    requests["icmp_type"], requests["payload_size"] = 8, payload
    return in_order(requests, answers(requests, icmp_type=0))


def scattered(count, seed=0):
    return PUBLIC + np.random.default_rng(seed).choice(1 << 30, count, replace=False)


@pytest.mark.parametrize(
    ("traffic", "found"),
    [
        pytest.param(probes(count=20), True, id="20 ports"),
        pytest.param(probes(count=6), False, id="6 ports"),
        pytest.param(
            probes(count=15, dst=100 + np.arange(15), dst_port=23), True, id="Telnet on 15 neighbours"
        ),
        pytest.param(probes(count=60, gap=200_000), True, id="a port every 200 s"),
        pytest.param(probes(count=500, gap=1000, dst_port=1 + np.arange(500) % 5), False, id="retries"),
        pytest.param(probes(count=40, protocol=UDP, payload_size=20), True, id="UDP probes with a payload"),
        pytest.param(pings(20, 0), True, id="empty pings that all are answered"),
        pytest.param(pings(60, 56), True, id="60 ordinary pings"),
        pytest.param(in_order(*(pings(30, 56, 200_000 * n) for n in range(20))), False, id="a monitor"),
        pytest.param(probes(count=40, dst=scattered(40), dst_port=443), False, id="dead web servers"),
        pytest.param(probes(count=40, dst=scattered(40), dst_port=23), True, id="Telnet on the internet"),
        pytest.param(probes(count=300, dst=scattered(300), dst_port=8080), True, id="300 hosts on port 8080"),
        pytest.param(probes(count=90, protocol=UDP, dst_port=33_434 + np.arange(90)), False, id="traceroute"),
    ],
)
def test_what_is_a_sweep(blind, traffic, found):
    assert classes(blind, traffic) == [("scan", "10.0.0.1")] * found


def test_peers_that_are_gone_are_no_scan_but_telnet_beside_them_is(blind):
    ports = np.where(np.arange(900) % 2, 6881, np.random.default_rng(1).integers(10_000, 60_000, 900))
    peers = probes(count=900, gap=50, dst=scattered(900), dst_port=ports)
    assert classes(blind, peers) == []
    assert classes(blind, peers, probes(20_000, 40, dst=scattered(40, 1), dst_port=23)) == [
        ("scan", "10.0.0.1")
    ]


def test_a_list_of_servers_that_mostly_answer_is_no_scan(blind):
    queries = probes(count=900, gap=20, dst=scattered(900), dst_port=27_015, protocol=UDP, payload_size=25)
    assert classes(blind, queries, answers(queries[np.arange(900) % 7 > 0])) == []
    assert classes(blind, queries) == [("scan", "10.0.0.1")]


def test_a_slow_scan_is_remembered_across_a_restart(blind):
    scan = probes(count=56, gap=100_000)
    scan = in_order(scan, answers(scan, tcp_flags=RST | ACK))
    before, after = scan[:60], scan[60:]
    first, second = Pipeline(blind), Pipeline(blind)
    assert detect(first, before) == detect(Pipeline(blind), after) == []
    second.recall(first.remember())
    assert started(detect(second, after)) == [("scan", "10.0.0.1", "10.0.0.2")]


def test_a_damaged_memory_is_passed_over(blind):
    pipeline = Pipeline(blind)
    pipeline.recall(dict.fromkeys(pipeline.remember(), b"\x93NUMPY nonsense"))
    assert len(started(detect(pipeline, probes()))) == 1


def test_a_feed_of_requests_alone_is_noticed_and_its_silence_is_no_evidence(blind):
    whole = connections(probes(count=20, dst_port=443), 300, 300, FIN | ACK)
    queries = probes(5000, 900, 20, dst=scattered(900), dst_port=53, protocol=UDP, payload_size=40)
    pipeline = Pipeline(blind)
    pipeline.feed(as_traffic(whole[whole["dst_port"] == 443]), 4000)
    assert pipeline.counters()["one_sided"] == 1
    assert started(detect(pipeline, in_order(queries, probes(30_000, src=7)))) == [
        ("scan", "10.0.0.7", "10.0.0.2")
    ]
    pipeline = Pipeline(blind)
    pipeline.feed(as_traffic(whole), 4000)
    assert pipeline.counters()["one_sided"] == 0


def test_a_quiet_site_sheds_nothing_however_many_hosts_it_has_met(built_in):
    count = 80_000  # one every 8 s for a week
    syns = probes(count=count, gap=8000, dst=scattered(count), dst_port=443)
    pipeline = Pipeline(built_in)
    detect(pipeline, connections(syns, 300, 300, FIN | ACK), urgent=False)
    assert pipeline.counters()["evicted_hosts"] == pipeline.counters()["shed_evidence"] == 0
