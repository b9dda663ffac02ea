"""A study as CSV files, as one self-contained page with its figures and tables, as text, and as JSON."""

import base64
import csv
import dataclasses
import re
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from edge_ids.outputs.table import printable
from selection.printing import text_table
from selection.study import plots, summaries
from selection.study.folder import CLASSES_CSV, CROSS_CSV, REPORT, RULES_CSV, RUNS_CSV
from selection.study.latex import tabular
from selection.study.measures import MEASURES, ranked_measures
from selection.study.plan import RULE_CLASSIFIERS, RULE_SUBSETS, SEARCH_CLASSIFIER
from selection.study.results import DatasetResults, Study
from selection.study.summaries import Grid


def write_csv(study: Study) -> None:
    files = {RUNS_CSV: study.runs, RULES_CSV: study.rules, CLASSES_CSV: study.classes, CROSS_CSV: study.cross}
    for name, rows in ((name, make()) for name, make in files.items()):
        if rows:
            # A row with no scores lacks their columns, so the widest gives the order.
            columns = {column: None for row in [max(rows, key=len), *rows] for column in row}
            with (study.folder.path / name).open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(columns))
                writer.writeheader()
                writer.writerows({column: _inert(cell) for column, cell in row.items()} for row in rows)


def write_report(study: Study) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("selection.study", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.j2").render(
        study=study,
        options=study.options,
        settings={
            name.replace("_", " "): " and ".join(value) if isinstance(value, tuple) else value
            for name, value in _settings(study).items()
        },
        held_out=ranked_measures(study.options.score)[2],
        files=_PaperFiles(study.folder.path),
        plots=plots,
        summaries=summaries,
    )
    (study.folder.path / REPORT).write_text(page, encoding="utf-8")


def summary_text(study: Study) -> str:
    lines = []
    for found in study.datasets:
        runs = len(found.runs)
        lines += [f"{printable(found.dataset.name)}, mean of {runs} run{'s' * (runs > 1)}"]
        lines += _as_text(summaries.main_grid(found, study.options))
        if len((held_out := summaries.held_out_grid(found, study.options)).header) > 2:
            lines += _as_text(held_out)
        if found.has_rules:
            lines += _as_text(summaries.rules_grid(found))
    if study.crossings:
        lines += ["Across datasets, the mean of attacks caught and normal rows passed"]
        lines += _as_text(summaries.cross_grid(study))
    return "\n".join([*lines, f"Report: {study.folder.path / REPORT}"])


def summary_json(study: Study) -> dict[str, Any]:
    """The mean of each measure, by dataset and then by optimizer, or by subset and classifier."""
    runs = min(len(found.runs) for found in study.datasets)
    summary: dict[str, Any] = {"report": str(study.folder.path / REPORT), "runs": runs, **_settings(study)}
    summary["optimizers"] = {
        found.dataset.name: {name: _means(found, name, SEARCH_CLASSIFIER) for name in found.optimizers}
        for found in study.datasets
    }
    if with_rules := [found for found in study.datasets if found.has_rules]:
        summary["rules"] = {
            found.dataset.name: {s: {c: _means(found, s, c) for c in RULE_CLASSIFIERS} for s in RULE_SUBSETS}
            for found in with_rules
        }
    if study.crossings:
        summary["cross"] = study.cross()
    return summary


class _PaperFiles:
    """Saves each figure and table as the page asks for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stems = {"all-datasets"}

    def stem(self, dataset: str) -> str:
        """The start of a dataset's file names, which LaTeX can take and no other dataset has."""
        stem = re.sub(r"[^a-z0-9]+", "-", dataset.lower())[:80].strip("-") or "table"
        while stem in self._stems:
            stem += f"-{len(self._stems)}"
        self._stems.add(stem)
        return stem

    def figure(self, name: str, figure: Figure) -> str:
        """Returns the address of the image as embedded in the page."""
        image = plots.saved(figure, "svg")
        self._write(f"figures/{name}.svg", image)
        self._write(f"figures/{name}.pdf", plots.saved(figure, "pdf"))
        return "data:image/svg+xml;base64," + base64.b64encode(image).decode()

    def table(self, name: str, grid: Grid) -> Grid:
        self._write(f"tables/{name}.tex", tabular(grid).encode())
        return grid

    def _write(self, name: str, content: bytes) -> None:
        (self._folder / name).parent.mkdir(exist_ok=True)
        (self._folder / name).write_bytes(content)


def _means(found: DatasetResults, subset: str, classifier: str) -> dict[str, float]:
    samples = {name: found.values(subset, name, classifier) for name in MEASURES}
    return {name: float(values.mean()) for name, values in samples.items() if len(values)}


def _settings(study: Study) -> dict[str, Any]:
    unused = ("jobs", "iterations" if study.options.evaluations else None)
    settings = dataclasses.asdict(study.options)
    return {name: value for name, value in settings.items() if name not in unused and value not in (None, ())}


def _as_text(grid: Grid) -> list[str]:
    rows = [[name, *(cell.text for cell in cells)] for name, cells in grid.rows]
    return [*text_table([grid.header, *rows], left=1), ""]


def _inert(cell: object) -> object:
    """Names come from the user's table, and a spreadsheet would run one that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
