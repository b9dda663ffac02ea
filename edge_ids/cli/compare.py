"""`edge-ids compare`: a study of optimizers."""

import json
import signal
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from edge_ids.cli.search_options import search_options
from edge_ids.errors import EdgeIdsError
from selection.search.options import DATASET_NAMES, SearchOptions, Source

PAPER_OPTIMIZERS = "gto-bsa,gto,bsa,hgs,mvo,hho,pso"


@click.command()
@click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME...", help=f"{', '.join(DATASET_NAMES)}, or all."
)
@click.argument("more_datasets", nargs=-1, metavar="")
@click.option(
    "--data",
    "paths",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file or folder. With several datasets, a folder with a subfolder for each.",
)
@click.option("--label", help="The class column, for a table that is not a benchmark.")
@click.option("--optimizers", help=f"Names with commas between them, or all.  [default: {PAPER_OPTIMIZERS}]")
@click.option("--runs", type=click.IntRange(1, 10_000), default=25, show_default=True, help="Runs of each.")
@click.option(
    "--rules", is_flag=True, help="Also score rules R1 to R13 on the masks of pso, gwo, ffa and ga."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="study",
    show_default=True,
    help="The study's folder. A study that is already there is resumed.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
@click.option("--json", "as_json", is_flag=True, help="Print the means as JSON.")
@search_options(features="all")
def command(
    datasets: tuple[str, ...],
    more_datasets: tuple[str, ...],
    paths: tuple[Path, ...],
    label: str | None,
    optimizers: str | None,
    runs: int,
    rules: bool,
    out: Path,
    scheduler: str | None,
    as_json: bool,
    options: SearchOptions,
) -> None:
    """Run optimizers many times on one or more tables, and write runs.csv and report.html."""
    if more_datasets and not datasets:
        raise click.UsageError(f"Unexpected {more_datasets[0]!r}: put --dataset or --data before it.")
    sources = _sources(_names([*datasets, *more_datasets], DATASET_NAMES, "--dataset"), paths, label)

    from selection.optimizers import OPTIMIZERS
    from selection.search.rules import VOTERS

    if optimizers is None:
        optimizers = "" if rules else PAPER_OPTIMIZERS
    chosen = _names([optimizers, *(VOTERS if rules else ())], OPTIMIZERS, "--optimizers")
    if not chosen:
        raise click.BadParameter("name at least one.", param_hint="--optimizers")

    from selection.study import report
    from selection.study.folder import StudyFolder
    from selection.study.outcome import write_csv
    from selection.study.plan import Plan
    from selection.study.runner import run_study
    from selection.study.workers import open_workers

    plan = Plan(sources, chosen, runs, rules, options)
    folder = StudyFolder(out, options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers end too
    try:
        with open_workers(options.jobs, scheduler) as workers:
            run_study(plan, folder, workers)
    except KeyboardInterrupt:
        write_csv(plan, folder)
        raise EdgeIdsError("Interrupted: run the same command again to resume.") from None
    write_csv(plan, folder)
    report.write_report(plan, folder)
    click.echo(
        json.dumps(report.summary_json(plan, folder)) if as_json else report.summary_text(plan, folder)
    )


def _names(lists: Sequence[str], known: Collection[str], flag: str) -> tuple[str, ...]:
    names: list[str] = []
    for name in " ".join(lists).lower().replace(",", " ").split():
        if name not in (*known, "all"):
            raise click.BadParameter(f"{name!r} is not one of {', '.join(known)} or all.", param_hint=flag)
        names += known if name == "all" else [name]
    return tuple(dict.fromkeys(names))


def _sources(datasets: tuple[str, ...], paths: tuple[Path, ...], label: str | None) -> dict[str, Source]:
    if not datasets:
        if not (paths and label):
            raise click.UsageError("Give --dataset NAME, or --data FILE with --label COLUMN.")
        return {paths[0].resolve().name.removesuffix(".gz").removesuffix(".csv"): Source(None, paths, label)}
    if label:
        raise click.UsageError("A benchmark has its own labels: give --dataset or --label, not both.")
    folders = {name: tuple(path / name for path in paths if (path / name).is_dir()) for name in datasets}
    if len(datasets) == 1:
        return {name: Source(name, found or paths) for name, found in folders.items()}
    for name, found in folders.items():
        if paths and not found:
            raise EdgeIdsError(
                f"{paths[0] / name} is not a folder: --data needs a subfolder for each dataset."
            )
    return {name: Source(name, found) for name, found in folders.items()}
