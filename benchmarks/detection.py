"""How well the detector does on traffic that it was not trained on, through the installed command.

python -m benchmarks.detection scenarios
python -m benchmarks.detection merged MANIFEST
python -m benchmarks.detection publishers MANIFEST -- SELECT_OPTIONS...
"""

import csv
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from benchmarks.harness import EDGE_IDS
from edge_ids.capture.files import CaptureFiles
from edge_ids.incidents.classes import NORMAL
from selection.data.manifest import Capture, read_manifest
from selection.scenarios import SCENARIOS, write_scenario

_manifest = click.argument("manifest", type=click.Path(exists=True, resolve_path=True, path_type=Path))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def listed(folder: Path, captures: Iterable[Capture]) -> Path:
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "attackers", "victims"])
        for each in captures:
            parties = (" ".join(map(str, hosts)) for hosts in (each.attackers, each.victims))
            writer.writerow([each.path, each.label, *parties])
    return folder / "manifest.csv"


def evaluate(folder: Path, captures: Iterable[Capture], *options: object) -> list[dict[str, Any]]:
    summary = json.loads(
        run(EDGE_IDS, "evaluate", "--json", "--captures", listed(folder, captures), *options)
    )
    return list(summary["captures"])


def report(outcomes: Sequence[dict[str, Any]]) -> None:
    totals: dict[str, Counter[str]] = {}
    for each in outcomes:
        counts = {name: each[name] for name in ("caught", "thresholds_caught", "false_alerts", "flows")}
        if each["label"] == NORMAL:
            counts |= {name: each[name] for name in ("flagged_flows", "thresholds_minutes")}
        totals.setdefault(each["label"], Counter()).update(counts | {"captures": 1})
        if each["false_alerts"] or (each["label"] != NORMAL and not each["caught"]):
            verdict = f"false {each['alert_classes']}" if each["false_alerts"] else "missed"
            click.echo(f"{verdict}: {Path(each['path']).name}")
    for label, total in sorted(totals.items()):
        click.echo(f"{label}: " + ", ".join(f"{name} {count:d}" for name, count in total.items()))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--seed", default=2027, help="One that the model was not trained with.")
@click.option("--count", default=10, help="Captures of each scenario.")
def scenarios(seed: int, count: int) -> None:
    """The built-in model on generated attacks and lookalikes."""
    outcomes = []
    for number in range(count):
        with scratch() as folder:
            captures = [write_scenario(folder, name, seed, number) for name in SCENARIOS]
            for capture, outcome in zip(captures, evaluate(folder, captures), strict=True):
                # A manifest names one attack, so it cannot say that an alert on a second is true.
                outcomes.append(outcome if capture.rest_is_normal else outcome | {"false_alerts": 0})
    report(outcomes)


def first_second(capture: Capture) -> float:
    files = CaptureFiles([capture.path])
    return files.wall_time(int(next(iter(files)).frames["time"][0])) / 1000


@main.command()
@_manifest
@click.option("--split", default="test")
@click.option("--backgrounds", default=3, help="How many of the largest benign captures to merge in.")
def merged(manifest: Path, split: str, backgrounds: int) -> None:
    """Each attack merged into real benign traffic, by Wireshark's editcap and mergecap."""
    benign = [each for each in read_manifest(manifest, "all", "all") if each.label == NORMAL]
    busiest = sorted(benign, key=lambda each: -each.path.stat().st_size)[:backgrounds]
    attacks = [each for each in read_manifest(manifest, split, split) if each.label != NORMAL]
    outcomes = []
    for attack in attacks:
        with scratch() as folder:
            moved = [folder / f"{number}.pcapng" for number in range(len(busiest))]
            for background, path in zip(busiest, moved, strict=True):
                shift = first_second(attack) - first_second(background) - 10
                run("editcap", "-t", f"{shift:.3f}", background.path, path)
            both = folder / f"{attack.path.parent.name}-{attack.path.stem}.pcapng"
            run("mergecap", "-w", both, attack.path, *moved)
            outcomes += evaluate(folder, [replace(attack, path=both)])
    report(outcomes)


@main.command()
@_manifest
@click.argument("select_options", nargs=-1)
def publishers(manifest: Path, select_options: tuple[str, ...]) -> None:
    """The train split, each publisher (a folder's name) scored by a model trained without it."""
    captures, outcomes = read_manifest(manifest, "train", "train"), []
    for publisher in sorted({each.path.parent.name for each in captures}):
        own = [each for each in captures if each.path.parent.name == publisher]
        with scratch() as folder:
            others, model = (
                listed(folder, [each for each in captures if each not in own]),
                folder / "model.onnx",
            )
            run(EDGE_IDS, "select", "--captures", others, "--out", model, *select_options)
            outcomes += evaluate(folder, own, "--model", model)
    report(outcomes)


if __name__ == "__main__":
    main()
