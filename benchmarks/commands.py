"""Each command that users call, on a small and a large input."""

import gzip
import sys
from pathlib import Path

from benchmarks.harness import EDGE_IDS, Bench, Command, run_once, table
from benchmarks.shapes import SHAPES, capture

_COPIES = 40
_TABLES = {
    "bot-iot": "bot-iot_raw35_sample.csv.gz",
    "nsl-kdd": "KDDTrain+.txt.gz",
    "unsw-nb15": "UNSW_NB15_testing-set.csv.gz",
    "cicids2017": "MachineLearningCSV_layout_joined_sample.csv.gz",
}


def _bot_iot_model(bench: Bench, classifier: str) -> Path:
    path = bench.work / f"bot-iot-{classifier}.onnx"
    if not path.exists():
        run_once([EDGE_IDS, "select", *_dataset(bench, "bot-iot"), "--classifier", classifier, "--out", path])
    return path


def _dataset(bench: Bench, name: str) -> Command:
    return ["--dataset", name, "--data", bench.public(f"datasets/{name}/{_TABLES[name]}")]


def models(bench: Bench) -> str:
    """`replay` with the built-in model, and with each classifier."""
    options: dict[str, Command] = {"Built-in": []}
    for name in ("knn", "svm", "tree", "forest"):
        options[f"BoT-IoT, {name}"] = ["--model", _bot_iot_model(bench, name)]
    shapes = ("small", "mixed", "flood")
    rows = [
        [
            title,
            *(bench.measure([EDGE_IDS, "replay", *model, capture(bench, name)]) for name in shapes),
        ]
        for title, model in options.items()
    ]
    return table(["Model", *(SHAPES[name].title for name in shapes)], rows)


def gateway(bench: Bench) -> str:
    """Start-up, `flows`, `learn` and `evaluate`."""
    small, large, baseline = capture(bench, "small"), capture(bench, "mixed"), bench.work / "baseline"
    manifest: Command = ["--captures", bench.public("captures/manifest.csv")]
    calls: dict[str, list[Command]] = {
        "`--help`": [["--help"]],
        "`inspect`": [["inspect"]],
        "`flows`": [["flows", small], ["flows", large]],
        "`learn`": [["learn", "--out", baseline, small], ["learn", "--out", baseline, large]],
        "`replay --baseline`": [["replay", "--baseline", baseline, path] for path in (small, large)],
        "`evaluate --captures`": [["evaluate", *manifest], ["evaluate", *manifest, "--split", "all"]],
    }
    rows = [['`python -c "import click"`', bench.measure([sys.executable, "-c", "import click"]), ""]]
    for title, inputs in calls.items():
        usages = [bench.measure([EDGE_IDS, *arguments]) for arguments in inputs]
        rows.append([title, *usages, ""][:3])
    return table(["Command", "Small input", "Large input"], rows)


def _large_table(bench: Bench) -> Path:
    path = bench.work / "bot-iot.csv"
    sample = gzip.decompress(bench.public(f"datasets/bot-iot/{_TABLES['bot-iot']}").read_bytes())
    path.write_bytes(sample + sample.partition(b"\n")[2] * (_COPIES - 1))
    return path


def training(bench: Bench) -> str:
    """`select` on each dataset, `compare`, and `evaluate` on a table."""
    table_data = _dataset(bench, "bot-iot")
    calls: dict[str, Command] = {
        **{f"select --dataset {name}": ["select", *_dataset(bench, name)] for name in _TABLES},
        f"select --dataset bot-iot # the sample {_COPIES} times": [
            "select",
            "--dataset",
            "bot-iot",
            "--data",
            _large_table(bench),
        ],
        "compare --dataset bot-iot --optimizers gto-bsa,pso --runs 2": (
            ["compare", *table_data, "--optimizers", "gto-bsa,pso", "--runs", 2, "--out", "study"]
        ),
        "evaluate --dataset bot-iot": ["evaluate", *table_data, "--model", _bot_iot_model(bench, "knn")],
    }
    rows = [[f"`{title}`", bench.measure([EDGE_IDS, *arguments])] for title, arguments in calls.items()]
    return table(["Command", "Cost"], rows)
