"""Renders the templates with Jinja. `benchmarks.home_assistant` runs the real Home Assistant."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import jinja2
import pytest
import yaml

from edge_ids.outputs.eve import Recorder
from edge_ids.outputs.mqtt import home_assistant
from edge_ids.outputs.mqtt.recent import KEPT_ALERTS, RecentAlerts
from edge_ids.site.device import Device
from tests.support.events import event

RECORDER = Recorder("gate", "digest")
COMPONENTS = json.loads(home_assistant.discovery("gate", "ha").payload)["components"]
BLUEPRINT = Path(__file__).parents[2] / "deploy/home-assistant-blueprint.yaml"


def shown(component, message):
    return jinja2.Template(COMPONENTS[component]["value_template"]).render(value_json=message)


def test_the_topic_holds_a_valid_id():
    assert home_assistant.discovery("gate.lan", "ha").topic == "ha/device/edge-ids-gate_lan/config"


@pytest.mark.parametrize(("attack_class", "event_type"), [("spoofing", "spoofing"), ('"Theft"', "other")])
def test_an_alert_has_a_listed_event_type(attack_class, event_type):
    fired = json.loads(shown("alert", RECORDER.alert(event(attack_class=attack_class, src_name="TV"))))
    assert (fired["event_type"], fired["class"], fired["src_name"]) == (event_type, attack_class, "TV")
    assert event_type in COMPONENTS["alert"]["event_types"]


def test_a_new_device_is_an_event():
    device = Device("k", mac="b8:27:eb:00:00:01", first_seen=0, last_seen=0, addresses=["10.0.0.9"])
    fired = json.loads(shown("new_device", RECORDER.device(device)))
    assert [fired["event_type"]] == COMPONENTS["new_device"]["event_types"]
    assert fired["vendor"].startswith("Raspberry Pi")


def test_events_do_not_come_and_go_with_the_daemon():
    assert [key for key, part in COMPONENTS.items() if "availability_topic" not in part] == [
        "alert",
        "last_alert",
        "new_device",
    ]


@pytest.mark.parametrize(("pid", "expected"), [(7, ["OFF", "OFF", "3", "4", "5"]), (0, [""] * 5)])
def test_outside_scans_are_no_attack_and_check_changes_no_state(pid, expected):
    counters = {"open_incidents": 2, "open_attacks": 0, "alerts": 3, "packets_read": 4, "kernel_drops": 5}
    health = {"pid": pid, "healthy": True, "counters": counters}
    keys = [key for key, part in COMPONENTS.items() if part["state_topic"].endswith("health")]
    assert [shown(key, health) for key in keys] == expected


def test_the_blueprint_finds_what_is_new_across_restarts_of_the_daemon(tmp_path):
    actions = yaml.load(BLUEPRINT.read_text(), yaml.BaseLoader)["actions"]

    def new_after(bookmark, alerts, now=datetime(2027, 1, 2, 17, 30)):
        recent = RecentAlerts(tmp_path / "recent.json")
        recent.add(RECORDER.records(event(incident=number) for number in range(alerts)))
        names = {"recent": json.loads(recent.payload()), "states": lambda _: bookmark}
        names |= {"utcnow": lambda: now, "timedelta": timedelta}
        assert len(names["recent"]["alerts"]) <= KEPT_ALERTS
        assert shown("last_alert", names["recent"]) == "Scan: 192.168.1.52 to 8.8.8.8"
        templates = actions[1]["variables"]["new"], actions[-1]["data"]["value"]
        new, bookmark = (jinja2.Template(template).render(names) for template in templates)
        return int(new), bookmark

    new, bookmark = new_after("unknown", 2)
    assert (new, new_after("unknown", 0, datetime(2027, 1, 3))[0]) == (2, 0)
    assert [new_after(bookmark, alerts)[0] for alerts in (0, 3, 100)] == [0, 3, 103]
    (tmp_path / "recent.json").write_text("{")
    assert new_after(bookmark, 1)[0] == 1
