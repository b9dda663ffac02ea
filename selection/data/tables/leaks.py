"""Columns that would score well on a table and mean nothing anywhere else."""

import re

import numpy as np

from edge_ids.batch.arrays import Array

SECOND_LABEL, ADDRESS_OR_TIME = "a second label", "addresses or times"
FREE_TEXT, _ROW_NUMBER = "identifiers or free text", "row numbers or identifiers"
_BY_NAME = {
    _ROW_NUMBER: r"(unnamed|index|idx|index_level)(_\d+)?|(row|frame_?)(_?(id|no|num|number))?"
    r"|u?u?id|(flow|record|sample|session)id|.*_id|pkseqid|seq|no",
    ADDRESS_OR_TIME: r"(ip_|ipv[46]_|arp_)?(s|d|src|dst|dest|source|destination)_?(ip|addr|mac|proto_ipv4)"
    r"(_?addr(ess)?)?|ip_(src|dst)(_host)?|(.*_)?time_?stamp(_.*)?|ts|(.*_)?ts(val|ecr)|(.*_)?date(_?time)?"
    r"|[sl]time|(start|end)_?time|frame_time(_epoch|_relative)?|(first|last)_seen|(cre|upd)ated(_at)?",
    "source ports": r"(l4_|tcp_|udp_)?(s|src|source|orig)_?port|id_orig_p",
    "stream or sequence numbers": r"(.*_)?stream(_?(index|no|num|number))?|tcp_ack"
    r"|(.*_)?((nxt)?seq|sequence)(_?(le|be))?|(.*_)?(seq|sequence|ack)_?(raw|no|num|number)",
    "checksums": r"(.*_)?(checksum|chksum|cksum|csum|crc)",
}
SUSPICIONS = {*_BY_NAME, SECOND_LABEL, FREE_TEXT}  # the reasons that a user may know better than
_TIME_NAME = re.compile(r"(.*_)?(time|day|when|at|on)(_.*)?")
# How times are written as numbers: since 1970 in four units, and as 20240131.
_TIME_RANGES = [*((1e9 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)), (19_900_101, 20_401_231)]
_SERIAL_DATES = (35_065, 51_136)  # a spreadsheet's days, from 1996 to 2039
_LABEL_NAME = re.compile(r"(.*_)?(label|class|target|attack|(sub_?)?category|cat|type|y)s?(_.*)?")
_MIN_ROWS = 12  # fewer prove nothing


def leak_by_name(column: str) -> str | None:
    return next((reason for reason, names in _BY_NAME.items() if re.fullmatch(names, column)), None)


def leak_by_values(column: str, values: Array, labels: Array, is_text: bool, table_rows: int) -> str | None:
    """Why these values, in the order of the table's rows, must not be a feature."""
    known = values[np.isfinite(values)]
    ordered = np.sort(known)
    distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    if len(known) < _MIN_ROWS or distinct < 2:
        return None
    if is_text and distinct > max(_MIN_ROWS, len(known) / 2):
        return FREE_TEXT
    if not is_text and _counts_rows(known, distinct, table_rows):
        return _ROW_NUMBER
    if _holds_times(column, ordered, distinct):
        return ADDRESS_OR_TIME
    is_coarse = distinct <= min(1_000, len(values) / 4)
    return SECOND_LABEL if is_coarse and _repeats_label(column, values, labels, is_text) else None


def _holds_times(column: str, ordered: Array, distinct: int) -> bool:
    # A few values in the range of serial dates may as well be ports or window sizes.
    ranges = [*_TIME_RANGES, *[_SERIAL_DATES] * (distinct > 3 or bool(_TIME_NAME.fullmatch(column)))]
    low, high = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]  # the odd date is wrong
    return any(first <= low and high <= last for first, last in ranges)


def _counts_rows(values: Array, distinct: int, table_rows: int) -> bool:
    if (values != np.round(values)).any():
        return False
    in_order = abs(np.sign(np.diff(values)).mean()) > 0.98
    shuffled = distinct == len(values) and np.ptp(values) < table_rows
    return bool(in_order or shuffled)


def _repeats_label(column: str, values: Array, labels: Array, is_text: bool) -> bool:
    """Whether the column groups the classes (attack or not) or divides them (subcategory)."""
    distinct, classes = np.unique(values), labels.max() + 1
    cells = np.searchsorted(distinct, values) * classes + labels
    counts = np.bincount(cells, minlength=len(distinct) * classes).reshape(-1, classes)
    groups, divides = (counts.max(axis=axis).sum() / len(values) for axis in (0, 1))
    if _LABEL_NAME.fullmatch(column):  # then a few rows that disagree are no excuse
        by_chance = counts.sum(axis=1).max() / len(values), counts.sum(axis=0).max() / len(values)
        return any(
            1 - share < 0.05 * (1 - chance)
            for share, chance in zip((groups, divides), by_chance, strict=True)
        )
    return bool(groups == 1 or (is_text and divides == 1))
