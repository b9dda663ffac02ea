"""`edge-ids select`: choose features, train a classifier, and export both as one model."""

import gc
import json
import os
from pathlib import Path

import click

from edge_ids.cli.search_options import search_options
from edge_ids.errors import EdgeIdsError
from edge_ids.storage import replace_file
from selection.optimizers import OPTIMIZERS
from selection.options import CLASSIFIER_NAMES, DATASET_NAMES, DEFAULT_OPTIMIZER, SearchOptions, Source
from selection.search.methods import load_method

_PATH = click.Path(path_type=Path)
_RULES = [f"R{number}" for number in range(1, 14)]


@click.command()
@click.option(
    "--dataset",
    type=click.Choice(DATASET_NAMES, case_sensitive=False),
    help="A benchmark or layout. Without --data, the first four are downloaded.",
)
@click.option("--data", type=_PATH, multiple=True, help="A table, zip or folder of parts. May be repeated.")
@click.option("--label", metavar="COLUMN", help="The column of classes in any table, by name or number.")
@click.option("--captures", type=_PATH, metavar="MANIFEST", help="Train on labelled captures.")
@click.option("--split", metavar="NAME", help="The manifest's split.  [default: train]")
@click.option(
    "--scenarios",
    type=click.IntRange(6, 1000),
    default=60,
    show_default=True,
    help="Captures to generate of each scenario, with --captures.",
)
@click.option("--leave-out", multiple=True, metavar="CLASS", help="A class not to learn, with --captures.")
@click.option("--benign", type=_PATH, multiple=True, help="A capture of normal traffic to add to a table.")
@click.option(
    "--optimizer",
    metavar="NAME",
    help=f"{', '.join(OPTIMIZERS)}, or module:Class. Constants go in brackets, as in 'gto(beta=2)'.  "
    f"[default: {DEFAULT_OPTIMIZER}]",
)
@click.option("--rule", type=click.Choice(_RULES, False), help="Let PSO, GWO, FFA and GA vote by this rule.")
@click.option("--classifier", type=click.Choice(CLASSIFIER_NAMES, False), help="[default: knn on tables]")
@search_options()
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="model.onnx", show_default=True
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(
    *,
    dataset: str | None,
    data: tuple[Path, ...],
    label: str | None,
    captures: Path | None,
    split: str | None,
    scenarios: int,
    leave_out: tuple[str, ...],
    benign: tuple[Path, ...],
    optimizer: str | None,
    rule: str | None,
    classifier: str | None,
    options: SearchOptions,
    out: Path,
    as_json: bool,
) -> None:
    """Select features, train a classifier on them, and export one ONNX model."""
    for wrong, message in (
        (
            [dataset, label, captures].count(None) != 2 or (label is not None and not data),
            "Give one of --dataset NAME, --data FILE with --label COLUMN, or --captures MANIFEST.",
        ),
        (captures and (data or benign), "--data and --benign are for tables; list captures in the manifest."),
        (
            captures and (options.normal or options.drop or options.keep or options.test_data),
            "--normal, --drop, --keep and --test-data are for tables.",
        ),
        ((split or leave_out) and not captures, "--split and --leave-out need --captures."),
        (rule and optimizer, "A rule has its own optimizers; give --rule or --optimizer."),
    ):
        if wrong:
            raise click.UsageError(message)
    _check_destination(out, [*data, *benign, *map(Path, options.test_data), *filter(None, [captures])])
    try:
        method = rule or load_method(optimizer or DEFAULT_OPTIMIZER).name
    except EdgeIdsError as error:
        raise click.BadParameter(str(error), param_hint="--optimizer") from error

    gc.set_threshold(200_000)  # collecting while the libraries load is a fifteenth of a short run
    if captures:
        from selection.training.captures import select_on_captures

        selection = select_on_captures(
            captures,
            split,
            options,
            optimizer=method,
            classifier=classifier,
            variants=scenarios,
            left_out=leave_out,
        )
    else:
        from selection.training.tables import select_on_table

        selection = select_on_table(
            Source(dataset, data, label), options, method, classifier or "knn", benign
        )
    replace_file(out, selection.content)
    click.echo(json.dumps(selection.as_dict() | {"model": str(out)}) if as_json else selection.as_text())
    click.echo(f"Wrote {out} ({len(selection.content) / 1000:,.0f} kB).", err=True)


def _check_destination(out: Path, inputs: list[Path]) -> None:
    """Before the work, and not after it."""
    if out.resolve() in [path.resolve() for path in inputs]:
        raise click.UsageError(f"--out would overwrite the input {out}; give another name.")
    if not out.is_char_device() and not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise EdgeIdsError(f"{out.parent} is not a folder that you can write to; give another --out.")
