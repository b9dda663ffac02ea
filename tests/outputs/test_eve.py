import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.incidents.classes import ATTACK_CLASSES
from edge_ids.outputs import table
from edge_ids.outputs.eve import Recorder, timestamp
from edge_ids.outputs.mqtt.topics import Topics
from tests.support.events import event

RECORDER = Recorder("gate", "digest", interface="eth0")
# The keys of Suricata's schema that concern an alert. It forbids all others.
ALLOWED = {
    "": "timestamp event_type flow_id host in_iface src_ip src_port dest_ip dest_port proto community_id "
    "pcap_filename ether alert flow vlan icmp_type icmp_code",
    "alert": "action gid signature_id rev signature category severity metadata",
    "flow": "pkts_toserver pkts_toclient bytes_toserver bytes_toclient start end",
    "ether": "src_mac dest_mac",
}


@pytest.mark.parametrize("attack_class", [*ATTACK_CLASSES, "Theft"])
def test_an_alert_keeps_to_the_schema(attack_class):
    record = RECORDER.alert(event(attack_class=attack_class, vlan=7, open_ports=(22, 80), app="DNS"))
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


@pytest.mark.parametrize(
    ("src_ip", "dest_ip", "flow", "expected"),
    [
        ("192.168.1.52", "8.8.8.8", {}, "1:d/FP5EW3wiY1vCndhwleRRKHowQ="),
        ("8.8.8.8", "192.168.1.52", {"src_port": 53, "dest_port": 54585}, "1:d/FP5EW3wiY1vCndhwleRRKHowQ="),
        ("192.168.0.89", "192.168.0.1", {"protocol": 1, "icmp_type": 8}, "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
        ("192.168.0.1", "192.168.0.89", {"protocol": 1, "icmp_type": 0}, "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
    ],
)
def test_community_id_matches_the_published_examples(src_ip, dest_ip, flow, expected):
    assert RECORDER.alert(event(src_ip=src_ip, dest_ip=dest_ip, **flow))["community_id"] == expected


def test_what_is_unknown_is_left_out():
    record = RECORDER.alert(event(protocol=0, src_mac=None, dest_mac=None))
    assert not {"community_id", "proto", "src_port", "dest_port", "ether", "vlan"} & set(record)
    assert not {"src_name", "dest_name", "app", "domain", "open_ports"} & set(record["alert"]["metadata"])


def test_what_is_known_is_told():
    names = {"src_name": "cam\x1b", "dest_name": "dns", "app": "DNS", "domain": "example.org"}
    record = RECORDER.alert(event(vlan=7, blocked=True, open_ports=(22, 80), **names))
    assert (record["vlan"], record["alert"]["action"]) == ([7], "blocked")
    told = {name: text for name, (text,) in record["alert"]["metadata"].items()}
    assert told.items() >= (names | {"open_ports": "22,80"}).items()
    assert table.row(record).endswith("; blocked (from cam? at 02:00:00:00:00:01 to dns on VLAN 7)")


def test_ids_tie_an_incident_together_and_tell_its_alerts_apart():
    first = RECORDER.alert(event())["alert"]["metadata"]
    reminder = RECORDER.alert(event(kind="reminder", first_seen=1))["alert"]["metadata"]
    next_run = Recorder("gate", "digest", run="2").alert(event())["alert"]["metadata"]
    assert first["incident_id"] == reminder["incident_id"] != next_run["incident_id"]
    assert len({each["alert_id"][0] for each in (first, reminder, next_run)}) == 3


@given(st.text())
def test_a_class_name_stays_one_topic_level_and_one_table_row(name):
    (message,) = Topics("gate").messages(RECORDER.records([event(kind="reminder", attack_class=name)]))
    assert re.fullmatch(r"edge-ids/gate/alerts/[\w-]+", message.topic)
    assert table.row(json.loads(message.payload)).isprintable()


def test_a_row_shows_the_one_port_and_how_many_others_took_part():
    row = table.row(RECORDER.alert(event(sources=300, ports=1, dest_ip="2001:db8::1")))
    assert row.split()[3:6] == ["192.168.1.52", "+299", "[2001:db8::1]:53"]


def test_background_noise_keeps_its_class_but_is_less_severe():
    alert = RECORDER.alert(event(background=True))["alert"]
    assert (alert["severity"], alert["signature_id"], alert["metadata"]["class"]) == (3, 9_000_101, ["scan"])
