"""With default settings: each attacker, victim and class gets its alert, and one attack gets one."""

import numpy as np
import pytest

from edge_ids.decode.packets import ACK, FIN, RST, UDP
from edge_ids.detectors.model import ModelDetector
from edge_ids.model.file import Model
from edge_ids.pipeline import Pipeline
from tests.builders import answers, connections, detect, in_order, packets, probes, started
from tests.support import logins
from tests.support.lan import events_of, joined, talk
from tests.support.models import rule_model

PUBLIC = (20 - 10) << 24  # hosts from here on are in 20.0.0.0/8


def syn_flood(start, seconds, rate=1000, **fields):
    count = int(seconds * rate)
    flood = probes(start, count, 0, **{"dst_port": 80} | fields)
    flood["time"] += np.arange(count) * 1000 // rate
    return flood


def forged(count, seed=0):
    return PUBLIC + np.random.default_rng(seed).choice(1 << 30, count, replace=False)


def refused(syns):
    return in_order(syns, answers(syns, tcp_flags=RST | ACK))


def alerts(model, *parts):
    return [each for each in detect(Pipeline(model), in_order(*parts)) if each.is_alert]


def test_a_second_host_that_floods_the_same_target_is_named(built_in):
    found = alerts(built_in, syn_flood(1000, 40), syn_flood(20_000, 10, src=3))
    assert started(found) == [("dos", "10.0.0.1", "10.0.0.2"), ("dos", "10.0.0.3", "10.0.0.2")]


def test_a_host_that_joins_a_spoofed_flood_is_named(built_in):
    found = alerts(built_in, syn_flood(1000, 30, src=forged(30_000)), syn_flood(20_000, 8, 300, src=3))
    assert [each.attack_class for each in found] == ["ddos", "dos"]
    assert found[1].src_ip == "10.0.0.3"


@pytest.mark.parametrize("spoofed", [False, True], ids=["from one host", "spoofed"])
def test_a_nuisance_every_four_minutes_does_not_hide_a_large_flood(built_in, spoofed):
    nuisance = [
        syn_flood(1000 + 240_000 * n, 2, 500, src=forged(1000, n) if spoofed else 1) for n in range(8)
    ]
    start = 1000 + 240_000 * 7 + 100_000  # long before the next reminder
    found = alerts(built_in, *nuisance, syn_flood(start, 60, 5000, src=forged(300_000, 99)))
    news = [each for each in found if each.time >= start]
    assert news[0].attack_class == "ddos"
    assert news[0].time < start + 5000
    assert len(news) <= 3


def test_a_scanners_second_victim_is_reported_and_a_tenth_shares_an_incident(built_in):
    scans = [refused(probes(1000 + 20_000 * n, 300, dst=2 + n)) for n in range(10)]
    found = started(alerts(built_in, *scans))
    assert found == [("scan", "10.0.0.1", f"10.0.0.{victim}") for victim in range(2, 7)]


def test_a_port_scan_after_a_sweep_is_reported(built_in):
    sweep = refused(probes(count=200, dst=100 + np.arange(200), dst_port=23))
    found = alerts(built_in, sweep, refused(probes(20_000, 500, dst=150)))
    assert [(each.attack_class, each.targets > 1) for each in found] == [("scan", True), ("scan", False)]
    assert found[1].dest_ip == "10.0.0.150"


@pytest.mark.parametrize(("scanners", "stagger"), [(6, 0), (20, 0), (20, 700)])
def test_every_scanner_of_one_host_gets_a_scan_and_nothing_else(built_in, scanners, stagger):
    scans = [refused(probes(1000 + stagger * n, 200, src=10 + n)) for n in range(scanners)]
    expected = {("scan", f"10.0.0.{10 + n}", "10.0.0.2") for n in range(scanners)}
    assert sorted(started(alerts(built_in, *scans))) == sorted(expected)


def test_a_scanner_that_goes_on_to_flood_gets_both_classes(built_in):
    found = alerts(built_in, refused(probes(count=500)), syn_flood(30_000, 3))
    assert [each.attack_class for each in found] == ["scan", "dos"]


@pytest.mark.parametrize("prefix", [24, 22, 16])
def test_a_flood_spread_over_a_network_is_one_incident(built_in, prefix):
    targets = (1 << 16) + np.random.default_rng(1).integers(1 << 32 - prefix, size=40_000)
    (alert,) = alerts(built_in, syn_flood(1000, 8, 5000, src=forged(40_000), dst=targets))
    assert (alert.attack_class, alert.dest_network) == ("ddos", f"10.1.0.0/{prefix}")
    assert f"in 10.1.0.0/{prefix}" in alert.reason


def test_reflection_over_a_network_is_one_incident_of_volume(built_in):
    rng = np.random.default_rng(2)
    reflected = packets(
        1000 + np.arange(20_000) // 4,
        src=rng.choice(forged(400), 20_000),
        dst=256 + rng.integers(256, size=20_000),
        src_port=123,
        dst_port=rng.integers(1024, 65_536, 20_000),
        protocol=UDP,
        payload_size=440,
        ip_size=468,
    )
    (alert,) = alerts(built_in, reflected)
    assert (alert.attack_class, alert.dest_network) == ("ddos", "10.0.1.0/24")
    assert alert.signature.technique.technique_id == "T1498"


