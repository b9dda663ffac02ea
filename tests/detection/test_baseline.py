import msgspec
import numpy as np
import pytest

from edge_ids.decode.packets import TCP, UDP
from edge_ids.detectors.learning import Learner
from edge_ids.errors import EdgeIdsError
from edge_ids.pipeline import Pipeline
from edge_ids.site.baseline import Baseline
from tests.builders import detect, in_order, packets, probes

CLOUD = (20 - 10) << 24
SCAN, BEACON = 1, 4
HOUR = 3_600_000


def habits():
    """An hour of a device that reports to a cloud and a broker."""
    return in_order(
        probes(count=60, gap=60_000, dst=CLOUD + np.arange(60), dst_port=443),
        probes(count=60, gap=60_000, dst_port=1883),
    )


def learned(model, *parts):
    learner = Learner(())
    events = detect(Pipeline(model, witness=learner), in_order(habits(), *parts))
    return learner.baseline(events), [each for each in events if each.kind == "started"]


def alerts(model, baseline, *parts):
    events = detect(Pipeline(model, baseline=baseline), in_order(habits(), *parts))
    return [(each.attack_class, each.src_ip) for each in events if each.kind == "started"]


@pytest.mark.parametrize(
    ("extra", "departs"),
    [
        (probes(count=20, dst=CLOUD + 999, dst_port=443), False),
        (probes(count=20, src=77, dst_port=23), False),
        (probes(count=20, dst=CLOUD, dst_port=23), True),
        (probes(count=20, dst=9, dst_port=1883), True),
        (probes(count=600, dst=CLOUD, dst_port=443), True),
        (packets(5000 + 10 * np.arange(20_000), dst=CLOUD, dst_port=443, ip_size=1500), True),
    ],
    ids=["new cloud address", "unknown device", "new service", "new local peer", "many flows", "upload"],
)
def test_a_departure_from_habits_is_an_anomaly(by_port, extra, departs):
    baseline, _ = learned(by_port)
    assert alerts(by_port, baseline, extra) == [("anomaly", "10.0.0.1")] * departs


def test_a_scan_during_learning_is_reported_and_not_learned(by_port):
    unflagged_start = probes(HOUR // 2, count=5, dst=50 + np.arange(5), dst_port=23)
    scan = probes(HOUR // 2 + 100, count=2000, dst=100 + np.arange(2000), dst_port=SCAN)
    baseline, reported = learned(by_port, unflagged_start, scan)
    assert [each.attack_class for each in reported] == ["scan"]
    assert baseline.devices == learned(by_port)[0].devices
    assert alerts(by_port, baseline, unflagged_start, scan) == [("scan", "10.0.0.1")]


def test_what_is_flagged_all_through_learning_is_usual_but_only_between_those_hosts(by_port):
    polling = probes(count=3600, gap=1000, dst=CLOUD, dst_port=BEACON)
    baseline, _ = learned(by_port, polling)
    assert alerts(by_port, None, polling) == [("c2", "10.0.0.1")]
    assert alerts(by_port, baseline, polling) == []
    assert alerts(by_port, baseline, probes(count=100, dst=CLOUD + 1, dst_port=BEACON)) == [
        ("c2", "10.0.0.1")
    ]
    assert learned(by_port, polling[:600])[0].routines == []


def test_a_device_that_keeps_finding_services_is_not_held_to_them(by_port):
    roaming = probes(count=30, gap=120_000, dst=CLOUD, dst_port=5000 + np.arange(30), protocol=UDP)
    baseline, _ = learned(by_port, roaming)
    assert alerts(by_port, baseline, probes(count=20, dst=CLOUD, dst_port=23)) == []


def test_a_stored_baseline_of_format_1_opens(tmp_path, by_port):
    path = tmp_path / "baseline.json"
    path.write_text(
        '{"format_version": 1, "learned_seconds": 60, "routines": [], "devices": {"10.0.0.1": '
        '{"services": [[6, 443], [6, 1883]], "peers": ["10.0.0.2"], "peak_flows": 10, "peak_bytes": 600}}}'
    )
    assert Baseline.load(path).devices["10.0.0.1"].services == [(TCP, 443), (TCP, 1883)]
    baseline, _ = learned(by_port)
    path.write_bytes(msgspec.json.encode(baseline))
    assert Baseline.load(path) == baseline


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a baseline"),
        ('{"format_version": 1}', "not a baseline"),
        ('{"format_version": 2, "other": []}', "newer format 2"),
        (
            '{"format_version": 1, "learned_seconds": 1, "routines": [], "devices": {"lamp": '
            '{"services": null, "peers": null, "peak_flows": 1, "peak_bytes": 1}}}',
            "'lamp'",
        ),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, content, cause):
    (tmp_path / "baseline.json").write_text(content)
    with pytest.raises(EdgeIdsError, match=cause):
        Baseline.load(tmp_path / "baseline.json")
