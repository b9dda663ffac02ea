import os
import shutil
from pathlib import Path

import pytest

from benchmarks import habits


def test_attacks_on_a_late_day_of_a_public_week_are_reported(tmp_path):
    path = Path(os.environ.get("EDGE_IDS_TEST_DATA", "")) / "captures/benign/fit-iot/schlage-lock-01.pcap"
    if not (path.exists() and shutil.which("mergecap")):
        pytest.skip("needs the public captures and mergecap")
    plan = dict.fromkeys((habits.beacon, habits.login, habits.upload), 1)
    assert [is_caught for _, is_caught in habits.trials(habits.week_of(path), tmp_path, plan)] == [True] * 3


def test_days_of_changing_clouds_and_guests_give_no_alert_and_no_problem(tmp_path):
    *_, last = habits.simulate(tmp_path, days=3, devices=10)
    assert (last.devices, last.alerts, last.unhealthy_hours) == (10 + 1 + 3 + 1, 0, 0)
