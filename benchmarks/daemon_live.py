"""Measures the installed daemon between two network namespaces. Needs root, iproute2 and Mosquitto.

python -m benchmarks.daemon_live latency|idle|overload|soak [--minutes N] [--model FILE]
"""

import argparse
import random
import signal
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks import loads
from tests.support.frames import refused_scan, tcp_frame
from tests.support.site import Site
from tests.support.waiting import until

SOAK_PACKETS_PER_SECOND = 2000
CALM_SECONDS = 5  # by when a daemon has begun to tick seldom


def megabytes(process):
    """With what the dissector's process does not share with it."""
    return (
        process.memory_info().rss + sum(child.memory_full_info().uss for child in process.children())
    ) / 1e6


def cpu_seconds(process):
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))


def spoofed(rng, count):
    return [tcp_frame(rng.randrange(256, 1 << 24), 2, rng.randrange(1024, 65536), 80) for _ in range(count)]


def latency(site, start, subscriber, minutes):
    """From the first probe of a 1,000-port scan to its alert at a subscriber, on a fresh daemon each time."""
    cable = loads.Cable(None, site.peer, site.gateway)
    cable.offload(False)
    for title, load in (("on a calm link", loads.idle), ("beside a gigabit stream", loads.stream)):
        delays = []
        for _ in range(10):
            daemon, earlier = start(), len(subscriber.messages)
            daemon.report(lambda report: report["broker"]["connected"])
            with ThreadPoolExecutor(1) as pool:
                loading = pool.submit(load, cable, CALM_SECONDS + 3)
                time.sleep(CALM_SECONDS + random.random())  # so that the scan meets the ticks at any phase
                began = time.monotonic()
                site.peer.scan(site.gateway, range(1, 1001))
                until(lambda earlier=earlier: len(subscriber.messages) > earlier)
                loading.result()
            delays.append(subscriber.messages[earlier].timestamp - began)
            daemon.stop()
        print(f"{title}: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s of 10 scans")
    assert len(subscriber.records("+/+/alerts/scan")) == len(subscriber.messages) == 20


def idle(site, start, subscriber, minutes):
    process = psutil.Process(start().process.pid)
    time.sleep(5)
    cpu, written, seconds = cpu_seconds(process), process.io_counters().write_bytes, 60 * (minutes or 2)
    time.sleep(seconds)
    share = (cpu_seconds(process) - cpu) / seconds
    print(f"{share:.2%} of a core, {megabytes(process):.0f} MB", end=", ")
    print(f"{process.io_counters().write_bytes - written} bytes written in {seconds:.0f} s")


def overload(site, start, subscriber, minutes):
    """A spoofed flood at the sender's full speed, against a daemon that gets a small share of one core."""
    daemon = start(interface="tap0")
    process, core = psutil.Process(daemon.process.pid), psutil.Process().cpu_affinity()[:1]
    process.nice(10)
    for each in (process, psutil.Process()):
        each.cpu_affinity(core)
    frames, rounds = spoofed(random.Random(0), 200_000), 15
    began = time.monotonic()
    for _ in range(rounds):
        site.peer.inject(frames, "tap0")
    rate, peak = rounds * len(frames) / (time.monotonic() - began), megabytes(process)
    stats = daemon.stop()
    read, dropped = stats["decoder"]["pkts"], stats["capture"]["kernel_drops"]
    print(f"{rounds * len(frames):,} sent at {rate:,.0f}/s; {read:,} read + {dropped:,} dropped", end=" ")
    print(f"= {read + dropped:,}; {peak:.0f} MB; {stats['detect']['alert']} alerts")


def soak(site, start, subscriber, minutes):
    """A spoofed flood throughout; each minute also a scan, a reload and a restart of the broker."""
    daemon, rng = start(), random.Random(0)
    process, began = psutil.Process(daemon.process.pid), time.monotonic()
    print("minute  MB  descriptors  threads  CPU-s  packets  drops  alerts")
    for minute in range(1, (minutes or 20) + 1):
        site.peer.inject(refused_scan(src=10 + minute, dst=3))
        for tick in range(1, 601):
            site.peer.inject(spoofed(rng, SOAK_PACKETS_PER_SECOND // 10))
            if tick == 100:
                daemon.process.send_signal(signal.SIGHUP)
            if tick == 200:
                site.broker.stop()
                site.broker.start()
            time.sleep(max(began + 60 * (minute - 1) + tick / 10 - time.monotonic(), 0))
        use = (
            f"{megabytes(process):.1f}",
            process.num_fds(),
            process.num_threads(),
            f"{cpu_seconds(process):.1f}",
        )
        counters = daemon.report()["counters"]
        print(
            minute, *use, counters["packets_read"], counters["kernel_drops"], counters["alerts"], flush=True
        )
    print(f"{daemon.stop()['detect']['alert']} alerts raised, {len(subscriber.messages)} received")


def main():
    measures = {measure.__name__: measure for measure in (latency, idle, overload, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--minutes", type=int)
    parser.add_argument("--model", default="")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.gateway.cable(site.peer, "tap0", addressed=False)
        site.broker.start()

        def start(interface="eth0"):
            return site.run("--interface", interface, "--mqtt", site.broker.url, "--model", options.model)

        measures[options.measure](site, start, site.broker.subscribe("+/+/alerts/+"), options.minutes)


if __name__ == "__main__":
    main()
