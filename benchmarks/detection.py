"""How well the detectors do on traffic that the model was not trained on, by `edge-ids evaluate`.

python -m benchmarks.detection scenarios
python -m benchmarks.detection bystanders MANIFEST
python -m benchmarks.detection seeds|publishers|classifiers MANIFEST FOLDER

The last three keep the models that they train in FOLDER, and only score them when run again.
"""

import csv
import ipaddress
import json
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.harness import EDGE_IDS
from benchmarks.trained_models import TrainedModels, publisher_of
from edge_ids.batch.addresses import Address, in_network
from edge_ids.capture.files import CaptureFiles
from edge_ids.incidents.classes import NORMAL
from edge_ids.model.file import Model
from selection.data.manifest import Capture, read_manifest
from selection.models.classifiers import BOOSTED_TREES
from selection.scenarios import SCENARIOS, everyday, write_scenario
from selection.scenarios.pcap import EPOCH, address_of
from selection.scenarios.site import Scene

Outcome = dict[str, Any]
_CLIENTS, _HEAD_START_SECONDS = 6, 30

_manifest = click.argument("manifest", type=click.Path(exists=True, resolve_path=True, path_type=Path))
_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def evaluate(captures: Iterable[Capture], *options: object) -> list[Outcome]:
    with scratch() as folder:
        with (folder / "manifest.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["path", "label", "attackers", "victims", "attacker_macs"])
            for each in captures:
                parties = (each.attackers, each.victims, each.attacker_macs)
                writer.writerow([each.path, each.label, *(" ".join(map(str, hosts)) for hosts in parties)])
        return list(
            json.loads(run(EDGE_IDS, "evaluate", "--json", "--captures", file.name, *options))["captures"]
        )


def report(title: str, outcomes: Sequence[Outcome], faults: bool = True) -> None:
    attacks = [each for each in outcomes if each["label"] != NORMAL]
    benign = [each for each in outcomes if each["label"] == NORMAL]
    sizes, caught = (
        Counter(each["label"] for each in attacks if each["caught"] or every) for every in (True, False)
    )
    by_class = ", ".join(f"{label} {caught[label]}/{size}" for label, size in sorted(sizes.items()))
    false = sum(each["false_incidents"] for each in benign)
    click.echo(
        f"{title}: caught {caught.total()} of {len(attacks)} ({by_class}); "
        f"{false} false incidents in {len(benign)} benign captures"
    )
    for each in outcomes if faults else ():
        name = Path(each["path"]).name
        if each["label"] != NORMAL and not each["caught"]:
            click.echo(f"  missed: {name}")
        for incident in each["incidents"]:
            if not incident["right_class"]:
                click.echo(
                    f"  wrong: {name}: " + "{attack_class} from {src_ip}, {reason}".format_map(incident)
                )


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--seed", default=2027, help="One that the model was not trained with.")
@click.option("--count", default=5, help="Captures of each scenario.")
@click.argument("evaluate_options", nargs=-1)
def scenarios(seed: int, count: int, evaluate_options: tuple[str, ...]) -> None:
    """Generated attacks, and honest traffic up to where it cannot be told from them."""
    with scratch() as folder:
        captures = [
            write_scenario(folder, name, seed, number) for name in SCENARIOS for number in range(count)
        ]
        outcomes = evaluate(captures, *evaluate_options)
    for capture, outcome in zip(captures, outcomes, strict=True):
        if not capture.rest_is_normal:  # a manifest names one attack, so an alert on the second looks false
            outcome["incidents"] = []
    report("Scenarios", outcomes)


@main.command()
@_manifest
def bystanders(manifest: Path) -> None:
    """Each caught attack again, with six ordinary clients of its target merged in by Wireshark's tools."""
    attacks = [each for each in read_manifest(manifest, "all", "all") if each.label != NORMAL]
    merged = []
    with scratch() as folder:
        for number, (attack, outcome) in enumerate(zip(attacks, evaluate(attacks), strict=True)):
            if outcome["caught"]:
                target = next(each["dest_ip"] for each in outcome["incidents"] if each["right_class"])
                path = folder / f"{publisher_of(attack)}-{attack.path.stem}.pcapng"
                _add_clients(attack, target, outcome["device_days"] * 86_400, path, number)
                merged.append(replace(attack, path=path))
        report("With six clients", evaluate(merged))


def _add_clients(attack: Capture, target: str, seconds: float, path: Path, seed: int) -> None:
    """The clients are the target's neighbours, and start before the attack does."""
    site = Scene(np.random.default_rng(seed), seconds + _HEAD_START_SECONDS)
    address, clients = ipaddress.ip_address(target), site.devices(_CLIENTS)
    everyday.use_service(site, site.broker, clients)
    generated, moved = path.with_suffix(".clients"), path.with_suffix(".moved")
    site.write(generated, ipv6=address.version == 6)
    if not address.is_multicast and not address.is_unspecified:
        own = site.mac(site.broker)
        content = generated.read_bytes().replace(own, _mac_of(address, attack) or own)
        for step, host in enumerate((site.broker, *clients.tolist())):
            neighbour = type(address)(int(address) ^ (step and 0xE0 + step))
            content = content.replace(address_of(host, address.version == 6).packed, neighbour.packed)
        generated.write_bytes(content)
    files = CaptureFiles([attack.path])
    start = files.wall_time(int(next(iter(files)).frames["time"][0])) / 1000
    run("editcap", "-t", f"{max(start - _HEAD_START_SECONDS, 0) - EPOCH:.3f}", generated, moved)
    run("mergecap", "-w", path, attack.path, moved)


def _mac_of(address: Address, capture: Capture) -> bytes | None:
    for traffic in CaptureFiles([capture.path]):
        sent = traffic.packets[in_network(traffic.packets, "src_ip", ipaddress.ip_network(address))]
        if len(sent):
            return bytes(sent["src_mac"][0].tobytes())
    return None


@main.command()
@_manifest
@_folder
@click.option("--count", default=5)
def seeds(manifest: Path, folder: Path, count: int) -> None:
    """The built-in model's recipe with several seeds, which also generate other scenarios."""
    models, captures = TrainedModels(manifest, folder), read_manifest(manifest, "all", "all")
    for seed in range(count):
        report(f"Seed {seed}", evaluate(captures, "--model", models.selected(seed, BOOSTED_TREES)))


@main.command()
@_manifest
@_folder
def publishers(manifest: Path, folder: Path) -> None:
    """Each publisher (a folder's name) scored by trees that were fitted without its captures."""
    models = TrainedModels(manifest, folder)
    by_model: dict[Path, list[Capture]] = {}
    for capture in read_manifest(manifest, "all", "all"):
        by_model.setdefault(models.without(publisher_of(capture)), []).append(capture)
    report("Left out", [each for model, own in by_model.items() for each in evaluate(own, "--model", model)])


@main.command()
@_manifest
@_folder
def classifiers(manifest: Path, folder: Path) -> None:
    """The trees, the SVM and the KNN on the same features: alone, with the others, and their cost."""
    models, captures = TrainedModels(manifest, folder), read_manifest(manifest, "all", "all")
    for classifier in (BOOSTED_TREES, "svm", "knn"):
        path = models.selected(0, classifier)
        report(f"{classifier} alone", evaluate(captures, "--model", path, "--model-only"), faults=False)
        report(f"{classifier} with the others", evaluate(captures, "--model", path), faults=False)
        model = Model.load(path)
        rows = np.random.default_rng(0).lognormal(0, 3, (5000, len(model.info.inputs))).round()
        start = time.process_time()
        model.score(rows)
        microseconds = (time.process_time() - start) / len(rows) * 1e6
        click.echo(f"{classifier}: {path.stat().st_size / 1000:,.0f} kB, {microseconds:.1f} µs a row")


if __name__ == "__main__":
    main()
