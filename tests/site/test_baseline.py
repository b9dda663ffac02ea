import json
import tracemalloc
from pathlib import Path

import pytest

from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.packets import SYN, TCP, UDP
from edge_ids.detectors.model import ModelDetector
from edge_ids.errors import EdgeIdsError
from edge_ids.pipeline import Pipeline
from edge_ids.site.baseline import Baseline, Routine
from edge_ids.site.learning import Learner
from tests.site.household import DEVICE_DETECTORS, HOUR, MINUTE, Household, device, remote

PLUG, BROKER, STRANGER = device(20), device(10), remote("185.10.10.10")
SCAN, FLOOD, BEACON = 1, 2, 4
DETECTORS = (ModelDetector, *DEVICE_DETECTORS)
# Written by `learn` of the first release, from `usual()` with a poll of port 4 every second.
RELEASED = Path(__file__).parents[1] / "released/baseline-1.json"


def usual(end=HOUR):
    """A device that reports to a cloud and a broker."""
    home = Household().routine(PLUG, end=end, every=end // 60)
    for time in range(0, end, end // 60):
        home.call(time + 5, PLUG, BROKER, 1883)
    return home


def calls(home, count, server, port, start=600, gap=0.5, client=PLUG, **sizes):
    for number in range(count):
        home.call(start + gap * number, client, server, port, **sizes)
    return home


@pytest.fixture
def learn(tmp_path, by_port):
    def run(home):
        pipeline = Pipeline(by_port, detectors=DETECTORS, witness=lambda _, found: learner.observe(found))
        learner = Learner(pipeline.site)
        for traffic in CaptureFiles([home.write(tmp_path / "learned.pcap")]):
            learner.hear(pipeline.feed(traffic, int(traffic.frames["time"][-1])))
        learner.hear(pipeline.finish())
        return learner.baseline()

    return run


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(
    ("extra", "habit"),
    [
        ({"count": 20, "server": remote("52.7.7.7"), "port": 443}, None),
        ({"count": 20, "server": STRANGER, "port": 23, "client": device(77)}, None),
        ({"count": 20, "server": STRANGER, "port": 23}, "a new service"),
        ({"count": 20, "server": device(9), "port": 1883}, "a new peer"),
        ({"count": 2000, "server": BROKER, "port": 1883, "gap": 0.05}, "volume"),
        ({"count": 1, "server": BROKER, "port": 1883, "request": 4_000_000}, "volume"),
    ],
    ids=["new cloud address", "unknown device", "new service", "new peer", "many flows", "upload"],
)
def test_a_departure_from_a_baseline_is_an_anomaly_at_once(sensor, learn, released, extra, habit):
    baseline = Baseline.load(RELEASED) if released else learn(usual())
    alerts = sensor(baseline).play(calls(usual(), **extra))
    assert [(each.attack_class, each.reason.partition(":")[0]) for each in alerts] == [
        ("anomaly", habit)
    ] * bool(habit)


def test_a_released_baseline_opens_whole(sensor):
    baseline, stored = Baseline.load(RELEASED), json.loads(RELEASED.read_text())["devices"][PLUG.address]
    profile = baseline.profile(PLUG.address)
    assert set(profile.services) == {(TCP, 443), (TCP, 1883), (UDP, 53), (TCP, BEACON)}
    assert (profile.peers, profile.peak_flows, profile.peak_bytes) == (
        stored["peers"],
        stored["peak_flows"],
        stored["peak_bytes"],
    )
    assert baseline.routines == [Routine("c2", PLUG.address, STRANGER.address, TCP, BEACON)]
    assert sensor(baseline, DETECTORS).play(calls(usual(), 300, STRANGER, BEACON, gap=1)) == []


def test_a_baseline_follows_the_mac_and_knows_servers(sensor, learn):
    moved, heir = device(20, "192.168.1.99"), device(21, PLUG.address)
    home = calls(calls(Household(), 20, STRANGER, 443, gap=30, client=moved), 20, STRANGER, 23, client=heir)
    assert [(each.attack_class, each.src_mac) for each in sensor(learn(usual())).play(home)] == [
        ("c2", PLUG.mac)
    ]


def test_a_scan_during_learning_is_not_learned(learn):
    home = calls(usual(), 5, device(50), 23, start=1799, gap=0.01)
    for number in range(2000):
        home.send(
            1800 + number / 100, PLUG, remote(f"60.0.{number >> 8}.{number & 255}"), (50_000, SCAN), flags=SYN
        )
    assert learn(home).profile(PLUG.mac) == learn(usual()).profile(PLUG.mac)


def test_what_is_flagged_all_through_learning_is_usual_but_only_between_those_hosts(sensor, learn):
    polling = calls(usual(), 1800, STRANGER, BEACON, start=0, gap=2)
    baseline = learn(polling)
    assert sensor(None, DETECTORS).classes(polling) == ["c2"]
    assert sensor(baseline, DETECTORS).classes(polling) == []
    assert sensor(baseline, DETECTORS).classes(calls(usual(), 100, remote("185.10.10.11"), BEACON)) == ["c2"]


def test_two_short_floods_far_apart_are_not_usual(learn):
    home = usual(24 * HOUR)
    for start in (HOUR, 22 * HOUR):
        for number in range(1000):
            home.send(start + number / 200, PLUG, BROKER, (2000 + number, FLOOD), flags=SYN)
    baseline = learn(home)
    assert baseline.routines == []
    assert baseline.profile(PLUG.mac) == learn(usual(24 * HOUR)).profile(PLUG.mac)


def test_a_connection_that_was_open_before_learning_is_learned(learn):
    home = Household()
    for time in range(0, HOUR, MINUTE):
        home.exchange(time, (BROKER, PLUG, (1883, 51_000)))
    profile = learn(home).profile(PLUG.mac)
    assert (profile.services, profile.peers) == ([(TCP, 1883)], [BROKER.mac])


def test_a_device_that_keeps_finding_services_is_not_held_to_them(sensor, learn):
    home = usual()
    for number in range(30):
        home.call(120 * number, PLUG, STRANGER, 5000 + number)
    assert sensor(learn(home)).play(calls(usual(), 20, STRANGER, 23)) == []


def test_a_full_baseline_takes_little_more_memory_than_its_file(tmp_path):
    peers, services = [f"10.1.1.{n}" for n in range(256)], [[6, 1000 + n] for n in range(256)]
    profile = {"services": services, "peers": peers, "peak_flows": 1, "peak_bytes": 1}
    devices = {f"10.0.0.{number}": profile for number in range(256)}
    path = tmp_path / "full.json"
    path.write_text(
        json.dumps({"format_version": 1, "learned_seconds": 1, "routines": [], "devices": devices})
    )
    tracemalloc.start()
    baseline = Baseline.load(path)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1.5 * path.stat().st_size
    assert baseline.profile("10.0.0.255").peers == peers


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a baseline"),
        ('{"format_version": 1}', "not a baseline"),
        ('{"format_version": 3, "other": []}', "newer format 3"),
        (RELEASED.read_text().replace('"192.168.1.20":', '"lamp":'), "'lamp'"),
        (RELEASED.read_text().replace("[6,443]", "[6,70000]"), "65535"),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, content, cause):
    (tmp_path / "baseline.json").write_text(content)
    with pytest.raises(EdgeIdsError, match=cause):
        Baseline.load(tmp_path / "baseline.json")


def test_an_endless_file_is_refused():
    with pytest.raises(EdgeIdsError, match="over the limit"):
        Baseline.load(Path("/dev/zero"))
