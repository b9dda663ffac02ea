from ipaddress import ip_network

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_ids.decode.packets import ACK, RST, UDP
from edge_ids.decode.traffic import NO_TRAFFIC
from edge_ids.detectors.base import Detector
from edge_ids.detectors.model import ModelDetector
from edge_ids.errors import EdgeIdsError
from edge_ids.flows.timeouts import Timeouts
from edge_ids.incidents.policy import IgnoreRule, Policy
from edge_ids.model.file import Model
from edge_ids.pipeline import Pipeline
from tests.builders import as_traffic, detect, in_order, packets, probes, started
from tests.support.models import rule_model

SCAN, FLOOD, LOGIN = 1, 2, 3
PUBLIC = (20 - 10) << 24  # hosts from here on are in 20.0.0.0/8


def alone(model, policy=Policy()):  # noqa: B008
    return Pipeline(model, policy, detectors=(ModelDetector,))


def test_a_scan_gives_one_alert_with_its_figures_and_ends_by_the_clock(silent_scan):
    pipeline = Pipeline(silent_scan)
    mac = np.void(bytes.fromhex("020000000001"))
    assert pipeline.feed(as_traffic(probes(count=412, gap=0, src_mac=mac)), 1000) == []
    (alert,) = pipeline.feed(NO_TRAFFIC, 2300)
    assert (alert.kind, alert.src_ip, alert.dest_ip) == ("started", "10.0.0.1", "10.0.0.2")
    assert (alert.src_mac, alert.dest_mac, alert.first_seen) == ("02:00:00:00:00:01", None, 1000)
    assert alert.reason == "412 ports in 0.1 s, 412 unanswered"
    assert pipeline.feed(NO_TRAFFIC, 300_000) == []
    (end,) = pipeline.feed(NO_TRAFFIC, 302_000)
    assert (end.kind, end.incident, end.flows) == ("ended", alert.incident, 412)
    assert pipeline.counters()["open_incidents"] == 0


@pytest.mark.parametrize(
    ("count", "gap", "sensitivity", "alerts"),
    [(15, 1, 1, 0), (15, 1, 2, 1), (25, 1, 1, 1), (25, 1, 0.5, 0), (500, 9000, 1, 0)],
)
def test_evidence_fades_and_sensitivity_scales_it(silent_scan, count, gap, sensitivity, alerts):
    events = detect(alone(silent_scan, Policy(sensitivity)), probes(count=count, gap=gap))
    assert len(started(events)) == alerts


def test_a_long_flood_gives_reminders_at_growing_intervals(by_port):
    flood = probes(count=36_000, gap=50, dst_port=FLOOD, src=100 + np.arange(36_000))
    events = detect(alone(by_port), flood)
    assert [each.kind for each in events] == ["started", "reminder", "reminder", "reminder", "ended"]
    assert np.diff([each.time for each in events[:-1]]) == pytest.approx([60_000, 240_000, 960_000], abs=500)
    assert (events[-1].attack_class, events[-1].dest_ip, events[-1].flows) == ("ddos", "10.0.0.2", 36_000)
    assert "at least 10,000 sources" in events[-1].reason


def test_a_flood_in_one_flow_counts_by_its_volume(by_port):
    flood = packets(np.full(2000, 1000), dst_port=FLOOD, protocol=UDP)
    assert started(detect(alone(by_port), flood)) == [("dos", "10.0.0.1", "10.0.0.2")]
    assert started(detect(alone(by_port), flood[:100])) == []


def test_a_victims_replies_do_not_make_it_an_attacker(by_port):
    flood = probes(count=500, dst_port=FLOOD)
    resets = probes(count=500, src=2, dst=100 + np.arange(500), dst_port=SCAN, tcp_flags=RST | ACK)
    assert started(detect(alone(by_port), in_order(resets, flood))) == [("dos", "10.0.0.1", "10.0.0.2")]
    own_scan = probes(count=500, src=2, dst=100 + np.arange(500), dst_port=SCAN)
    assert started(detect(alone(by_port), in_order(own_scan, flood)))[0][:2] == ("scan", "10.0.0.2")


def test_logins_are_password_guessing_only_if_they_hang_up(by_port):
    logins, hang_ups = probes(dst_port=LOGIN), probes(1005, dst_port=LOGIN, tcp_flags=RST)
    assert started(detect(alone(by_port), logins)) == []
    assert len(started(detect(alone(by_port), in_order(logins, hang_ups)))) == 1


def test_noise_from_countless_sources_does_not_hide_a_scanner(by_port):
    noise = probes(
        count=60_000, gap=1, dst_port=SCAN, src=100 + np.arange(60_000), tcp_flags=ACK, payload_size=9
    )
    pipeline = alone(by_port)
    events = detect(
        pipeline, in_order(noise, probes(count=60, gap=1000, dst=200_000 + np.arange(60), dst_port=SCAN))
    )
    assert [each.src_ip for each in events if each.attack_class == "scan"][:1] == ["10.0.0.1"]
    assert pipeline.counters()["shed_evidence"] > 40_000


