"""Damaged captures through `replay`, in worker processes with caps on time and memory."""

import faulthandler
import gc
import gzip
import random
import resource
import subprocess
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from click.testing import CliRunner

from benchmarks.harness import Bench, environment, table
from edge_ids.cli import main

CASES, _CASES_A_WORKER, _WORKERS = 10_000, 1_000, 2
_MAX_SECONDS, _MAX_MEMORY_BYTES = 10, 2 << 30  # for one case; address space
_SAMPLE_BYTES = 60_000
_EXTREMES = [
    bytes(4),
    b"\xff" * 4,
    b"\xff\xff\xff\x7f",
    b"\x7f\xff\xff\xff",
    b"\0\0\0\x80",
    b"\0\0\4\0",
    b"\1\0\0\0",
]
_LINK_TYPES = (0, 1, 9, 101, 105, 113, 127, 239, 276)
_OUTCOMES = {
    "read": "Read to the end, exit status 0",
    "refused": "Damage or refusal named, exit status 1",
    "crashed": "Crashed, hung or passed the memory cap",
}


def mutate(data: bytes, rng: random.Random) -> bytes:
    result = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5, 30, 200])):
        place = rng.randrange(min(len(result), rng.choice([200, len(result), len(result)])) or 1)
        match rng.choices(["byte", "word", "drop", "copy", "link", "cut"], [60, 30, 2, 2, 3, 1])[0]:
            case "byte":
                result[place : place + 1] = rng.randbytes(1)
            case "word":
                result[place & ~1 : (place & ~1) + 4] = rng.choice(_EXTREMES)
            case "drop":
                del result[place : place + rng.randint(1, 100)]
            case "copy":
                result[place:place] = data[rng.randrange(len(data)) :][: rng.randint(1, 2_000)]
            case "link":
                result[20:24] = rng.choice(_LINK_TYPES).to_bytes(4, "little")
            case "cut":
                del result[place:]
    return gzip.compress(result, 1) if rng.random() < 0.1 else bytes(result)


def _sample(path: Path) -> bytes:
    """The start of a capture: in whole packets, but for the gzipped ones, of which editcap refuses some."""
    if path.suffix == ".gz":
        with gzip.open(path) as file:
            return file.read(_SAMPLE_BYTES)
    if path.stat().st_size <= _SAMPLE_BYTES:
        return path.read_bytes()
    container = "pcapng" if path.suffix == ".pcapng" else "pcap"
    return subprocess.check_output(["editcap", "-F", container, "-r", path, "-", "1-400"])


def _work(folder: Path, first: int, end: int) -> None:
    """Print each case's outcome and seconds. A case that crashes leaves its file behind."""
    resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    samples = sorted((folder / "samples").iterdir())
    for number in range(first, end):
        rng, path = random.Random(number), folder / f"{number}.pcap"
        path.write_bytes(mutate(rng.choice(samples).read_bytes(), rng))
        faulthandler.dump_traceback_later(_MAX_SECONDS, exit=True)
        began = time.process_time()
        result = CliRunner().invoke(main, ["replay", str(path), *["--json"] * (number % 2)])
        if isinstance(result.exception, Exception):
            traceback.print_exception(result.exception)
            outcome = "crashed"
        else:
            outcome = "refused" if result.exit_code else "read"
            path.unlink()
        print(outcome, time.process_time() - began, flush=True)
        gc.collect()  # a real replay ends with its process, so the command collects seldom


def _supervise(folder: Path, first: int) -> list[list[str]]:
    """A worker that dies has crashed on its next case, and another goes on after it."""
    results: list[list[str]] = []
    while len(results) < _CASES_A_WORKER:
        command = [
            sys.executable,
            "-Werror",
            "-m",
            __name__,
            folder,
            first + len(results),
            first + _CASES_A_WORKER,
        ]
        worker = subprocess.run(
            list(map(str, command)),
            env=environment() | {"OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        results += [line.split() for line in worker.stdout.splitlines()]
        if worker.returncode:
            results.append(["crashed", str(_MAX_SECONDS)])
    click.echo(f"{first + _CASES_A_WORKER:,} cases", err=True)
    return results


def survival(bench: Bench) -> str:
    """10,000 mutated captures through `replay`."""
    folder = bench.work / "mutations"
    (folder / "samples").mkdir(parents=True, exist_ok=True)
    for pattern in ("captures/formats/*/*", "captures/attack/*/*", "situations/*.gz"):
        for path in bench.public(".").glob(pattern):
            (folder / "samples" / f"{path.parent.name}-{path.name}").write_bytes(_sample(path))
    with ThreadPoolExecutor(_WORKERS) as pool:
        parts = pool.map(lambda first: _supervise(folder, first), range(0, CASES, _CASES_A_WORKER))
        results = [result for part in parts for result in part]
    counts, rows = Counter(outcome for outcome, _ in results), []
    for name, title in _OUTCOMES.items():
        slowest = max((float(seconds) for outcome, seconds in results if outcome == name), default=0)
        rows.append([title, f"{counts[name]:,}", f"{slowest:.2f} s" if slowest else ""])
    return table(["Outcome", "Captures", "Slowest"], rows)


if __name__ == "__main__":
    _work(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
