"""What was read, and what was passed over."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from selection.data.tables.leaks import SUSPICIONS


@dataclass
class ReadingReport:
    rows: int = 0  # read, including those dropped
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    left_out: dict[str, str] = field(default_factory=dict)  # columns, with the reason
    notes: list[str] = field(default_factory=list)

    def drop(self, reason: str, rows: int) -> None:
        if rows:
            self.dropped[reason] += int(rows)

    def lines(self, columns: bool = True) -> list[str]:
        by_reason = defaultdict(list)
        for column, reason in sorted(self.left_out.items()) if columns else ():
            by_reason[reason].append(column)
        return [
            f"Read {self.rows:,} rows.",
            *(f"Dropped {rows:,} row{'s' * (rows > 1)}: {reason}." for reason, rows in self.dropped.items()),
            *(f"Left out as {reason}: {', '.join(names)}." for reason, names in by_reason.items()),
            *["To search one of these all the same, name it with --keep."]
            * any(reason in SUSPICIONS for reason in by_reason),
            *self.notes,
        ]
