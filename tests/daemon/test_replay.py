import json
import os
import subprocess
import sys

import pytest

from edge_ids.daemon import replay
from tests.builders import as_traffic, packets
from tests.capture.writing import START_MS, pcap, stamped
from tests.site.household import HOUR, Household, device
from tests.support.frames import refused_scan
from tests.support.mosquitto import free_port
from tests.support.waiting import until


@pytest.fixture
def capture(tmp_path):
    path = tmp_path / "scan.pcap"
    path.write_bytes(pcap(stamped(refused_scan(), step=1)))
    return path


def test_json_is_the_alerts_and_then_the_stats(cli, capture, scan_model):
    output = cli("replay", capture, "--model", scan_model, "--json").stdout
    alert, stats = map(json.loads, output.splitlines())
    assert (alert["src_ip"], alert["dest_ip"], alert["pcap_filename"]) == (
        "10.0.0.1",
        "10.0.0.2",
        str(capture),
    )
    assert alert["flow"]["start"] == "2023-11-14T22:13:20.000000+0000"
    assert (stats["stats"]["decoder"]["pkts"], stats["stats"]["flow"]["total"]) == (600, 300)
    assert cli("replay", capture, "--model", scan_model, "--json", "--speed", 2).stdout == output


def test_the_table_says_who_did_what_and_what_was_ignored(cli, capture, scan_model):
    header, row, summary = cli("replay", capture, "--model", scan_model).stdout.splitlines()
    assert row[header.index("CLASS") :].split()[:3] == ["scan", "10.0.0.1", "10.0.0.2"]
    assert summary == "1 alert in 600 packets and 300 flows."
    ignoring = cli("replay", capture, "--model", scan_model, "--ignore", "02:00:00:00:00:01").stdout
    assert ignoring == "No alerts in 600 packets and 300 flows; 300 flagged flows ignored by rule.\n"


def test_a_cut_file_gives_its_alerts_and_then_fails(cli, capture, scan_model):
    capture.write_bytes(capture.read_bytes()[:-10])
    result = cli("replay", capture, "--model", scan_model, status=1)
    assert "1 alert in 599 packets" in result.stdout
    assert str(capture) in result.stderr


def test_a_capture_that_cannot_be_decoded_never_reads_as_free_of_attacks(cli, capture, scan_model):
    capture.write_bytes(pcap(stamped([bytes(60)] * 5), link_type=147))
    assert cli("replay", capture, "--model", scan_model, status=1).stdout == ""


def test_the_summary_tells_of_evictions():
    counters = {"alerts": 0, "packets_read": 9, "flows": 5, "evicted_flows": 1_400_000, "shed_evidence": 0}
    assert replay._summary(counters).endswith("5 flows; 1,400,000 flows evicted from a full table.")


def test_keep_fills_a_folder_and_another_capture_of_the_same_name_adds_to_it(
    cli, capture, scan_model, tmp_path
):
    for source in (1, 3):
        capture.write_bytes(pcap(stamped(refused_scan(src=source), step=1)))
        cli("replay", capture, "--model", scan_model, "--keep", tmp_path / "new/state")
    listed = cli("incidents", "--state-dir", tmp_path / "new/state", "--json").stdout.splitlines()
    assert {json.loads(line)["src_ip"] for line in listed} == {"10.0.0.1", "10.0.0.3"}


def test_only_the_flag_publishes(cli, capture, scan_model, local_broker):
    broker = local_broker().start()
    subscriber = broker.subscribe()
    arguments, eve_file = ("replay", capture, "--model", scan_model), capture.with_name("eve.json")
    configured = {"EDGE_IDS_MQTT": broker.url, "EDGE_IDS_EVE_FILE": str(eve_file)}
    cli(*arguments, "--sensor", "unasked", env=os.environ | configured)
    assert not eve_file.exists()
    cli(*arguments, "--sensor", "lab", "--mqtt", broker.url, "--eve-file", eve_file)
    assert json.loads(eve_file.read_text())["host"] == "lab"
    until(lambda: len(subscriber.messages) >= 3)
    topics = [message.topic for message in subscriber.messages]
    assert topics == ["edge-ids/lab/alerts/scan", "edge-ids/lab/incidents", "edge-ids/lab/incidents"]
    assert "cannot be reached" in cli(*arguments, "--mqtt", f"127.0.0.1:{free_port()}", status=1).stderr


def test_a_device_that_joins_a_known_site_is_announced(cli, capture, scan_model, local_broker):
    broker, home = local_broker().start(), Household()
    subscriber = broker.subscribe()
    home.routine(device(20), end=6 * HOUR, every=600)
    home.lease(4 * HOUR, device(21), "plug")
    home.routine(device(21), start=4 * HOUR, end=6 * HOUR)
    home.write(capture)
    assert "No alerts" in cli("replay", capture, "--model", scan_model, "--mqtt", broker.url).stdout
    (joined,) = until(lambda: subscriber.records("edge-ids/+/devices"))
    assert (joined["mac"], joined["addresses"], joined["name"]) == (device(21).mac, ["192.168.1.21"], "plug")
    assert joined["vendor"].startswith("Espressif")


def test_it_loads_nothing_that_only_the_daemon_needs(capture, scan_model):
    program = (
        "import sys; from edge_ids.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "sys.exit(str({'paho', 'sqlite3', 'prometheus_client', 'ssl', 'pandas'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", program, "replay", capture, "--model", scan_model]
    assert subprocess.run(command, capture_output=True, text=True).stderr == "set()\n"


def test_pacing_follows_the_recording_but_cuts_long_silences(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(replay.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(replay.time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    times = [START_MS, START_MS + 4000, START_MS + 90_000_000]
    handed = [
        (clock[0], len(batch))
        for batch, _ in replay._paced([as_traffic(packets(times[:1])), as_traffic(packets(times[1:]))], 2)
    ]
    assert [moment for moment, count in handed if count] == pytest.approx([0, 2, 7], abs=0.15)
