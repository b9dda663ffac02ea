"""A report's table as a `tabular` in the style of the booktabs package."""

from edge_ids.outputs.table import printable
from selection.study.summaries import Cell, Grid

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[*"}  # which would join the \\ before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "▲": r"$\bigtriangleup$", "▼": r"$\bigtriangledown$"}
)


def tabular(grid: Grid) -> str:
    rows = [[_escaped(name), *map(_cell, cells)] for name, cells in grid.rows]
    header, *body = (" & ".join(row) + r" \\" for row in [list(map(_escaped, grid.header)), *rows])
    begin = r"\begin{tabular}{l" + "r" * (len(grid.header) - 1) + "}"
    return "\n".join([begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{_escaped(cell.text)}}}" if cell.style == "best" else _escaped(cell.text)
    return rf"{text} {{\scriptsize {_escaped(cell.aside)}}}" if cell.aside else text


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)
