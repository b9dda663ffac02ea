"""`edge-ids compare`: a study of optimizers."""

import json
import signal
from collections.abc import Sequence
from pathlib import Path

import click

from edge_ids.cli.search_options import search_options
from edge_ids.errors import EdgeIdsError
from selection.optimizers import OPTIMIZERS
from selection.options import DATASET_NAMES, PAPER_DATASETS, SearchOptions, Source
from selection.search.methods import Method, load_method, split_methods
from selection.study.defaults import FEATURES, FOLDER, PAPER_OPTIMIZERS, RUNS

_PATH = click.Path(path_type=Path)


@click.command()
@click.option(
    "--dataset",
    "datasets",
    multiple=True,
    metavar="NAME...",
    help=f"{', '.join(DATASET_NAMES)}; all means {', '.join(PAPER_DATASETS)}.",
)
@click.argument("more_datasets", nargs=-1, metavar="")
@click.option(
    "--data",
    "paths",
    multiple=True,
    type=_PATH,
    help="A file or folder; several are parts of one table. With several datasets, a subfolder for each.",
)
@click.option("--table", "tables", multiple=True, type=_PATH, help="A table of your own. May be repeated.")
@click.option(
    "--label", multiple=True, help="The class column of your own tables: one for all, or one for each."
)
@click.option(
    "--optimizers",
    help="With commas between them: names, module:Class or all. Constants go in brackets, as in "
    f"'gto(beta=2)'.  [default: {','.join(PAPER_OPTIMIZERS)}]",
)
@click.option("--runs", type=click.IntRange(1, 10_000), default=RUNS, show_default=True, help="Runs of each.")
@click.option(
    "--rules", is_flag=True, help="Also score rules R1 to R13 on the masks of pso, gwo, ffa and ga."
)
@click.option("--no-cross", is_flag=True, help="Do not train on each dataset and test on each other one.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"The folder. A study there is resumed or, with no table given, reported.  [default: {FOLDER}]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
@click.option("--json", "as_json", is_flag=True, help="Print the means as JSON.")
@search_options(features=FEATURES)
def command(
    *,
    datasets: tuple[str, ...],
    more_datasets: tuple[str, ...],
    paths: tuple[Path, ...],
    tables: tuple[Path, ...],
    label: tuple[str, ...],
    optimizers: str | None,
    runs: int,
    rules: bool,
    no_cross: bool,
    out: Path | None,
    scheduler: str | None,
    as_json: bool,
    options: SearchOptions,
) -> None:
    """Run optimizers many times on one or more tables, and write runs.csv, report.html and figures."""
    if more_datasets and not datasets:
        raise click.UsageError(
            f"Unexpected {more_datasets[0]!r}: put --dataset, --data or --table before it."
        )
    sources = _benchmarks(_dataset_names([*datasets, *more_datasets]), paths)
    own = [(path,) for path in tables] + [paths] * bool(paths and not sources)
    sources |= _own_tables(own, label, taken=list(sources))
    if not sources and (optimizers or rules or not out):
        raise click.UsageError("Give --dataset NAME, or --data FILE with --label COLUMN.")
    methods = None if optimizers is None else _methods(optimizers, rules)

    from selection.study.api import open_study, run_study
    from selection.study.report import summary_json, summary_text

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers end too
    try:
        if sources:
            where = {"out": out or FOLDER, "scheduler": scheduler, **vars(options)}
            study = run_study(sources, methods, runs=runs, rules=rules, cross=not no_cross, **where)
        else:
            study = open_study(out or FOLDER)
    except KeyboardInterrupt:
        raise EdgeIdsError("Interrupted: run the same command again to resume.") from None
    click.echo(json.dumps(summary_json(study)) if as_json else summary_text(study))


def _methods(text: str, rules: bool) -> list[Method]:
    names = [
        name for entry in split_methods(text) for name in (OPTIMIZERS if entry.lower() == "all" else [entry])
    ]
    if not (names or rules):
        raise click.BadParameter("name at least one.", param_hint="--optimizers")
    try:
        return [load_method(name) for name in names]
    except EdgeIdsError as error:
        raise click.BadParameter(str(error), param_hint="--optimizers") from error


def _dataset_names(lists: Sequence[str]) -> list[str]:
    names: list[str] = []
    for name in " ".join(lists).lower().replace(",", " ").split():
        if name not in (*DATASET_NAMES, "all"):
            message = f"{name!r} is not one of {', '.join(DATASET_NAMES)} or all."
            raise click.BadParameter(message, param_hint="--dataset")
        names += PAPER_DATASETS if name == "all" else [name]
    return list(dict.fromkeys(names))


def _benchmarks(names: list[str], paths: tuple[Path, ...]) -> dict[str, Source]:
    folders = {name: tuple(path / name for path in paths if (path / name).is_dir()) for name in names}
    if len(names) == 1:
        return {name: Source(name, found or paths) for name, found in folders.items()}
    for name, found in folders.items():
        if paths and not found:
            raise EdgeIdsError(
                f"{paths[0] / name} is not a folder: --data needs a subfolder for each dataset."
            )
    return {name: Source(name, found) for name, found in folders.items()}


def _own_tables(
    tables: list[tuple[Path, ...]], labels: tuple[str, ...], taken: list[str]
) -> dict[str, Source]:
    """Each is named after its first file, with that file's folder where two would have one name."""
    if labels and taken and not tables:
        raise click.UsageError("A benchmark has its own labels: give --dataset or --label, not both.")
    if bool(labels) != bool(tables) or len(labels) not in (1, len(tables)):
        raise click.UsageError(
            "Give --data FILE or --table FILE with --label COLUMN: one for all, or one each."
        )
    files = [parts[0].resolve() for parts in tables]
    short = [file.name.removesuffix(".gz").removesuffix(".csv") for file in files]
    names = [
        name if [*taken, *short].count(name) == 1 else f"{file.parent.name}/{file.name}"
        for name, file in zip(short, files, strict=True)
    ]
    if len(set(names)) < len(names):
        raise click.UsageError(
            "Two tables have the same name and folder name: give each once, or rename one."
        )
    return {
        name: Source(None, parts, labels[place % len(labels)])
        for place, (name, parts) in enumerate(zip(names, tables, strict=True))
    }
