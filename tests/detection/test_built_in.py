"""The shipped model, on generated traffic from seeds that it was not trained with."""

import ipaddress
import json

import numpy as np
import pytest

from edge_ids.detectors.base import Setup
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import BUILT_IN, Model
from edge_ids.pipeline import Pipeline
from selection.evaluation.outcome import judge
from selection.scenarios import BENIGN_SCENARIOS, write_scenario
from selection.scenarios.attacks import ATTACKS
from tests.builders import detect, in_order, probes

SEED = 4711


@pytest.fixture(scope="module")
def detector():
    return Setup(Model.load(), Policy(), None)


def test_it_is_small_and_was_selected_by_gto_bsa(detector):
    assert BUILT_IN.stat().st_size < 2_000_000
    assert detector.model.info.optimizer == "gto-bsa"


def test_next_to_no_lookalike_gives_an_alert(detector, tmp_path):
    """Their ranges reach up to what cannot be told from an attack."""
    captures = (
        write_scenario(tmp_path, name, SEED, number) for name in BENIGN_SCENARIOS for number in (0, 1)
    )
    alerting = [each.path.name for each in captures if judge(each, detector, model_only=True).alerts]
    assert len(alerting) <= 2, alerting


def test_nearly_every_attack_is_caught_and_nobody_else_is_blamed(detector, tmp_path):
    captures = [write_scenario(tmp_path, name, SEED, number) for name in ATTACKS for number in (0, 1)]
    outcomes = {capture: judge(capture, detector) for capture in captures}
    missed = [capture.path.name for capture, outcome in outcomes.items() if not outcome.caught]
    blamed = [each.path.name for each in captures if each.rest_is_normal and outcomes[each].false_incidents]
    assert len(missed) <= 4, missed
    assert len(blamed) <= 2, blamed


@pytest.mark.parametrize("scanned", [2, 3], ids=["the flood's victim", "another host"])
def test_a_scan_is_reported_during_a_spoofed_flood_of_ten_minutes(detector, scanned):
    flood = probes(count=600_000, gap=1, src=1000 + np.arange(600_000), dst_port=80)
    events = detect(Pipeline(*detector), in_order(flood, probes(200_000, 1000, 20, src=7, dst=scanned)))
    alerts = [each for each in events if each.is_alert]
    assert {(each.attack_class, each.dest_ip) for each in alerts} == {
        ("ddos", "10.0.0.2"),
        ("scan", f"10.0.0.{scanned}"),
    }
    assert {each.src_ip for each in alerts if each.attack_class == "scan"} == {"10.0.0.7"}
    assert len(alerts) <= 10


def test_the_demo_alerts_on_each_of_its_attacks_and_no_other_host(cli):
    result = cli("demo", "--json")
    alerts = [
        record for record in map(json.loads, result.stdout.splitlines()) if record["event_type"] == "alert"
    ]
    classes = {alert["alert"]["metadata"]["class"][0] for alert in alerts}
    assert classes == {"scan", "bruteforce", "ddos", "dos", "spoofing", "exfiltration", "c2"}
    staged = {ipaddress.ip_address(word.strip(",")) for word in result.stderr.split() if word[0].isdigit()}
    for alert in alerts:
        assert staged & {ipaddress.ip_address(alert[end]) for end in ("src_ip", "dest_ip")}


def test_it_meets_its_bounds_on_the_public_test_split(cli, data):
    summary = json.loads(cli("evaluate", "--captures", data / "captures/manifest.csv", "--json").stdout)
    assert summary["attacks"]["caught"] >= 36
    assert summary["benign"]["false_incidents"] <= 1
    assert summary["benign"]["flagged_share"] <= 0.01
    assert summary["benign"]["device_days"] > 40
