"""Hands the daemon's records and health to every sink, without waiting for any."""

import time
from collections import Counter
from contextlib import ExitStack

from edge_ids.daemon.lane import Lane
from edge_ids.outputs.eve import Record
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.sink import Run
from edge_ids.outputs.sinks import Plans

FAREWELL_SECONDS = 5.0  # a second more than the publisher may take


class Delivery:
    def __init__(self, plans: Plans, run: Run) -> None:
        self._lanes: list[Lane] = []
        with ExitStack() as undo:
            undo.callback(self.close)
            for kind, plan in plans.items():
                self._lanes.append(Lane(kind, plan, run))
            undo.pop_all()

    def redirect(self, plans: Plans) -> None:
        for lane, plan in zip(self._lanes, plans.values(), strict=True):
            lane.redirect(plan)

    def send(self, records: list[Record]) -> None:
        turn = None
        for lane in self._lanes if records else ():
            turn = lane.send(records, turn)

    def review(self, report: Report) -> None:
        for lane in self._lanes:
            lane.review(report)

    def problems(self) -> dict[str, str]:
        return {subject: text for lane in self._lanes for subject, text in lane.problems().items() if text}

    def counters(self) -> dict[str, int]:
        counters: Counter[str] = Counter()
        for lane in self._lanes:
            counters.update(lane.counters())
        return dict(counters)

    def close(self) -> None:
        deadline = time.monotonic() + FAREWELL_SECONDS
        for lane in self._lanes:
            lane.close()
        for lane in self._lanes:
            lane.join(deadline)
