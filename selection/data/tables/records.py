"""Small tables that people type by hand, such as manifests."""

from collections.abc import Sequence
from pathlib import Path

from edge_ids.errors import EdgeIdsError
from selection.data.tables.dialect import Expected
from selection.data.tables.files import Part
from selection.data.tables.sheet import Sheet


def read_records(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    """Each row that is not blank, as trimmed texts under lower-case column names."""
    sheet = Sheet(Part(path, path.stat().st_size), Expected(required))
    if missing := [name for name in required if name not in sheet.columns]:
        raise EdgeIdsError(
            f"{path} has no column {missing[0]!r}; its header must name {', '.join(required)}."
        )
    records = []
    for batch in sheet.batches(sheet.columns):
        cells = [batch.table[name].to_pylist() for name in sheet.columns]
        for row in zip(*cells, strict=True):
            texts = [(cell or "").strip() for cell in row]
            if any(texts):
                records.append(dict(zip(sheet.columns, texts, strict=True)))
    if sheet.misshapen:
        raise EdgeIdsError(
            f"{path} has a row with too many or too few fields, {sheet.first_misshapen!r}; "
            "give it one for each column."
        )
    return records
