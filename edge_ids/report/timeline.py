"""Incidents counted by class and time, for the chart at the top of the page."""

from collections import Counter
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
class Lane:
    attack_class: str
    total: int
    bars: list[Bar]


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    ticks: list[str]  # evenly spaced, from the start to the end


def timeline(outlines: Sequence[Outline], start: int, end: int) -> Timeline:
    span = max(end - start, 1)
    counts: dict[str, Counter[int]] = {}
    worst: dict[tuple[str, int], int] = {}
    for time, attack_class, severity, _, _ in outlines:
        column = min(max((time - start) * COLUMNS // span, 0), COLUMNS - 1)
        if attack_class not in counts:
            counts[attack_class] = Counter()
        counts[attack_class][column] += 1
        worst[attack_class, column] = min(worst.get((attack_class, column), severity), severity)
    most = max((max(each.values()) for each in counts.values()), default=1)

    def bar(name: str, column: int, count: int) -> Bar:
        height = _LOWEST_BAR + (1 - _LOWEST_BAR) * (count / most) ** 0.5
        return Bar(column + 1, count, height, worst[name, column], start + column * span // COLUMNS)

    lanes = [
        Lane(name, columns.total(), [bar(name, *each) for each in sorted(columns.items())])
        for name, columns in counts.items()
    ]
    lanes.sort(key=lambda lane: (min(each.severity for each in lane.bars), lane.attack_class))
    ticks = (words.local(start + step * span // (_TICKS - 1)) for step in range(_TICKS))
    return Timeline(lanes, [tick.strftime(_tick_format(span)) for tick in ticks])


def _tick_format(span: int) -> str:
    formats = {5 * MINUTE_MS: "%H:%M:%S", DAY_MS: "%H:%M", 5 * DAY_MS: "%a %H:%M", 300 * DAY_MS: "%-d %b"}
    return next((text for longest, text in formats.items() if span <= longest), "%b %Y")
