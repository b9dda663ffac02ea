"""The TransCNN paper's comparison: CGO against its ten rivals, on four of its datasets.

    python -m benchmarks.transcnn_paper DATA

DATA has the folders gps-trajectories, hepatitis, movement-aal and sts-gold. Each dataset is one study by
`edge-ids compare`, so an interrupted comparison resumes.
"""

import csv
import gzip
import io
import subprocess
import zipfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from benchmarks.harness import EDGE_IDS, ROOT, environment, table
from edge_ids.batch.arrays import Array
from selection.study.statistics import friedman

OPTIMIZERS = ("hba", "gwo", "dmoa", "chameleon", "cgo", "efo", "aoa", "ao", "rsa", "lshade", "sade")
ROWS = (*OPTIMIZERS, "random")  # shown beside them, and left out of the ranks
BUDGET = ("--population", "20", "--iterations", "30", "--fitness-weight", "0.9")
TABLE_4 = {
    "GPS Trajectories": (87.04, 79.63, 79.63, 79.63, 88.89, 79.63, 79.63, 85.19, 87.04, 79.63, 79.63),
    "Hepatitis": (93.51, 89.61, 89.61, 89.61, 92.21, 89.61, 90.91, 90.91, 92.21, 89.61, 89.61),
    "MovementAAL": (79.81, 77.88, 79.81, 78.85, 84.62, 77.88, 82.69, 78.85, 80.77, 78.85, 77.88),
    "STS-Gold": (94.10, 90.91, 93.37, 92.14, 94.10, 93.37, 93.61, 92.38, 91.89, 93.86, 93.37),
}
RANKED = {
    "test_accuracy": -1,
    "accuracy": -1,
    "fitness": 1,
    "n_features": 1,
}  # the sign that makes lower better
_GPS_COLUMNS = ("speed", "time", "distance", "rating", "rating_bus", "rating_weather", "car_or_bus")

Means = dict[str, dict[str, float]]  # by optimizer and measure


def gps_table(data: Path) -> list[Sequence[str]]:
    """The paper's six attributes: no identifiers, and no bus line."""
    with gzip.open(data / "gps-trajectories/go_track_tracks.csv.gz", "rt") as file:
        return [_GPS_COLUMNS, *([track[name] for name in _GPS_COLUMNS] for track in csv.DictReader(file))]


def movement_table(data: Path) -> list[Sequence[str]]:
    """A row for each walk: its last readings, as many as the shortest walk has."""
    with zipfile.ZipFile(data / "movement-aal/IndoorMovement.zip") as archive:

        def read(name: str) -> list[list[str]]:
            return list(csv.reader(io.StringIO(archive.read(f"dataset/MovementAAL_{name}.csv").decode())))[1:]

        walks = [(read(f"RSS_{number}"), label) for number, label in read("target")]
    steps = min(len(readings) for readings, _ in walks)
    header = [f"step_{step:02}_anchor_{anchor}" for step in range(steps) for anchor in range(1, 5)]
    rows = [[*(value for step in readings[-steps:] for value in step), label] for readings, label in walks]
    return [[*header, "room_change"], *rows]


def data_flags(data: Path, work: Path) -> dict[str, list[str | Path]]:
    for name, rows in (("gps.csv", gps_table(data)), ("movement.csv", movement_table(data))):
        with (work / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    tweets = data / "sts-gold/sts_gold_tweet.csv.gz"
    return {
        "GPS Trajectories": ["--data", work / "gps.csv", "--label", "car_or_bus"],
        "Hepatitis": ["--data", data / "hepatitis/hepatitis.data", "--label", "1"],
        "MovementAAL": ["--data", work / "movement.csv", "--label", "room_change"],
        "STS-Gold": ["--data", tweets, "--label", "polarity", "--text-column", "tweet"],
    }


def compare(out: Path, optimizers: Sequence[str], *flags: str | int | Path) -> Means:
    command = [EDGE_IDS, "compare", *BUDGET, "--optimizers", ",".join(optimizers), "--out", out, *flags]
    subprocess.run(list(map(str, command)), env=environment(), stdout=subprocess.DEVNULL, check=True)
    with (out / "runs.csv").open(newline="") as file:
        runs = list(csv.DictReader(file))
    return {
        name: {
            measure: fmean(float(run[measure]) for run in runs if run["optimizer"] == name)
            for measure in (*RANKED, "evaluations", "all_test_accuracy")
        }
        for name in optimizers
    }


def accuracy_table(studies: dict[str, Means]) -> str:
    def cell(dataset: str, optimizer: str) -> str:
        means = studies[dataset][optimizer]
        paper = f"{TABLE_4[dataset][OPTIMIZERS.index(optimizer)]:.1f}" if optimizer in OPTIMIZERS else "-"
        return f"{100 * means['test_accuracy']:.1f} / {100 * means['accuracy']:.1f} / {paper}"

    return table(
        ["Optimizer", *studies], ([name, *(cell(dataset, name) for dataset in studies)] for name in ROWS)
    )


def rank_table(studies: dict[str, Means]) -> str:
    def matrix(measure: str) -> Array:
        return np.array([[means[name][measure] for name in OPTIMIZERS] for means in studies.values()])

    tests = [friedman(-np.array([TABLE_4[dataset] for dataset in studies]))]
    tests += [friedman(sign * matrix(measure)) for measure, sign in RANKED.items()]
    evaluations = matrix("evaluations").mean(axis=0)
    rows = [
        [name, *(f"{test.ranks[place]:.2f}" for test in tests), f"{evaluations[place]:,.0f}"]
        for place, name in enumerate(OPTIMIZERS)
    ]
    rows.append(["p-value", *("-" if test.p_value is None else f"{test.p_value:.2g}" for test in tests), ""])
    return table(
        ["Optimizer", "Table 4", "Held out", "Validation", "Fitness", "Features", "Evaluations"], rows
    )


def extractor_table(learned: dict[str, Means], plain: dict[str, Means]) -> str:
    def cells(study: Means | None) -> list[str]:
        if not study:
            return ["-", "-"]
        cgo = study["cgo"]
        return [f"{cgo['test_accuracy']:.1%} with {cgo['n_features']:.1f}", f"{cgo['all_test_accuracy']:.1%}"]

    return table(
        ["Dataset", "CGO on learned features", "All learned features", "CGO on the columns", "All columns"],
        ([dataset, *cells(study), *cells(plain.get(dataset))] for dataset, study in learned.items()),
    )


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", default=ROOT / "build/transcnn-paper", type=click.Path(path_type=Path))
@click.option("--runs", default=25, help="Runs on each table of numbers.")
@click.option("--text-runs", default=5, help="Runs on STS-Gold; 0 leaves it out.")
@click.option("--jobs", default=-1)
def main(data: Path, work: Path, runs: int, text_runs: int, jobs: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    learned, plain = {}, {}
    for dataset, flags in data_flags(data, work).items():
        is_text = "--text-column" in flags
        if count := text_runs if is_text else runs:
            common = *flags, "--runs", count, "--jobs", jobs
            learned[dataset] = compare(work / dataset, ROWS, *common, "--extractor", "transcnn")
            if not is_text:
                plain[dataset] = compare(work / f"{dataset}, plain", ["cgo"], *common)
    click.echo("\n\n".join([accuracy_table(learned), rank_table(learned), extractor_table(learned, plain)]))


if __name__ == "__main__":
    main()
