"""Processor time of selection beside the usual stack, at 30 members, 100 iterations and 6,300 rows.

    python -m benchmarks.selection_speed DATA                  # each optimizer, per evaluation
    python -m benchmarks.selection_speed DATA --mealpy PYTHON  # a whole `select`, against mealpy

DATA has a subfolder for each dataset. PYTHON belongs to an environment with mealpy and scikit-learn.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import EDGE_IDS, table
from benchmarks.usual_stack import usual_fitness
from edge_ids.batch.arrays import Array
from selection.data.datasets.loading import load_table
from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import THRESHOLD, Budget, Proposals
from selection.options import PAPER_DATASETS, SearchOptions, Source
from selection.search.driver import CachedFitness, minimize
from selection.search.fitness import KnnFitness
from selection.search.problem import prepare

OPTIONS = SearchOptions(features="all", search_rows=6300)
TIMED_MASKS = 12  # of each run's candidates, evenly spaced, go through scikit-learn


def search_rows(data: Path, dataset: str) -> dict[str, Any]:
    problem = prepare(load_table(Source(dataset, (data / dataset,)), OPTIONS), OPTIONS, OPTIONS.seed)
    return {name: getattr(problem, name) for name in ("fit_x", "fit_y", "check_x", "check_y")}


def run_json(*command: object) -> tuple[dict[str, Any], float]:
    """A command's output, and the processor time of its whole process."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # idle threads spin
    output = subprocess.check_output(list(map(str, command)), env=one_thread)
    return json.loads(output), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def whole_run(data: Path, mealpy_python: Path) -> None:
    rows = search_rows(data, "nsl-kdd")
    KnnFitness(**rows)  # compiles the kernel, if this is its first use
    with tempfile.TemporaryDirectory() as folder:
        select = [EDGE_IDS, "select", "--dataset", "nsl-kdd", "--data", data / "nsl-kdd", "--features", "all"]
        select += [
            "--search-rows",
            OPTIONS.search_rows,
            "--jobs",
            1,
            "--json",
            "--out",
            Path(folder, "m.onnx"),
        ]
        # The median of three. mealpy's one run is long enough to even out a busy machine.
        ours, our_total = sorted((run_json(*select) for _ in range(3)), key=lambda run: run[1])[1]
        saved = Path(folder, "rows.npz")
        np.savez(saved, **rows)
        theirs, their_total = run_json(mealpy_python, Path(__file__).with_name("usual_stack.py"), saved)
    ours["seconds"] = ours["search_seconds"]
    lines = [
        (name, f"{run['evaluations']:,.0f}", f"{run['fitness']:.4f}", f"{run['seconds']:.2f}", f"{total:.1f}")
        for name, run, total in (("mealpy AGTO", theirs, their_total), ("GTO-BSA", ours, our_total))
    ]
    ratios = ("Ratio", "", "", f"{theirs['seconds'] / ours['seconds']:.0f}", f"{their_total / our_total:.0f}")
    print(table(("", "Evaluations", "Fitness", "Search, CPU s", "Whole process, CPU s"), [*lines, ratios]))


def ratio_per_evaluation(rows: dict[str, Any], optimizer: str) -> float:
    asked = []
    started = time.process_time()
    fitness = KnnFitness(**rows)
    cached = CachedFitness(fitness)

    def objective(batch: Proposals) -> Array:
        asked.append(batch.positions > THRESHOLD)
        return cached(batch)

    minimize(OPTIMIZERS[optimizer](fitness.dimensions, Budget(), np.random.default_rng(0)), objective)
    masks = np.concatenate(asked)
    ours = (time.process_time() - started) / len(masks)
    started = time.process_time()
    for index in np.linspace(0, len(masks), TIMED_MASKS, endpoint=False) + len(masks) / TIMED_MASKS / 2:
        usual_fitness(rows, masks[int(index)])
    return (time.process_time() - started) / TIMED_MASKS / ours


def per_evaluation(data: Path, optimizers: list[str]) -> None:
    problems = [search_rows(data, dataset) for dataset in PAPER_DATASETS]
    with threadpool_limits(1):
        ratio_per_evaluation(problems[0], "forward")  # loads both sides' code
        lines = [
            (f"`{name}`", *(f"{ratio_per_evaluation(rows, name):,.0f}" for rows in problems))
            for name in optimizers
        ]
    print(table(("Optimizer", *PAPER_DATASETS), lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mealpy", type=Path, metavar="PYTHON")
    parser.add_argument("--optimizers", nargs="+", default=list(OPTIMIZERS), metavar="NAME")
    arguments = parser.parse_args()
    if arguments.mealpy:
        whole_run(arguments.data, arguments.mealpy)
    else:
        per_evaluation(arguments.data, arguments.optimizers)
