"""A study's folder: its settings, and a journal with a line for each finished task."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import msgspec

from edge_ids.errors import EdgeIdsError
from selection.options import PAPER_DATASETS, SearchOptions
from selection.study.plan import Result, Task

# Goes up with anything that changes results, optimizers aside. Version 1 kept equal rows on one side of a
# split, and fitted its held-out classifier to the search's rows alone.
FORMAT_VERSION = 2
JOURNAL, REPORT = "journal.jsonl", "report.html"
RUNS_CSV, RULES_CSV, CLASSES_CSV, CROSS_CSV = "runs.csv", "rules.csv", "classes.csv", "cross.csv"


class Header(msgspec.Struct, tag=True):
    """The first line: every setting on which a result depends."""

    version: int
    settings: dict[str, Any]


class Dataset(msgspec.Struct, tag=True):
    name: str
    digest: str
    rows: int
    classes: list[str]
    benchmark: str | None = None
    binary: bool = False
    live: bool = False


class Finished(msgspec.Struct, tag=True):
    result: Result


class StudyFolder:
    """Without `options`, it takes those of the study that is there."""

    def __init__(self, path: Path, options: SearchOptions | None = None) -> None:
        self.path = path
        self.version = FORMAT_VERSION
        self.options = options or SearchOptions()
        self.datasets: dict[str, Dataset] = {}
        self.results: dict[Task, Result] = {}
        self._codes: dict[tuple[str, str], str] = {}  # by subset and classifier
        self._journal = path / JOURNAL
        if self._journal.exists():
            self._read(options)
        elif options is None:
            raise EdgeIdsError(f"{path} holds no study: it has no {JOURNAL}.")
        elif taken := [
            name for name in (RUNS_CSV, RULES_CSV, CLASSES_CSV, CROSS_CSV, REPORT) if (path / name).exists()
        ]:
            raise EdgeIdsError(f"{path} has a {taken[0]} but no {JOURNAL} to resume from: use another --out.")

    def check_dataset(self, dataset: Dataset) -> None:
        if dataset.name not in self.datasets:
            self._append(dataset)
        if self.datasets.setdefault(dataset.name, dataset) != dataset:
            raise EdgeIdsError(
                f"The study in {self.path} has other rows for {dataset.name}: use another --out."
            )

    def add(self, result: Result) -> None:
        self._append(Finished(result))
        self._note(result)

    def _note(self, result: Result) -> None:
        """The first result of changed code retires all that the earlier code gave."""
        kind = result.subset, result.classifier
        if self._codes.get(kind, result.code) != result.code:
            self.results = {t: r for t, r in self.results.items() if (t.subset, t.classifier) != kind}
        self._codes[kind] = result.code
        self.results[result.task] = result

    def _append(self, entry: Dataset | Finished) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self._journal.open("ab") as file:
            header = [] if file.tell() else [Header(FORMAT_VERSION, _settings(self.options))]
            file.write(msgspec.json.Encoder().encode_lines([*header, entry]))
            file.flush()
            os.fsync(file.fileno())

    def _read(self, wanted: SearchOptions | None) -> None:
        *lines, unfinished = self._journal.read_bytes().split(b"\n")
        decoder = msgspec.json.Decoder(Header | Dataset | Finished)
        for number, line in enumerate(lines, 1):
            try:
                entry = decoder.decode(line)
                if isinstance(entry, Header):
                    self._take_header(entry, wanted)
            except msgspec.DecodeError as error:
                raise EdgeIdsError(
                    f"Line {number} of {self._journal} is damaged: delete it, or use another --out."
                ) from error
            if number == 1 and not isinstance(entry, Header):
                raise EdgeIdsError(f"{self._journal} has lost its first line: use another --out.")
            if isinstance(entry, Dataset):
                self.datasets[entry.name] = self._from_version_1(entry) if self.version == 1 else entry
            elif isinstance(entry, Finished) and entry.result.dataset in self.datasets:
                self._note(entry.result)
        if unfinished and not lines:
            raise EdgeIdsError(f"{self._journal} holds no study: delete it, or use another --out.")
        if unfinished and wanted:  # a crash cut the last line off
            os.truncate(self._journal, self._journal.stat().st_size - len(unfinished))

    def _take_header(self, header: Header, wanted: SearchOptions | None) -> None:
        if not 1 <= header.version <= FORMAT_VERSION:
            raise EdgeIdsError(
                f"{self._journal} has format {header.version}, and this edge-ids reads up to "
                f"{FORMAT_VERSION}: upgrade it, or use another --out."
            )
        self.version, self.options = header.version, msgspec.convert(header.settings, SearchOptions)
        for name, value in _settings(wanted or self.options).items():
            if (before := getattr(self.options, name)) != value:
                flag = "--" + name.replace("_", "-")
                given = before if isinstance(before, tuple) else () if before is None else (before,)
                was = " ".join(f"{flag} {each}" for each in given) or f"no {flag}"
                raise EdgeIdsError(
                    f"The study in {self.path} was run with {was}: repeat that, or use another --out."
                )

    def _from_version_1(self, dataset: Dataset) -> Dataset:
        benchmark = dataset.name if dataset.name in PAPER_DATASETS else None
        binary, live = self.options.classes == "binary", self.options.features == "live" and bool(benchmark)
        return msgspec.structs.replace(dataset, benchmark=benchmark, binary=binary, live=live)


def _settings(options: SearchOptions) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(options).items() if name != "jobs"}
