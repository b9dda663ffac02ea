"""Tables and progress notes for a terminal."""

import sys
from collections.abc import Sequence

from edge_ids.outputs.table import printable


def text_table(rows: Sequence[Sequence[object]], left: int | None = None) -> list[str]:
    """Aligned lines. The first `left` columns, or else all, are flush left, and the rest flush right."""
    cells = [[printable(_cell(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    left = len(widths) if left is None else left
    return [
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


def say(*lines: str) -> None:
    """On standard error, which keeps standard output for the result."""
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else str(value)
