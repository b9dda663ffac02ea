import json
import os
import threading
from contextlib import closing

import pytest

from edge_ids.daemon import delivery, lane
from edge_ids.daemon.delivery import Delivery
from edge_ids.outputs import console
from edge_ids.outputs.eve import Recorder
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.sink import Run, Sink
from edge_ids.outputs.sinks import plan_sinks
from edge_ids.settings import Settings
from tests.support.events import event
from tests.support.waiting import until

RUN = Run(live=True, as_json=True)
ALERT = Recorder("gate", "digest").alert(event())
REPORT = Report("", "gate", "1", pid=1, uptime=1, healthy=True, problems=[])


class Notebook(Sink):
    """Writes into its plan."""

    subject = "notebook"

    def send(self, records):
        self._plan += [record["event_type"] for record in records]

    def review(self, report):
        self._plan.append(report)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(lane, "STUCK_SECONDS", 0.3)
    monkeypatch.setattr(delivery, "FAREWELL_SECONDS", 0.3)


def test_a_hanging_sink_is_reported_and_holds_up_no_other(tmp_path, monkeypatch, impatient):
    reader, writer = os.pipe()
    monkeypatch.setattr(console, "_STDOUT", writer)
    monkeypatch.setattr(lane, "MAX_WAITING", 300)
    eve_file = tmp_path / "eve.json"
    plans = dict(reversed(plan_sinks(Settings(eve_file=eve_file), RUN).items()))  # the one that hangs first
    with closing(Delivery(plans, RUN)) as outputs:
        for total in (200, 400):
            outputs.send([ALERT] * 200)
            until(
                lambda total=total: (
                    len(eve_file.read_text().splitlines()) == total and "EVE file" not in outputs.problems()
                )
            )
        assert "hangs" in until(lambda: outputs.problems().get("standard output"))
        assert outputs.counters()["unwritten_alerts"] == 100
        with os.fdopen(reader) as lines:
            assert [json.loads(lines.readline()) for _ in range(300)] == [ALERT] * 300
        until(lambda: not outputs.problems())
    os.close(writer)


def test_the_eve_file_precedes_its_alerts_and_a_failed_write_is_tried_again(tmp_path):
    eve_file = tmp_path / "eve.json"
    with closing(Delivery(plan_sinks(Settings(eve_file=eve_file), RUN), RUN)) as outputs:
        eve_file.rename(tmp_path / "eve.json.1")  # as logrotate does
        outputs.review(REPORT)
        until(eve_file.exists)

        (tmp_path / "full").symlink_to("/dev/full")
        (tmp_path / "full").replace(eve_file)
        outputs.send([ALERT])
        until(lambda: "No space left" in outputs.problems().get("EVE file", ""))
        eve_file.unlink()
        outputs.review(REPORT)
        until(lambda: not outputs.problems())
    assert json.loads(eve_file.read_text()) == ALERT


def test_health_does_not_outlive_the_loop(impatient):
    pages = []
    with closing(Delivery({Notebook: pages}, RUN)) as outputs:
        outputs.review(REPORT)
        stale = until(lambda: [report for report in pages[:] if not report.healthy])[0]
    assert "capture loop hangs" in stale.problems[0]


def test_a_fault_in_a_sink_is_counted_and_ends_nothing():
    pages, logged = [], threading.Event()

    class Faulty(Notebook):
        def send(self, records):
            if not logged.is_set():
                logged.set()
                raise KeyError
            super().send(records)

    with closing(Delivery({Faulty: pages}, RUN)) as outputs:
        outputs.send([ALERT])
        outputs.send([ALERT, ALERT])
    assert (pages, outputs.counters()["unwritten_alerts"]) == (["alert", "alert"], 1)


def test_a_reload_turns_a_sink_on_and_off():
    pages = []
    with closing(Delivery({Notebook: None}, RUN)) as outputs:
        for plan in (None, pages, None):
            outputs.redirect({Notebook: plan})
            outputs.send([ALERT])
            until(lambda plan=plan: plan is None or pages)
    assert pages == ["alert"]
