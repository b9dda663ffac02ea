"""A study's folder: its settings, and a journal with a line for each finished task."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import msgspec

from edge_ids.errors import EdgeIdsError
from selection.search.options import SearchOptions
from selection.study.plan import Key, Result

FORMAT_VERSION = 1
JOURNAL = "journal.jsonl"
RUNS_CSV, RULES_CSV, REPORT = "runs.csv", "rules.csv", "report.html"


class Header(msgspec.Struct, tag=True):
    """The first line: every setting on which a result depends."""

    version: int
    settings: dict[str, Any]


class Dataset(msgspec.Struct, tag=True):
    name: str
    digest: str
    rows: int
    classes: list[str]


class Finished(msgspec.Struct, tag=True):
    result: Result


class StudyFolder:
    def __init__(self, path: Path, options: SearchOptions) -> None:
        self.path = path
        self.datasets: dict[str, Dataset] = {}
        self.results: dict[Key, Result] = {}
        self._journal = path / JOURNAL
        settings = dataclasses.asdict(options)
        del settings["jobs"]
        self._header = Header(FORMAT_VERSION, msgspec.to_builtins(settings))
        if self._journal.exists():
            self._resume()
        elif taken := [name for name in (RUNS_CSV, RULES_CSV, REPORT) if (path / name).exists()]:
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
        self.results[result.key] = result

    def _append(self, entry: Dataset | Finished) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self._journal.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines([entry] if file.tell() else [self._header, entry]))
            file.flush()
            os.fsync(file.fileno())

    def _resume(self) -> None:
        *lines, unfinished = self._journal.read_bytes().split(b"\n")
        decoder = msgspec.json.Decoder(Header | Dataset | Finished)
        for number, line in enumerate(lines, 1):
            try:
                entry = decoder.decode(line)
            except msgspec.DecodeError as error:
                raise EdgeIdsError(
                    f"Line {number} of {self._journal} is damaged: delete it, or use another --out."
                ) from error
            if isinstance(entry, Header):
                self._check_header(entry)
            elif number == 1:
                raise EdgeIdsError(f"{self._journal} has lost its first line: use another --out.")
            elif isinstance(entry, Dataset):
                self.datasets[entry.name] = entry
            else:
                self.results[entry.result.key] = entry.result
        if unfinished and lines:  # a crash cut the last line off
            os.truncate(self._journal, self._journal.stat().st_size - len(unfinished))
        elif unfinished:
            raise EdgeIdsError(f"{self._journal} holds no study: delete it, or use another --out.")

    def _check_header(self, found: Header) -> None:
        if found.version != FORMAT_VERSION:
            raise EdgeIdsError(
                f"{self._journal} has format {found.version}, not {FORMAT_VERSION}: use another --out."
            )
        for name, value in self._header.settings.items():
            if (before := found.settings.get(name)) != value:
                flag = "--" + name.replace("_", "-")
                was = f"no {flag}" if before is None else f"{flag} {before}"
                raise EdgeIdsError(
                    f"The study in {self.path} was run with {was}: repeat that, or use another --out."
                )
