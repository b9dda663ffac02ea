"""Which of the given files make up the table, and which of their columns is the label."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from selection.data.datasets.benchmark import Benchmark
from selection.data.datasets.report import ReadingReport
from selection.data.tables.cells import key
from selection.data.tables.dialect import Expected, NotATableError
from selection.data.tables.files import Part, find_parts
from selection.data.tables.leaks import leak_by_name
from selection.data.tables.sheet import Sheet

FILE_LABEL = "label"  # the column that holds the class which a file's name gives


def table_sheets(paths: Sequence[Path], label: str, aliases: Mapping[str, str]) -> tuple[list[Sheet], str]:
    """Any table's parts, and the key of its label, which is given by name or by number."""
    column = key(label) or label
    expected = Expected(() if label.isdecimal() else {column})
    sheets = [Sheet(part, expected, aliases) for part in find_parts(paths)]
    column = aliases.get(column, column)
    columns = list(sheets[0].columns)
    if column not in columns and label.isdecimal() and 1 <= int(label) <= len(columns):
        column = columns[int(label) - 1]
    for sheet in sheets:
        if column not in sheet.columns:
            names = list(sheet.columns.values())
            shown = ", ".join(repr(name[:30]) for name in names[:60]) + ", ..." * (len(names) > 60)
            raise NotATableError(f"{sheet.part} has no column {label!r}; give --label one of {shown}.")
    return sheets, column


def layout_of(sheet: Sheet, layouts: Iterable[Benchmark]) -> Benchmark | None:
    """The first of the layouts whose columns the sheet has."""
    for layout in layouts:
        if {layout.aliases.get(column, column) for column in sheet.columns} >= set(layout.marks):
            return layout
    return None


def benchmark_sheets(
    paths: Sequence[Path], benchmark: Benchmark, official: bool, report: ReadingReport
) -> list[Sheet]:
    """Every file that was named, and from folders the files of one layout: the one with the most data."""
    sheets, passed_over = [], []
    for part in find_parts(paths):
        try:
            sheets.append(_open(part, benchmark))
        except NotATableError:
            if part.named:
                raise
            passed_over.append(part)
    if not sheets:
        raise NotATableError(f"{paths[0]} holds no {benchmark.title} table; check --dataset and --data.")
    layouts = defaultdict(list)
    for sheet in sheets:
        if not sheet.part.named and not any(mark in sheet.part.file_name for mark in benchmark.extracts):
            layouts[frozenset(column for column in sheet.columns if not leak_by_name(column))].append(sheet)

    def merit(layout: list[Sheet]) -> tuple[bool, int]:
        is_split = official and any("test" in sheet.part.file_name for sheet in layout)
        return is_split, sum(sheet.part.size for sheet in layout)

    best = max(layouts.values(), key=merit, default=[])
    chosen = [sheet for sheet in sheets if sheet.part.named or sheet in best] or sheets
    passed_over += [sheet.part for sheet in sheets if sheet not in chosen]
    if passed_over:
        names = ", ".join(part.member or part.path.name for part in passed_over)
        report.notes.append(f"Passed over, as extracts, other layouts or other files: {names}.")
    return chosen


def _open(part: Part, benchmark: Benchmark) -> Sheet:
    expected = Expected({*benchmark.marks, *benchmark.aliases}, 2, benchmark.headerless)
    sheet = Sheet(part, expected, benchmark.aliases)
    for column in benchmark.marks:
        if column not in sheet.columns:
            raise NotATableError(
                f"{part} has no column {column!r}, so it is not {benchmark.title} in a known layout; "
                "for another table give --label in place of --dataset."
            )
    if not any(column in sheet.columns for column in benchmark.label_columns):
        if not benchmark.class_of_file:
            raise NotATableError(f"{part} has no column {benchmark.label_columns[0]!r} to give its classes.")
        sheet.add_constant(FILE_LABEL, benchmark.class_of_file(part))
    return sheet