@pytest.mark.parametrize(("homes", "named"), [((ip_network("10.0.0.0/8"),), 0), ((), 8)])
def test_outside_scanners_are_summed_up_and_a_local_one_is_not(silent_scan, homes, named):
    outside = [probes(1000 + 2000 * number, src=PUBLIC + number) for number in range(30)]
    events = detect(alone(silent_scan, Policy(home_networks=homes)), in_order(*outside, probes(70_000)))
    ends = [each for each in events if each.kind == "ended"]
    assert [each.sources for each in ends if each.background] == [30 - named]
    assert [each.src_ip for each in ends if not each.background][named:] == ["10.0.0.1"]


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        (IgnoreRule(src=ip_network("10.0.0.1")), True),
        (IgnoreRule(src=ip_network("10.0.0.2")), False),
        (IgnoreRule(dest=ip_network("10.0.0.0/30"), port=FLOOD), True),
        (IgnoreRule(dest=ip_network("10.0.0.0/30"), port=80), False),
        (IgnoreRule(host=ip_network("10.0.0.2")), True),
        (IgnoreRule(host=ip_network("a00::/8")), False),
        (IgnoreRule(mac=b"\2\0\0\0\0\1"), True),
        (IgnoreRule(mac=b"\2\0\0\0\0\2"), False),
        (IgnoreRule(attack_class="ddos"), True),
        (IgnoreRule(attack_class="scan"), False),
    ],
)
def test_ignore_rules_suppress_and_count(by_port, rule, covers):
    pipeline = alone(by_port, Policy(ignore=(rule,)))
    events = detect(pipeline, probes(dst_port=FLOOD, src_mac=np.void(b"\2\0\0\0\0\1")))
    assert (len(started(events)), pipeline.counters()["ignored_flows"]) == ((0, 100) if covers else (1, 0))


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), batch=st.integers(20, 500), urgent=st.booleans())
def test_events_do_not_depend_on_batching(by_port, seed, batch, urgent):
    rng = np.random.default_rng(seed)
    bursts = [
        probes(
            rng.integers(2_000_000),
            rng.integers(5, 200),
            rng.choice([1, 100, 3000]),
            src=10 + host,
            dst=host,
            dst_port=port,
        )
        for host, port in zip(rng.integers(1, 3, 8) * 2, rng.integers(1, 3, 8), strict=True)
    ]
    for number, burst in enumerate(bursts):
        burst["src_port"] += 300 * number
        burst["dst_ip"] += burst["dst_port"][:, None] * np.array([256, 0], np.uint64)
    stream = in_order(*bursts)

    def told(events):
        return sorted((each.time, each.kind, each.attack_class, each.src_ip) for each in events)

    assert told(detect(Pipeline(by_port), stream, batch, urgent=urgent)) == told(
        detect(Pipeline(by_port), stream)
    )


def test_a_reload_keeps_open_incidents_and_a_refused_one_changes_nothing(silent_scan, tmp_path):
    pipeline = Pipeline(silent_scan)
    assert len(pipeline.feed(as_traffic(probes()), 5000)) == 1
    slower = Model.load(rule_model(tmp_path / "slower.onnx", timeouts=Timeouts(60, 600)))
    with pytest.raises(EdgeIdsError, match="restart"):
        pipeline.reconfigure(slower, Policy(), None)
    with pytest.raises(EdgeIdsError, match="sttl"):
        pipeline.reconfigure(Model.load(rule_model(tmp_path / "other.onnx", "sttl")), Policy(), None)
    pipeline.reconfigure(Model.load(rule_model(tmp_path / "tcp.onnx", "is_tcp")), Policy(), None)
    (end,) = detect(pipeline, probes(6000, src_port=5))
    assert (end.kind, end.flows) == ("ended", 200)


def test_a_rule_ends_at_its_time_on_the_calendar(by_port):
    rule = IgnoreRule(attack_class="dos", until=1_000_000 + 60_000)
    pipeline = Pipeline(by_port, Policy(ignore=(rule,)), wall_time=lambda time: time + 1_000_000)
    early, late = (probes(start, dst_port=FLOOD, src=start) for start in (1000, 70_000))
    assert started(detect(pipeline, in_order(early, late))) == [("dos", "10.1.17.112", "10.0.0.2")]


def test_a_mute_ends_its_incident_at_once_and_counts_what_it_hides(by_port):
    pipeline, rule = alone(by_port), IgnoreRule(src=ip_network("10.0.0.1"), attack_class="dos")
    assert len(pipeline.feed(as_traffic(probes(dst_port=FLOOD)), 5000)) == 1
    pipeline.mute([rule])
    assert [each.kind for each in pipeline.feed(NO_TRAFFIC, 5100)] == ["ended"]
    assert pipeline.feed(as_traffic(probes(200_000, dst_port=FLOOD)), 205_000) == []
    assert pipeline.hidden == {rule: 100}
    pipeline.mute([])
    assert len(started(detect(pipeline, probes(400_000, dst_port=FLOOD)))) == 1


def test_a_live_pipeline_outlives_a_detectors_bug_and_a_replay_does_not(silent_scan, caplog):
    class Buggy(Detector):
        def inspect(self, seen):
            raise ZeroDivisionError

    live = Pipeline(silent_scan, detectors=(Buggy, ModelDetector), hurried=True)
    assert started(detect(live, probes())) == [("scan", "10.0.0.1", "10.0.0.2")]
    assert live.counters()["detector_faults"] == len(caplog.records) > 0
    with pytest.raises(ZeroDivisionError):
        detect(Pipeline(silent_scan, detectors=(Buggy,)), probes())
