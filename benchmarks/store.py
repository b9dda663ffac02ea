"""What the site store costs: the commands on a large one, its writes, and the ring of evidence."""

import random
import re
import shutil
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from scapy.packet import Raw

from benchmarks.harness import EDGE_IDS, Bench, table
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.incidents.classes import CLASSES
from edge_ids.model.file import Model
from edge_ids.outputs.eve import Recorder
from edge_ids.pipeline import Pipeline
from edge_ids.response.keeper import Keeper
from edge_ids.response.ring import HeaderRing
from edge_ids.settings import Settings
from edge_ids.site.device import DAY_MS, MINUTE_MS
from edge_ids.site.store.database import STORE_FILE
from edge_ids.site.store.decisions import now
from tests.site.store.filling import device, fill, incident
from tests.support.events import event
from tests.support.frames import tcp_frame, traffic_of


def _devices(count: int, servers: int) -> list:
    names = [f"api{number}.cloud.example" for number in range(servers)]
    return [device(number, names, dhcp_name=f"plug-{number}") for number in range(count)]


def _large_store(folder: Path) -> Path:
    if not (folder / STORE_FILE).exists():
        rng, devices = random.Random(0), _devices(4096, 64)
        incidents = []
        for number in range(100_000):
            kind, source = rng.choice(list(CLASSES.values())), rng.choice(devices)
            told = {
                "attack_class": kind.name,
                "title": kind.signature.title,
                "severity": kind.signature.severity,
            }
            sender = {"src_ip": source.addresses[0], "src_mac": source.mac, "src_name": source.name}
            incidents.append(incident(number, now() - (100_000 - number) * 3 * MINUTE_MS, **told, **sender))
        fill(folder, incidents, devices)
    return folder


def answers(bench: Bench) -> str:
    """The commands on a store of 100,000 incidents and 4,096 devices."""
    folder = _large_store(bench.work / "large-store")
    commands = [
        "incidents",
        "incidents --json",
        "incidents --device plug-7",
        f"incidents {incident(5).short_id}",
        "devices",
        "devices --json",
        "devices plug-7",
        "report --out page.html",
    ]
    rows = [
        (f"`{each}`", bench.measure([EDGE_IDS, *each.split(), "--state-dir", folder])) for each in commands
    ]
    return table(
        [f"Command, on {(folder / STORE_FILE).stat().st_size / 1e6:.0f} MB", "CPU time, memory"], rows
    )


def upkeep(bench: Bench) -> str:
    """What a day of 200 devices writes, and the time that the ring of evidence takes."""
    rows = [
        (
            "Written in a day: 200 devices of 8 servers, 24 incidents",
            f"{_written(bench.work / 'day') / 1e6:.0f} MB",
        ),
        ("The ring, at 10 packets a second", f"{_ring_share(2, 200):.3%} of a core"),
        ("The ring, at 120,000 packets a second", f"{_ring_share(12_000, 100):.2%} of a core"),
    ]
    return table(["Cost", "Measured"], rows)


def _written(folder: Path) -> int:
    """On the second day, journal included. The detectors' memory is empty."""

    def so_far() -> int:
        return int(re.search(r"\bwrite_bytes: (\d+)", Path("/proc/self/io").read_text())[1])

    shutil.rmtree(folder, ignore_errors=True)
    pipeline, began = Pipeline(Model.load(None)), now()
    state = Settings(state_dir=fill(folder, devices=_devices(200, 8)))
    with closing(Keeper(state, pipeline, Recorder("gate", ""))) as keeper:
        for moment in range(began, began + 2 * DAY_MS, 5 * MINUTE_MS):
            if moment == began + DAY_MS:
                before = so_far()
            for each in pipeline.site.devices:
                pipeline.site.devices.touch(each, moment, proven=True)
            hour, step = divmod((moment - began) // (5 * MINUTE_MS), 12)
            kinds = ("started", "reminder", "ended")[step : step + 1]
            keeper.keep(NO_TRAFFIC, moment, [event(kind=kind, incident=hour, time=moment) for kind in kinds])
            keeper.flush()
    return so_far() - before


def _ring_share(packets: int, tick_ms: int, ticks: int = 500) -> float:
    one = traffic_of([Raw(tcp_frame(1, 2, 40_000, 443, flags=0x10, payload=1400))])
    batch, ring = Traffic(one.frames.take(np.arange(len(one)).repeat(packets)).copy(), one.data), HeaderRing()
    spent = 0.0
    for tick in range(ticks):
        batch.frames["time"] = tick * tick_ms
        began = time.process_time()
        ring.add(batch)
        spent += time.process_time() - began
    return spent / (ticks * tick_ms / 1000)
