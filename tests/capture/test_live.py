import time

import numpy as np
import pytest

from edge_ids.capture import live, live_clock
from edge_ids.capture.live import CALM_MS, TICK_MS, LiveCapture
from edge_ids.decode.packets import NO_PACKETS, Packets
from tests.support.frames import tcp_frame
from tests.support.waiting import until

YEAR_MS = 365 * 86_400_000


@pytest.fixture
def wire(site):
    """The site, with this thread on the gateway and two more cables that carry only what is injected."""
    for name in ("a", "b"):
        site.gateway.cable(site.peer, f"tap_{name}", addressed=False)
    with site.gateway.entered():
        yield site


def probes(ports):
    return [tcp_frame(1, 2, 40_000, port) for port in ports]


def drained(capture):
    polls = list(capture.drain())
    times = [moment for traffic, now in polls for moment in (*traffic.frames["time"], now)]
    assert times == sorted(times)
    return Packets.join([NO_PACKETS, *(traffic.packets for traffic, _ in polls)])


def test_two_interfaces_give_one_ordered_stream(wire):
    with LiveCapture(["tap_a", "tap_b"], "tcp and not port 7") as capture:
        for port in range(1, 13):
            wire.peer.inject(probes([port, port]), "tap_a" if port % 2 else "tap_b")
            time.sleep(0.002)
        assert list(drained(capture)["dst_port"]) == sorted([*range(1, 7), *range(8, 13)] * 2)
        assert capture.counters()["packets_read"] == 22


@pytest.mark.parametrize("outage", ["down", "deleted", "swapped unnoticed"])
def test_capture_goes_on_after_an_outage(wire, outage):
    with LiveCapture(["tap_a"]) as capture:
        link = capture.feeds[0].link
        wire.peer.inject(probes([1]), "tap_a")
        assert len(drained(capture)) == 1
        wire.gateway.ip("link set tap_a down" if outage == "down" else "link delete tap_a")
        if outage != "swapped unnoticed":
            until(lambda: capture.poll(50) and link.state == ("down" if outage == "down" else "missing"))
        if outage == "down":
            wire.gateway.ip("link set tap_a up")
        else:
            wire.gateway.cable(wire.peer, "tap_a", addressed=False)
        until(lambda: wire.peer.inject(probes([2]), "tap_a") or len(capture.poll(50)[0]))
        assert link.packets >= 2


def test_what_a_calm_link_holds_survives_a_flap(wire, monkeypatch):
    monkeypatch.setattr(live, "_CALM_AFTER_MS", -1)
    monkeypatch.setattr(live, "CALM_MS", 1000 * CALM_MS)
    with LiveCapture(["tap_a"]) as capture:
        wire.peer.inject(probes([1, 2]), "tap_a")
        until(capture.feeds[0].link.fullness)
        wire.gateway.ip("link set tap_a down", "link set tap_a up")
        until(lambda: capture.poll() and not capture.feeds[0].link.is_in_doubt())
        assert list(drained(capture)["dst_port"]) == [1, 2]


def next_traffic(capture, **options):
    while not len(traffic := capture.poll(**options)[0]):
        pass
    return traffic


def test_a_poll_waits_for_its_tick_unless_much_has_come(wire):
    with LiveCapture(["tap_a"], buffer_megabytes=4) as capture:
        began = time.monotonic()
        capture.poll(0)
        wire.peer.inject(probes(range(1, 1000)), "tap_a")
        capture.poll()
        assert time.monotonic() - began > 0.99 * TICK_MS / 1000
        wire.peer.inject(probes(range(15_000)), "tap_a")
        assert len(next_traffic(capture, tick_ms=600_000)) > 5_000
        assert not capture.is_tick


@pytest.mark.parametrize("ending", ["scan", "wanted"])
def test_a_calm_link_keeps_its_frames_until_something_is_urgent(wire, monkeypatch, ending):
    monkeypatch.setattr(live, "CALM_MS", 1000 * CALM_MS)
    with LiveCapture(["tap_a"]) as capture:
        while capture.poll() and capture.is_tick:  # until the calm begins
            pass
        wire.peer.inject(probes([1] * 500), "tap_a")  # a burst, but of one conversation
        assert [len(capture.poll()[0]) for _ in range(2)] == [0, 0]
        if ending == "scan":
            wire.peer.inject(probes(range(2, 22)), "tap_a")
        traffic = next_traffic(capture, pause=lambda seconds: time.sleep(seconds) or ending == "wanted")
        assert (len(traffic), capture.is_tick) == (520 if ending == "scan" else 500, True)


@pytest.mark.parametrize("step", [5 * YEAR_MS, -YEAR_MS, 3000, -3000])
def test_a_clock_step_keeps_the_gaps_between_packets(monkeypatch, step):
    start, steady, stepped = 1_700_000_000_000, 0, 0
    monkeypatch.setattr(live_clock, "_steady_ms", lambda: steady)
    monkeypatch.setattr(live_clock, "_calendar_ms", lambda: start + steady + stepped)
    clock = live_clock.LiveClock()
    steady, stepped = 400, step
    stamps = start + np.array([50, 100, 200 + step, 300 + step])  # the step fell between the middle two
    assert list(clock.place(stamps, floor=start) - start) == [50, 100, 200, 300]
    assert clock.now() == start + 400
    assert clock.wall_time(clock.now()) == start + 400 + step
    assert list(clock.place(np.array([start + 50 * YEAR_MS]), floor=start)) == [start + 400]
