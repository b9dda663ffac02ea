"""Run a study, or open one. `edge-ids compare` is a thin layer over these two functions."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from edge_ids.errors import EdgeIdsError
from selection.data.datasets.table import Table
from selection.optimizers.base import Budget
from selection.options import SearchOptions, Source
from selection.printing import say
from selection.search.methods import MethodLike, load_method
from selection.search.rules import VOTERS
from selection.study.defaults import FEATURES, FOLDER, PAPER_OPTIMIZERS, RUNS
from selection.study.folder import FORMAT_VERSION, StudyFolder
from selection.study.plan import Plan
from selection.study.report import write_csv, write_report
from selection.study.results import Study
from selection.study.runner import Runner, forget_stale
from selection.study.workers import open_workers

_READING_OPTIONS = ("classes", "normal", "drop", "keep", "protocol", "test_data", "features")


def run_study(
    tables: Mapping[str, Table | Source],
    optimizers: Iterable[MethodLike] | None = None,
    *,
    runs: int = RUNS,
    rules: bool = False,
    cross: bool = True,
    out: str | PathLike[str] = FOLDER,
    scheduler: str | None = None,
    **options: Any,
) -> Study:
    """Run what the folder `out` still lacks, and write its CSV files, report, figures and tables.

    `tables` gives each table the name that results call it. The keywords are the flags of `edge-ids compare`.
    """
    settings = _checked_options(options)
    late = [name for name in _READING_OPTIONS if name in options]
    if late and all(isinstance(table, Table) for table in tables.values()):
        raise EdgeIdsError(f"The tables have been read already: give {late[0]} to read_table.")
    if optimizers is None:
        optimizers = () if rules else PAPER_OPTIMIZERS
    listed = [optimizers] if isinstance(optimizers, str | type) else optimizers
    methods = {method.name: method for method in map(load_method, [*listed, *VOTERS * rules])}
    if not (tables and methods and runs > 0):
        raise EdgeIdsError("A study needs at least one table, one optimizer and one run.")
    folder = StudyFolder(Path(out), settings)
    cross &= len(tables) > 1 and not settings.test_data and settings.extractor == "none"
    plan = Plan(dict(tables), methods, runs, rules, cross and folder.version == FORMAT_VERSION, settings)
    if folder.version == FORMAT_VERSION:
        _extend(plan, folder, scheduler)
    elif not folder.results.keys() >= set(plan.tasks()):
        raise EdgeIdsError(
            f"The study in {out} split its rows by an earlier protocol, so it cannot be extended: "
            f"use another --out, or report on what it has with `edge-ids compare --out {out}`."
        )
    return _written(Study(folder, plan.tasks()))


def open_study(out: str | PathLike[str] = FOLDER) -> Study:
    """Write the files of all that a study has finished. No table is read, and nothing is run."""
    study = Study(StudyFolder(Path(out)))
    if not study.datasets:
        raise EdgeIdsError(f"The study in {out} has no results yet: run its command again to resume.")
    return _written(study)


def _checked_options(options: dict[str, Any]) -> SearchOptions:
    given = SearchOptions(**{"features": FEATURES, **options})
    try:
        checked = msgspec.convert(vars(given), SearchOptions)
    except msgspec.ValidationError as error:
        raise EdgeIdsError(f"A setting of the study is wrong: {error}.") from error
    Budget(checked.population, checked.iterations, checked.evaluations)
    return checked


def _extend(plan: Plan, folder: StudyFolder, scheduler: str | None) -> None:
    forget_stale(plan, folder)
    try:
        with open_workers(plan.options.jobs, scheduler) as workers:
            Runner(plan, folder, workers).run()
    except KeyboardInterrupt:
        write_csv(Study(folder, plan.tasks()))
        raise


def _written(study: Study) -> Study:
    if study.folder.version < FORMAT_VERSION:
        say(f"These are the stored results of {study.folder.path}, which an earlier protocol gave.")
    write_csv(study)
    write_report(study)
    return study
