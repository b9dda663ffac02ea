"""What the TransCNN extractor gains or loses against plain selection, on the intrusion benchmarks.

    python -m benchmarks.transcnn_cost DATA [SOURCE]...

DATA holds datasets/ and captures/. A source is a benchmark's name or `captures`. Models are kept in the
work folder and are not trained again.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

import click

from benchmarks.harness import EDGE_IDS, ROOT, Bench, environment, table
from benchmarks.shapes import capture
from selection.options import PAPER_DATASETS

SOURCES = (*PAPER_DATASETS, "captures")
HEADER = (
    *("Trained on", "Extractor", "Features", "Accuracy", "Attacks caught", "False alerts"),
    *("Benign flows flagged", "Flows a second", "Memory", "File"),
)


def output(*arguments: str | int | Path) -> str:
    return subprocess.check_output([EDGE_IDS, *map(str, arguments), "--json"], env=environment(), text=True)


def trained(bench: Bench, source: str, extractor: str, jobs: int) -> Path:
    model = bench.work / f"{source}-{extractor}.onnx"
    if not model.exists():
        rows: tuple[str | Path, ...] = ("--dataset", source, "--data", bench.public(f"datasets/{source}"))
        if source == "captures":
            rows = ("--captures", bench.public("captures/manifest.csv"))
        output(
            "select", *rows, "--optimizer", "cgo", "--extractor", extractor, "--jobs", jobs, "--out", model
        )
    return model


def measured(bench: Bench, model: Path) -> list[Any]:
    info = json.loads(output("inspect", model))
    summary = json.loads(
        output("evaluate", "--captures", bench.public("captures/manifest.csv"), "--model", model)
    )
    attacks, benign = summary["classes"].values(), summary["benign"]
    replay = ["replay", str(capture(bench, "mixed")), "--model", str(model)]
    flows = json.loads(output(*replay).splitlines()[-1])["stats"]["flow"]["total"]
    usage = bench.measure([EDGE_IDS, *replay])
    return [
        f"{sum(info['mask'])} of {len(info['mask'])}",
        f"{info['scores']['test_accuracy']:.1%}",
        f"{sum(each['caught'] for each in attacks)} of {sum(each['captures'] for each in attacks)}",
        benign["false_alerts"],
        f"{benign['flagged_share']:.1%}",
        f"{round(flows / usage.seconds, -2):,.0f}",
        f"{usage.megabytes:.0f} MB",
        f"{model.stat().st_size / 1000:,.0f} kB",
    ]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("sources", nargs=-1, type=click.Choice(SOURCES))
@click.option("--work", default=ROOT / "build/benchmarks", type=click.Path(resolve_path=True, path_type=Path))
@click.option("--jobs", default=-1)
def main(data: Path, sources: tuple[str, ...], work: Path, jobs: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    bench = Bench(work, data, repeat=2)
    rows = [
        [source, extractor, *measured(bench, trained(bench, source, extractor, jobs))]
        for source in sources or SOURCES
        for extractor in ("none", "transcnn")
    ]
    click.echo(table(HEADER, rows))


if __name__ == "__main__":
    main()
