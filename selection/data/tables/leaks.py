"""Columns that would score well on a table and mean nothing anywhere else."""

import re

import numpy as np

from edge_ids.batch.arrays import Array

_SOURCE = r"(s|src|source|orig)"
_BY_NAME = {
    "row numbers or identifiers": r"(unnamed|index|idx|index_level)(_\d+)?|row(_?(id|no|num|number))?"
    r"|u?u?id|(flow|record|sample|session)id|.*_id|pkseqid|seq|no",
    "addresses or times": r"(ipv[46]_)?(s|d|src|dst|dest|source|destination)_?(ip|addr|mac)(_?addr(ess)?)?"
    r"|time_?stamp|ts|date(_?time)?|[sl]time|(start|end)_?time|(first|last)_seen",
    "source ports": rf"(l4_|tcp_|udp_)?{_SOURCE}_?port|id_orig_p",
}
_LABEL_NAME = re.compile(r"(.*_)?(label|class|target|attack|(sub_?)?category|cat|type|y)s?(_.*)?")
_MIN_ROWS = 12  # fewer prove nothing
SECOND_LABEL = "a second label"


def leak_by_name(column: str) -> str | None:
    return next((reason for reason, names in _BY_NAME.items() if re.fullmatch(names, column)), None)


def leak_by_values(column: str, values: Array, labels: Array, is_text: bool, table_rows: int) -> str | None:
    """Why these values, in the order of the table's rows, must not be a feature."""
    known = values[np.isfinite(values)]
    distinct = len(np.unique(known))
    if len(known) < _MIN_ROWS or distinct < 2:
        return None
    if is_text and distinct > max(_MIN_ROWS, len(known) / 2):
        return "identifiers or free text"
    if not is_text and _counts_rows(known, distinct, table_rows):
        return "row numbers or identifiers"
    if any(known.min() > 1e9 * unit and known.max() < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return "addresses or times"  # since 1970
    return SECOND_LABEL if _repeats_label(column, values, labels, is_text) else None


def _counts_rows(values: Array, distinct: int, table_rows: int) -> bool:
    if (values != np.round(values)).any():
        return False
    in_order = abs(np.sign(np.diff(values)).mean()) > 0.98
    shuffled = distinct == len(values) and np.ptp(values) < table_rows
    return bool(in_order or shuffled)


def _repeats_label(column: str, values: Array, labels: Array, is_text: bool) -> bool:
    """Whether the column groups the classes (attack or not) or divides them (subcategory)."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) > min(1_000, len(values) / 4):
        return False
    counts = np.zeros((len(distinct), labels.max() + 1), int)
    np.add.at(counts, (codes, labels), 1)
    groups, divides = (counts.max(axis=axis).sum() / len(values) for axis in (0, 1))
    if _LABEL_NAME.fullmatch(column):  # then a few rows that disagree are no excuse
        by_chance = counts.sum(axis=1).max() / len(values), counts.sum(axis=0).max() / len(values)
        return any(
            1 - share < 0.05 * (1 - chance)
            for share, chance in zip((groups, divides), by_chance, strict=True)
        )
    return bool(groups == 1 or (is_text and divides == 1))