def test_a_syn_flood_exhausts_a_host_however_many_send_it(built_in):
    (alert,) = alerts(built_in, syn_flood(1000, 3, src=forged(3000)))
    assert (alert.attack_class, alert.signature.technique.technique_id) == ("ddos", "T1499")
    assert alert.forgeable


def test_a_slow_scanner_gives_a_few_alerts_in_three_days(built_in):
    probing = probes(count=2500, gap=0, src=PUBLIC, dst=256 + np.arange(2500), dst_port=1433)
    probing["time"] += np.random.default_rng(3).exponential(100_000, 2500).cumsum().astype(int)
    found = alerts(built_in, probing)
    assert len(started(found)) <= 2
    assert 2 <= len(found) <= 8
    assert found[0].signature.technique.technique_id == "T1595"


def test_the_reason_of_a_short_flood_leaves_earlier_strays_out(by_port):
    strays = [probes(1000 + 50_000 * n, 1, src=10 + n % 2, dst_port=2, src_port=n + 1) for n in range(7)]
    (alert,) = alerts(by_port, *strays, syn_flood(360_000, 0.5, src=10, dst_port=2))
    assert (alert.sources, alert.ports) == (1, 1)
    assert "from 1 source to TCP port 2 in 0.4 s" in alert.reason


def test_a_reason_counts_failures_and_claims_no_share(built_in):
    hosts = 256 + np.arange(300)
    sweep = probes(count=300, dst=hosts, dst_port=23)
    answering = connections(sweep[hosts % 3 > 0], 10, 200, FIN | ACK)
    ended = detect(Pipeline(built_in), in_order(sweep[hosts % 3 == 0], answering))[-1]
    unanswered = int(ended.reason.split(" unanswered")[0].rsplit(" ", 1)[1])
    assert 90 <= unanswered <= 100
    assert "%" not in ended.reason


def test_connections_that_are_flagged_late_are_still_counted(tmp_path):
    model = Model.load(rule_model(tmp_path / "late.onnx", "finished", ["bruteforce"], evidence=11))
    syns = probes(count=12, dst_port=2121)
    (alert,) = alerts(model, connections(syns, 20, 20), answers(syns, 3000, tcp_flags=FIN | ACK))
    assert (alert.flows, alert.reason[:8], alert.forgeable) == (12, "12 flows", False)


def test_a_scan_of_ip_protocols_is_called_that(built_in):
    numbers = np.array([n for n in range(256) if n not in (6, 17)])
    events = detect(Pipeline(built_in), packets(1000 + numbers, protocol=numbers, src_port=0, dst_port=0))
    assert events[-1].attack_class == "scan"
    assert events[-1].reason.split(" in ")[0].endswith("IP protocols")


def test_a_scans_alert_lists_the_open_ports(built_in):
    syns = probes(count=500, gap=0)
    is_open = np.isin(syns["dst_port"], (1, 22, 443))
    (alert,) = alerts(built_in, refused(syns[~is_open]), connections(syns[is_open], closing=RST))
    assert alert.open_ports == (1, 22, 443)
    assert alert.reason.endswith("open: 1, 22, 443")


@pytest.mark.parametrize("name", ["SYN flood", "ddos_syn", "attack"])
def test_a_models_own_flood_class_catches_a_spoofed_flood(tmp_path, name):
    model = Model.load(rule_model(tmp_path / "own.onnx", "only_syn", [name]))

    events = detect(Pipeline(model, detectors=(ModelDetector,)), syn_flood(1000, 3, src=forged(3000)))
    assert [(each[0], each[2]) for each in started(events)] == [
        ("ddos" if name == "attack" else name, "10.0.0.2")
    ]


def test_equal_addresses_on_two_vlans_are_two_hosts(built_in):
    first = refused(probes(count=300, vlan_id=10))
    second = refused(probes(30_000, 300, vlan_id=20))
    assert [(each.kind, each.vlan) for each in alerts(built_in, first, second)] == [
        ("started", 10),
        ("started", 20),
    ]


def test_a_thinned_flood_keeps_its_figures_and_hides_no_scan(built_in):
    pipeline = Pipeline(built_in)
    flood = syn_flood(1000, 5, 20_000, src=forged(100_000))
    events = detect(pipeline, in_order(flood, probes(3000, 40, 50, src=7)))
    ends = {each.attack_class: each for each in events if each.kind == "ended"}
    assert pipeline.counters()["thinned_flows"] > 85_000
    assert 99_500 < ends["ddos"].flows == ends["ddos"].packets_to_server <= 100_040
    assert "from at least" in ends["ddos"].reason
    assert (ends["scan"].src_ip, ends["scan"].ports >= 38) == ("10.0.0.7", True)


def test_fast_guessing_is_neither_a_scan_nor_a_flood(built_in):
    guesses = (talk(n / 100, 21, *logins.ftp(b"password%d" % n, False)) for n in range(600))
    events = events_of(joined(guesses), Pipeline(built_in))
    assert [each.attack_class for each in events if each.is_alert] == ["bruteforce"]
