import json
import re

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.incidents.events import ATTACK_CLASSES
from edge_ids.outputs import table
from edge_ids.outputs.eve import Recorder, community_id, timestamp
from edge_ids.outputs.mqtt import home_assistant
from edge_ids.outputs.mqtt.topics import messages
from tests.support.events import event

RECORDER = Recorder("gate", "digest", interface="eth0")
# The keys of Suricata's schema that concern an alert. It forbids all others.
ALLOWED = {
    "": "timestamp event_type flow_id host in_iface src_ip src_port dest_ip dest_port proto community_id "
    "pcap_filename ether alert flow",
    "alert": "action gid signature_id rev signature category severity metadata",
    "flow": "pkts_toserver pkts_toclient bytes_toserver bytes_toclient start end",
    "ether": "src_mac dest_mac",
}


@pytest.mark.parametrize("attack_class", [*ATTACK_CLASSES, "Theft"])
def test_an_alert_keeps_to_the_schema(attack_class):
    record = RECORDER.alert(event(attack_class=attack_class))
    for section, keys in ALLOWED.items():
        assert set(record.get(section, record)) <= set(keys.split())
    metadata = record["alert"]["metadata"]
    assert all(isinstance(text, str) for (text,) in metadata.values())
    assert metadata["class"] == [attack_class]
    assert ("mitre_technique_id" in metadata) == (attack_class not in ("anomaly", "Theft"))
    assert record["timestamp"] == "2027-01-02T17:20:57.123000+0000"
    assert 0 <= record["flow_id"] < 2**51


@given(st.integers(-(2**63), 2**63))
def test_any_time_gives_a_valid_timestamp(ms):
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+0000", timestamp(ms))


def test_community_id_matches_the_published_example_in_both_directions():
    expected = "1:d/FP5EW3wiY1vCndhwleRRKHowQ="
    assert RECORDER.alert(event())["community_id"] == community_id("8.8.8.8", 53, "192.168.1.52", 54585, 17)
    assert RECORDER.alert(event())["community_id"] == expected


def test_what_is_unknown_is_left_out():
    record = RECORDER.alert(event(protocol=1, src_mac=None, dest_mac=None))
    assert not {"community_id", "src_port", "dest_port", "ether"} & set(record)


def test_ids_tie_an_incident_together_and_tell_its_alerts_apart():
    first = RECORDER.alert(event())["alert"]["metadata"]
    reminder = RECORDER.alert(event(kind="reminder", first_seen=1))["alert"]["metadata"]
    next_run = Recorder("gate", "digest", run="2").alert(event())["alert"]["metadata"]
    assert first["incident_id"] == reminder["incident_id"] != next_run["incident_id"]
    assert len({each["alert_id"][0] for each in (first, reminder, next_run)}) == 3


@given(st.text())
def test_a_class_name_stays_one_topic_level_and_one_table_row(name):
    (message,) = messages(RECORDER, [event(kind="reminder", attack_class=name)])
    assert re.fullmatch(r"edge-ids/gate/alerts/[\w-]+", message.topic)
    assert table.row(json.loads(message.payload)).isprintable()


def test_a_row_shows_the_one_port_and_how_many_others_took_part():
    row = table.row(RECORDER.alert(event(sources=300, ports=1, dest_ip="2001:db8::1")))
    assert row.split()[3:6] == ["192.168.1.52", "+299", "[2001:db8::1]:53"]


@pytest.mark.parametrize(("attack_class", "event_type"), [("scan", "scan"), ('"Theft"', "other")])
def test_home_assistant_gets_only_listed_event_types(attack_class, event_type):
    topic, payload = home_assistant.discovery("gate.lan", "ha")
    entity = json.loads(payload)["components"]["alert"]
    alert = RECORDER.alert(event(attack_class=attack_class))
    shown = json.loads(jinja2.Template(entity["value_template"]).render(value_json=alert))
    assert topic == "ha/device/edge-ids-gate_lan/config"
    assert (shown["event_type"], shown["class"], shown["src_ip"]) == (
        event_type,
        attack_class,
        "192.168.1.52",
    )
    assert event_type in entity["event_types"]


@pytest.mark.parametrize(("attack_class", "technique"), [("scan", "T1595"), ("bruteforce", "T1110")])
def test_background_noise_keeps_its_class_but_is_less_severe(attack_class, technique):
    alert = RECORDER.alert(event(attack_class=attack_class, background=True))["alert"]
    assert (alert["severity"], alert["metadata"]["mitre_technique_id"]) == (3, [technique])


def test_home_assistant_shows_an_attack_and_a_problem():
    components = json.loads(home_assistant.discovery("gate", "ha").payload)["components"]
    counters = {"open_incidents": 2, "alerts": 3, "packets_read": 4, "kernel_drops": 5}
    states = [
        jinja2.Template(entity["value_template"]).render(value_json={"healthy": True, "counters": counters})
        for entity in components.values()
        if entity["state_topic"] == "edge-ids/gate/health"
    ]
    assert states == ["ON", "OFF", "3", "4", "5"]
