"""A sink on a thread of its own, behind a bounded queue, so that it holds up neither capture nor another."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Record
from edge_ids.outputs.health_report import GAUGES, Report
from edge_ids.outputs.sink import Run, Sink

MAX_WAITING = 5000  # records
STUCK_SECONDS = 10.0  # of a sink in one call, or of the capture loop between two reports
_TURN_SECONDS = 0.5  # the longest wait for the sink before this one
_log = logging.getLogger(__name__)


class _Batch(NamedTuple):
    records: list[Record]
    after: threading.Event | None
    latest_start: float
    sent: threading.Event


class Lane:
    """The public methods are for the capture thread. None of them waits, but `join`."""

    def __init__(self, kind: type[Sink[Any]], plan: object, run: Run) -> None:
        self._kind, self._run = kind, run
        self._plan = self._wanted = plan
        self._sink = None if plan is None else kind(plan, run)
        self._batches: deque[_Batch] = deque()
        self._queued = self._sent = self._unwritten_alerts = 0
        self._earlier = Counter(dict.fromkeys(kind.counted, 0))  # of the sinks that reloads have closed
        self._report: Report | None = None
        self._reported_at = self._busy_since = float("inf")
        self._failure = ""
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._work, name=kind.subject, daemon=True)

    def redirect(self, plan: object) -> None:
        self._wanted = plan

    def send(self, records: list[Record], after: threading.Event | None) -> threading.Event | None:
        """Returns what the next sink should wait for."""
        if self._wanted is None:
            return after
        room = MAX_WAITING - (self._queued - self._sent)
        self._unwritten_alerts += sum(each["event_type"] == "alert" for each in records[room:])
        if not room:
            return after
        batch = _Batch(records[:room], after, time.monotonic() + _TURN_SECONDS, threading.Event())
        self._queued += len(batch.records)
        self._batches.append(batch)
        self._nudge()
        return batch.sent

    def review(self, report: Report) -> None:
        self._report, self._reported_at = report, time.monotonic()
        self._nudge()

    def problems(self) -> dict[str, str]:
        subject, sink = self._kind.subject, self._sink
        problems = sink.problems() if sink else {}
        if time.monotonic() - self._busy_since > STUCK_SECONDS:
            return problems | {
                subject: f"Writing to {subject} hangs, and alerts wait; check its reader or disk."
            }
        return problems | ({subject: self._failure} if self._failure else {})

    def counters(self) -> Counter[str]:
        counters, sink = self._earlier.copy(), self._sink
        counters.update(sink.counters() if sink else {}, unwritten_alerts=self._unwritten_alerts)
        return counters

    def close(self) -> None:
        self._closing = True
        self._nudge()

    def join(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(deadline - time.monotonic(), 0))
        if left := self._queued - self._sent:
            _log.warning("%d records never reached %s.", left, self._kind.subject)

    def _nudge(self) -> None:
        if self._sink or self._wanted is not None:
            self._wake.set()
            if not self._thread.ident:
                self._thread.start()

    def _work(self) -> None:
        closing = False
        while not closing:
            self._wake.wait(STUCK_SECONDS / 5)
            self._wake.clear()
            closing = self._closing
            steps = (self._reopen, self._drain, self._review, *([self._close_sink] if closing else []))
            self._failure = next(filter(None, [self._attempt(step) for step in steps]), "")

    def _attempt(self, step: Callable[[], None]) -> str:
        self._busy_since = time.monotonic()
        try:
            step()
        except (EdgeIdsError, OSError) as error:
            return str(error)
        except Exception:  # the thread must outlive a fault in its sink, and say so
            if not self._failure:
                _log.exception("Writing to %s failed.", self._kind.subject)
            return f"Writing to {self._kind.subject} met an internal error; report the traceback in the log."
        finally:
            self._busy_since = float("inf")
        return ""

    def _reopen(self) -> None:
        if (wanted := self._wanted) != self._plan:
            self._close_sink()
            self._sink, self._plan = None if wanted is None else self._kind(wanted, self._run), wanted

    def _close_sink(self) -> None:
        if sink := self._sink:
            try:
                sink.close()
            finally:
                earlier = self._earlier.copy()
                earlier.update({name: n for name, n in sink.counters().items() if name not in GAUGES})
                self._sink, self._plan, self._earlier = None, None, earlier

    def _drain(self) -> None:
        while self._sink and self._batches:
            batch = self._batches[0]
            if batch.after:
                batch.after.wait(batch.latest_start - time.monotonic())
            self._busy_since = time.monotonic()
            try:
                self._sink.send(batch.records)
            except (EdgeIdsError, OSError):
                raise  # the batch waits for the next round
            except Exception:  # it would fail again, and hold up all later ones
                _log.exception("Writing to %s failed.", self._kind.subject)
                self._earlier["unwritten_alerts"] += sum(
                    each["event_type"] == "alert" for each in batch.records
                )
            self._sent += len(self._batches.popleft().records)
            batch.sent.set()

    def _review(self) -> None:
        if not (self._sink and (report := self._report)):
            return
        if time.monotonic() - self._reported_at > STUCK_SECONDS:
            stuck = "The capture loop hangs, so the sensor is blind; restart it."
            report = replace(report, healthy=False, problems=[stuck, *report.problems])
        self._sink.review(report)
