"""What learned habits catch in the public week-long captures, and what a year of them costs."""

import json
import random
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.harness import EDGE_IDS, Bench, environment, table
from edge_ids.batch.addresses import address_of, mac_of
from edge_ids.batch.arrays import join_records
from edge_ids.capture.files import CaptureFiles
from edge_ids.daemon.health import Health
from edge_ids.model.file import Model
from edge_ids.outputs.eve import Recorder
from edge_ids.pipeline import Pipeline
from edge_ids.response.keeper import Keeper
from edge_ids.settings import Settings
from tests.site.household import DAY, HOUR, MINUTE, START, Household, Node, device, remote

_CALLS = 30
_PERIODS = (10, 20, 45, 120, 300, 900, 1800, HOUR)


class Week(NamedTuple):
    path: Path
    start: float
    device: Node
    router: Node
    usual_day: float  # the median of the IP bytes that the device sent


class Trial(NamedTuple):
    kind: str
    attack_class: str
    target: Node
    deadline: float


def week_of(path: Path) -> Week:
    packets = join_records([traffic.packets.records() for traffic in CaptureFiles([path])])
    secure = packets[np.isin(packets["dst_port"], (443, 1883, 8883, 9999))][0]
    own = packets[packets["src_mac"] == secure["src_mac"]]
    days = np.bincount((own["time"] - packets["time"][0]) // (1000 * DAY), own["ip_size"])[:7]
    node = Node(str(address_of(secure, "src_ip")), mac_of(secure, "src_mac"))
    return Week(
        path, packets["time"][0] / 1000, node, Node("192.168.1.1", mac_of(secure, "dst_mac")), median(days)
    )


def _stranger(week: Week, rng: random.Random) -> Node:
    return remote(f"185.{rng.randrange(256)}.{rng.randrange(256)}.9", week.router)


def beacon(home: Household, week: Week, rng: random.Random, time: float, number: int) -> Trial:
    """To port 443 or an odd one, by name or by address, in many connections or in one."""
    server, port = _stranger(week, rng), rng.choice((443, 443, 80, 8443, rng.randrange(1024, 65_536)))
    period, jitter = _PERIODS[number % len(_PERIODS)], rng.choice((0, 0.1, 0.3, 0.3))
    if rng.random() < 0.6:
        home.look_up(time - 2, week.device, f"cdn.site{rng.randrange(10**6)}.net", server.address)
    connection = home.connect(time - 1, week.device, server, port) if rng.random() < 0.3 else None
    for _ in range(_CALLS):
        sizes = rng.randrange(100, 900), rng.randrange(50, 5000)
        if connection:
            home.exchange(time, connection, *sizes)
        else:
            home.call(time, week.device, server, port, *sizes)
        last, time = time, time + period * (1 + rng.uniform(-jitter, jitter))
    return Trial("A beacon, within 30 calls", "c2", server, last + 10)


def login(home: Household, week: Week, rng: random.Random, time: float, _: int) -> Trial:
    neighbour = device(rng.randrange(200, 250))
    home.call(time, week.device, neighbour, rng.choice((22, 23, 445, 3389)))
    return Trial("One contact with a neighbour's login port", "anomaly", neighbour, time + 10)


def upload(home: Household, week: Week, rng: random.Random, time: float, _: int) -> Trial:
    """At once, or spread over up to six hours."""
    server, pieces = _stranger(week, rng), rng.choice((1, 1, 5))
    times = sorted(time + rng.uniform(0, 6 * HOUR) * (pieces > 1) for _ in range(pieces))
    for each in times:
        home.call(each, week.device, server, request=round(10 * week.usual_day / pieces))
    return Trial("An upload of ten usual days", "anomaly", server, times[-1] + MINUTE)


def _alerts(*paths: Path) -> list[dict]:
    command = [EDGE_IDS, "replay", "--json", *map(str, paths)]
    lines = subprocess.run(command, check=True, capture_output=True, env=environment()).stdout.splitlines()
    return [record for record in map(json.loads, lines) if record["event_type"] == "alert"]


def trials(week: Week, folder: Path, plan: dict[Callable[..., Trial], int]) -> Iterator[tuple[Trial, bool]]:
    """Each attack starts on the fifth, sixth or seventh day."""
    for attack, count in plan.items():
        for number in range(count):
            rng, home = random.Random(f"{week.path.name} {attack.__name__} {number}"), Household(week.start)
            trial = attack(home, week, rng, rng.uniform(4 * DAY, 6.5 * DAY), number)
            added, merged = home.write(folder / "added.pcap"), folder / "merged.pcap"
            subprocess.run(["mergecap", "-F", "pcap", "-w", merged, week.path, added], check=True)
            yield trial, any(_is_of(alert, trial, week) for alert in _alerts(merged))


def _is_of(alert: dict, trial: Trial, week: Week) -> bool:
    in_time = datetime.fromisoformat(alert["timestamp"]).timestamp() <= week.start + trial.deadline + 1
    ends = alert["src_ip"], alert["dest_ip"], alert["alert"]["metadata"]["class"]
    return in_time and ends == (week.device.address, trial.target.address, [trial.attack_class])


def weeks(bench: Bench) -> str:
    """Alerts in seven honest weeks, and attacks added to them."""
    paths = sorted(bench.public("captures/benign/fit-iot").glob("*.pcap"))
    tried, caught = Counter[str](), Counter[str]()
    for path in paths:
        for trial, is_caught in trials(week_of(path), bench.work, {beacon: 8, login: 2, upload: 3}):
            tried[trial.kind] += 1
            caught[trial.kind] += is_caught
    honest = (f"Nothing added, {len(paths)} weeks", f"{sum(len(_alerts(path)) for path in paths)} alerts")
    return table(
        ["Trial", "Reported"], [honest, *((kind, f"{caught[kind]} of {tried[kind]}") for kind in tried)]
    )


def day_of(number: int, devices: int) -> Household:
    """Devices whose clouds and leases keep changing, a laptop, and a guest whose MAC is new each day."""
    home, rng = Household(START + number * DAY), random.Random(number)
    for index in range(devices):
        node = device(index + 2, f"10.0.{number // 30 % 2}.{(index + number // 30) % 250 + 2}")
        home.lease(290 + 20 * index, node, f"plug-{index}")
        for time in range(300 + 20 * index, DAY, 4 * HOUR):
            cloud = remote(f"52.{index % 20}.{rng.randrange(256)}.{rng.randrange(1, 255)}")
            home.call(time, node, cloud, name=f"api.vendor{index % 20}.com")
    guest = Node(f"10.0.2.{number % 200 + 2}", f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}")
    for node in (device(1000, "10.0.3.2"), guest):
        for _ in range(50):
            server = remote(f"60.{rng.randrange(256)}.{rng.randrange(256)}.1")
            home.call(rng.uniform(9, 17) * HOUR, node, server, name=f"www.site{rng.randrange(10**5)}.com")
    return home


class Day(NamedTuple):
    devices: int
    megabytes: float  # resident
    store_megabytes: float
    written_megabytes: float  # so far
    alerts: int
    unhealthy_hours: int


def simulate(folder: Path, days: int, devices: int) -> Iterator[Day]:
    """The daemon's pipeline, store and health, fed an hour at a time in place of a live link."""

    def from_proc(file: str, name: str) -> int:
        return int(re.search(rf"\b{name}:\s+(\d+)", Path(f"/proc/self/{file}").read_text())[1])

    state, capture = folder / "state", folder / "day.pcap"
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir(parents=True)
    pipeline, health, written, unhealthy = Pipeline(Model.load(None)), Health(), 0, 0
    with closing(Keeper(Settings(state_dir=state), pipeline, Recorder("gate", ""))) as keeper:
        for number in range(days):
            day_of(number, devices).write(capture)
            before = from_proc("io", "write_bytes")
            for traffic in CaptureFiles([capture]):
                hours = traffic.frames["time"] // (1000 * HOUR)
                for hour in np.unique(hours):
                    piece = traffic.take(hours == hour)
                    now = int(piece.frames["time"][-1])
                    keeper.keep(piece, now, pipeline.feed(piece, now))
                    keeper.flush()
                    counters = pipeline.counters() | keeper.counters()
                    health.update(
                        now / 1000, counters | {"packets_read": counters["packets"]}, keeper.problems()
                    )
                    unhealthy += bool(health.problems)
            written += from_proc("io", "write_bytes") - before
            stored = sum(each.stat().st_size for each in state.rglob("*") if each.is_file())
            resident = from_proc("status", "VmRSS") * 1024
            yield Day(
                counters["devices"],
                resident / 1e6,
                stored / 1e6,
                written / 1e6,
                counters["alerts"],
                unhealthy,
            )


def year(bench: Bench) -> str:
    """Memory, store and health over a simulated year of 200 devices."""
    days = list(simulate(bench.work / "year", 365, 200))
    rows = (
        (
            number,
            day.devices,
            f"{day.megabytes:.0f} MB",
            f"{day.store_megabytes:.1f} MB",
            f"{(day.written_megabytes - days[number - 8].written_megabytes) / 7:.1f} MB",
            day.alerts,
            day.unhealthy_hours,
        )
        for number, day in ((number, days[number - 1]) for number in (8, 30, 90, 180, 270, 365))
    )
    return table(["Day", "Devices", "Memory", "Store", "Written a day", "Alerts", "Unhealthy hours"], rows)
