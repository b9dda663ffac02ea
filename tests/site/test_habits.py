import random

import msgspec
import pytest

from edge_ids.detectors.devices.habits import HabitDetector
from edge_ids.detectors.model import ModelDetector
from edge_ids.site.device import Device
from tests.site.household import DAY, DEVICE_DETECTORS, HOUR, MINUTE, ROUTER, START, Household, device, remote

PLUG, NEIGHBOUR, STRANGER = device(20), device(21), remote("185.10.10.10")
LATE = 2 * DAY + 600


def settled(days=3):
    return Household().routine(PLUG, end=days * DAY)


def times(period, jitter=0.0, calls=30, start=LATE, seed=0):
    rng = random.Random(seed)
    for _ in range(calls):
        yield start
        start += period * (1 + rng.uniform(-jitter, jitter))


def beacon(home, moments, client=PLUG, name="cdn.evil.example.net"):
    for time in moments:
        home.call(time, client, STRANGER, name=name)
    return home


def keep_alive(home, moments):
    home.look_up(LATE - 2, PLUG, "cdn.evil.example.net", STRANGER.address)
    connection = home.connect(LATE - 1, PLUG, STRANGER, 443)
    for time in moments:
        home.exchange(time, connection)
    return home


@pytest.mark.parametrize("form", [beacon, keep_alive])
@pytest.mark.parametrize("period", [10, 45, 130, HOUR])
def test_a_timer_to_a_new_server_is_one_c2_incident(sensor, form, period):
    (alert,) = sensor().play(form(settled(4), times(period, 0.3, seed=period)))
    assert (alert.attack_class, alert.src_mac, alert.dest_ip) == ("c2", PLUG.mac, STRANGER.address)
    assert "a new server: cdn.evil.example.net on TCP port 443" in alert.reason


def test_a_slow_keep_alive_is_no_move_of_a_sleeping_devices_cloud(sensor):
    home = Household().routine(PLUG)
    connection = home.connect(LATE - 1, PLUG, STRANGER, 443)
    for time in times(5 * MINUTE):
        home.exchange(time, connection)
    assert sensor(detectors=[HabitDetector]).classes(home) == ["c2"]


def test_calls_to_a_new_server_at_no_set_times_are_no_incident(sensor):
    rng = random.Random(1)
    assert sensor().play(beacon(settled(), (LATE + rng.uniform(0, 8 * HOUR) for _ in range(40)))) == []


def test_a_device_is_not_held_to_habits_that_have_not_settled(sensor):
    assert sensor().play(beacon(settled(), times(60, start=10 * HOUR))) == []


def test_a_laptop_never_settles(sensor):
    home, watching = settled(), sensor()
    for number in range(40):
        home.call(HOUR + 60 * number, PLUG, remote(f"60.0.0.{number + 1}"), name=f"www.site{number}.com")
    home.call(LATE, PLUG, NEIGHBOUR, 22)
    assert watching.play(beacon(home, times(60))) == []
    assert watching.devices.get(PLUG.mac).habits == "changing"


def test_a_settled_device_that_somebody_starts_to_browse_with_is_let_go(sensor):
    home = settled()
    for number in range(12):
        home.call(LATE + number, PLUG, remote(f"60.0.0.{number + 1}"), name=f"www.site{number}.com")
    assert sensor().play(beacon(home, times(30))) == []


@pytest.mark.parametrize(
    ("pieces", "size", "gap", "port"), [(1, 8_000_000, 0, 80), (100, 16_384, 3, 443), (40, 65_536, 10, 8080)]
)
def test_a_firmware_update_is_no_incident(sensor, pieces, size, gap, port):
    home = settled()
    home.call(LATE - 5, PLUG, remote("60.0.0.1"), name="check.updates.example.org")
    for time in times(gap, calls=pieces):
        home.call(time, PLUG, remote("60.0.0.2"), port, answer=size, name="firmware.cdn.example.io")
    home.lease(LATE + 500, PLUG)
    for second in range(8):
        home.send(LATE + 502 + 2 * second, PLUG, remote("60.0.0.3"), (50_000 + second, 123), 48)
    assert sensor().play(home) == []


def test_a_first_contact_with_a_neighbours_login_port_is_an_anomaly(sensor):
    home = settled()
    home.call(LATE, PLUG, ROUTER, 23)
    (alert,) = sensor().play(home)
    assert (alert.attack_class, alert.dest_ip) == ("anomaly", ROUTER.address)
    assert alert.reason == "a new peer: the login service of 192.168.1.1 on TCP port 23, 1 call"


@pytest.mark.parametrize(
    ("server", "port", "habit"), [(remote("52.1.0.7"), 6667, "a new service"), (NEIGHBOUR, 443, "a new peer")]
)
def test_a_new_service_or_peer_is_an_anomaly_once_it_is_repeated(sensor, server, port, habit):
    for calls, reasons in ((3, []), (6, [habit])):
        home = settled()
        for number in range(calls):
            home.call(LATE + 7 * number**2, PLUG, server, port)
        assert [each.reason.partition(":")[0] for each in sensor().play(home)] == reasons


