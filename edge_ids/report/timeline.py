"""How many incidents of each class were going on at each time, for the chart at the top of the page."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from edge_ids.report import words
from edge_ids.site.device import DAY_MS, MINUTE_MS
from edge_ids.site.store.history import Outline

COLUMNS = 48
_TICKS = 4
_LOWEST_BAR = 0.35  # of the lane, so that one incident shows beside a thousand


@dataclass(frozen=True)
class Bar:
    column: int  # from 1
    count: int
    height: float
    severity: int
    begins: int


@dataclass(frozen=True)
class ClassBars:
    attack_class: str
    total: int
    bars: list[Bar]


@dataclass(frozen=True)
class Chart:
    rows: list[ClassBars]
    ticks: list[str]  # evenly spaced, from the start to the end


def timeline(outlines: Sequence[Outline], start: int, end: int) -> Chart:
    span = max(end - start, 1)

    def column_of(time: int) -> int:
        return min(max((time - start) * COLUMNS // span, 0), COLUMNS - 1)

    stretches = Counter(
        (name, severity, column_of(time), column_of(max(time, last_seen)))
        for time, last_seen, name, severity, _, _ in outlines
    )
    totals = Counter[str]()
    counts = defaultdict[str, Counter[int]](Counter)
    worst: dict[tuple[str, int], int] = {}
    for (name, severity, first, last), count in stretches.items():
        totals[name] += count
        for column in range(first, last + 1):
            counts[name][column] += count
            worst[name, column] = min(worst.get((name, column), severity), severity)
    most = max((max(each.values()) for each in counts.values()), default=1)

    def bar(name: str, column: int, count: int) -> Bar:
        height = _LOWEST_BAR + (1 - _LOWEST_BAR) * (count / most) ** 0.5
        return Bar(column + 1, count, height, worst[name, column], start + column * span // COLUMNS)

    rows = [
        ClassBars(name, totals[name], [bar(name, *each) for each in sorted(columns.items())])
        for name, columns in counts.items()
    ]
    rows.sort(key=lambda row: (min(each.severity for each in row.bars), row.attack_class))
    ticks = (words.local(start + step * span // (_TICKS - 1)) for step in range(_TICKS))
    return Chart(rows, [tick.strftime(_tick_format(span)) for tick in ticks])


def _tick_format(span: int) -> str:
    formats = {5 * MINUTE_MS: "%H:%M:%S", DAY_MS: "%H:%M", 5 * DAY_MS: "%a %H:%M", 300 * DAY_MS: "%-d %b"}
    return next((text for longest, text in formats.items() if span <= longest), "%b %Y")