def test_a_peer_that_gets_a_new_lease_is_not_new(sensor):
    home, moved = settled(), device(21, "192.168.1.77")
    home.lease(LATE - 10, moved)
    for time in range(0, 3 * DAY, 1200):
        home.call(time, PLUG, NEIGHBOUR if time < LATE else moved, 22)
    assert sensor().play(home) == []


@pytest.mark.parametrize("start", [4 * DAY + HOUR, 5 * DAY - 300])
def test_ten_times_the_usual_day_is_an_anomaly_and_three_times_is_not(sensor, start):
    for share, reasons in ((3, []), (10, ["volume: sent"])):
        home = Household()
        for time in range(0, 6 * DAY, HOUR):
            home.call(time, PLUG, remote("52.1.0.7"), request=4000)
        for number in range(24):
            home.call(start + 25 * number, PLUG, remote("52.1.0.7"), request=4000 * share)
        alerts = sensor().play(home)
        assert [each.reason[:12] for each in alerts] == reasons
    assert alerts[0].reason.endswith("against 94.9 kB on a usual day")


def test_a_device_that_only_ever_answered_is_held_to_that(sensor):
    home = Household()
    for time in range(0, 3 * DAY, HOUR):
        home.call(time, NEIGHBOUR, PLUG, 554)
    home.call(LATE + 3 * HOUR, PLUG, remote("60.0.0.1"), request=400_000, name="files.example.org")
    assert sensor().classes(beacon(home, times(60))) == ["c2", "anomaly"]


def test_a_connection_that_was_open_before_the_sensor_is_a_habit(sensor):
    home, broker = Household(), remote("52.9.9.1")
    for time in range(0, LATE, 10 * MINUTE):
        home.send(time, broker, PLUG, (8883, 51_000), 40, flags=24)
        home.send(time + 0.1, PLUG, broker, (51_000, 8883), 40, flags=24)
    home.look_up(LATE, PLUG, "mqtt.vendor.example.com", "52.9.9.2")
    for _ in range(8):
        connection = home.connect(LATE + 1, PLUG, remote("52.9.9.2"), 8883)
    for time in times(60, start=LATE + 2, calls=100):
        home.exchange(time, connection)
    watching = sensor()
    assert watching.play(home) == []
    assert watching.devices.get(PLUG.mac).settled


def test_an_attack_is_never_learned(sensor):
    home = settled()
    for number in range(200):
        home.send(
            HOUR + number / 10, PLUG, device(1000 + number, f"192.168.7.{number + 1}"), (50_000, 1), flags=2
        )
    home.call(HOUR - 1, PLUG, NEIGHBOUR, 23)
    watching = sensor(detectors=(ModelDetector, *DEVICE_DETECTORS))
    home.call(LATE, PLUG, NEIGHBOUR, 23)
    assert [each.attack_class for each in watching.play(home, batch=64)] == ["scan", "anomaly"]


def test_a_new_server_that_gives_no_cause_becomes_a_habit_and_a_beacon_never_does(sensor):
    home, watching = beacon(settled(8), times(HOUR, calls=140)), sensor()
    for day in range(2, 8):
        home.call(day * DAY + 900, PLUG, remote("60.0.0.1"), name="news.example.org")
    assert watching.classes(home) == ["c2"]
    states = {
        each.server: each.is_habit for each in watching.devices.get(PLUG.mac).contacts if not each.local
    }
    assert states == {"example.com": True, "example.org": True, "example.net": False}


def test_habits_and_a_slow_beacons_first_calls_survive_a_restart(sensor):
    before, after = sensor(), sensor()
    assert (
        before.play(beacon(Household().routine(PLUG), times(HOUR, calls=8, start=2 * DAY - 8 * HOUR))) == []
    )
    stored = msgspec.json.encode(before.devices.take_changes(int).devices)
    after.devices.restore(msgspec.json.decode(stored, type=list[Device]))
    after.pipeline.recall(before.pipeline.remember())
    moved, heir = device(20, "192.168.1.99"), device(21, PLUG.address)
    home = beacon(
        beacon(Household(), times(HOUR, calls=5, start=2 * DAY), moved), times(60, start=2 * DAY + 9), heir
    )
    assert [(each.attack_class, each.src_mac) for each in after.play(home)] == [("c2", PLUG.mac)]


@pytest.mark.parametrize("batch", [1, 37])
def test_results_do_not_depend_on_batching(sensor, batch):
    home = keep_alive(settled(), times(50, 0.2))
    home.call(LATE + HOUR, PLUG, NEIGHBOUR, 22)
    home.call(LATE + 2 * HOUR, PLUG, remote("52.1.0.7"), request=400_000)
    whole, pieces = sensor(), sensor()
    alerts = whole.play(home)
    assert [each.attack_class for each in alerts] == ["c2", "anomaly", "anomaly"]
    assert alerts[0].time // 1000 < START + LATE + 15 * 50
    assert pieces.play(home, batch) == alerts
    assert pieces.devices.get(PLUG.mac) == whole.devices.get(PLUG.mac)
