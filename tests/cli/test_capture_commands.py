"""`flows`, `learn`, `evaluate` and `select --captures`, through the installed command."""

import csv
import io
import json
import subprocess

import numpy as np
import pytest

from edge_ids.decode.packets import SYN, TCP
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.model.file import Model
from edge_ids.site.baseline import BASELINE_FILE
from selection.scenarios import write_scenario
from selection.scenarios.pcap import write_pcap
from selection.scenarios.site import Scene
from tests.conftest import EDGE_IDS
from tests.support.fixtures import site  # noqa: F401
from tests.support.models import rule_model

DEVICE, SERVER = 0x0A000001, 0x0A000002


def capture(path, *ports, scan=0):
    """A device that calls each port once a minute for an hour, and perhaps scans halfway through."""
    traffic = Scene(np.random.default_rng(0), 3600)
    for port in ports:
        traffic.open(np.arange(0, 3600, 60), DEVICE, SERVER, port).connect().ask(100, 200).close()
    if scan:
        traffic.open(1800 + np.arange(scan) / 100, DEVICE, SERVER, 1 + np.arange(scan)).syn().refuse()
    write_pcap(path, traffic.packets())
    return path


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_flows_writes_the_catalogue_once_for_each_flow(cli, tmp_path):
    traffic = Scene(np.random.default_rng(0), 0)
    shared = {"src": DEVICE, "dst": SERVER, "protocol": TCP, "flags": SYN}
    traffic.add(time=np.arange(0, 1001, 4.0), src_port=1, dst_port=22, **shared)
    traffic.add(time=np.arange(60_000) / 60, src_port=2, dst_port=np.arange(60_000), **shared)
    write_pcap(tmp_path / "a.pcap", traffic.packets())
    table = rows(cli("flows", tmp_path / "a.pcap"))
    assert set(CATALOGUE) < set(table[0])
    assert len(table) == len({row["flow_id"] for row in table}) == 60_001
    (long,) = [row for row in table if row["src_port"] == "1"]
    assert (long["src_ip"], long["dest_ip"], long["timestamp"]) == (
        "10.0.0.1",
        "10.0.0.2",
        "2026-01-01T12:00:00.000Z",
    )
    assert [float(long[name]) for name in ("packets", "duration", "packet_rate")] == [251, 1000, 0.25]
    assert len(rows(cli("flows", "--snapshots", tmp_path / "a.pcap"))) > 60_100


def test_flows_of_a_missing_file_prints_no_table(cli, tmp_path):
    result = cli("flows", tmp_path / "none.pcap", status=1)
    assert (result.stdout, "none.pcap" in result.stderr) == ("", True)


def test_learn_reports_a_scan_and_replay_finds_a_new_habit(cli, tmp_path):
    usual = capture(tmp_path / "usual.pcap", 8443, scan=500)
    assert "scan" in cli("learn", usual, "--state-dir", tmp_path / "state").stdout
    baseline = tmp_path / "state" / BASELINE_FILE
    assert json.loads(baseline.read_text())["devices"]["10.0.0.1"]["services"] == [[TCP, 8443]]
    assert "No alerts" in cli("replay", capture(tmp_path / "same.pcap", 8443), "--baseline", baseline).stdout
    changed = capture(tmp_path / "changed.pcap", 8443, 6667)
    assert "No alerts" in cli("replay", changed).stdout
    assert "anomaly" in cli("replay", changed, "--baseline", baseline).stdout


def test_learn_keeps_the_old_baseline_if_a_capture_is_cut_off(cli, tmp_path):
    cut, out = capture(tmp_path / "cut.pcap", 443), tmp_path / "old.json"
    cut.write_bytes(cut.read_bytes()[:-10])
    out.write_text("old")
    assert "was not written" in cli("learn", cut, "--out", out, status=1).stderr
    assert out.read_text() == "old"


def test_learn_watches_an_interface(site):  # noqa: F811
    command = [EDGE_IDS, "learn", "-i", "eth0", "--duration", "10m", "--state-dir", site.folder]
    with site.gateway.entered():
        learning = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    with learning:
        assert "Learning" in learning.stderr.readline()
        site.peer.scan(site.gateway, [8080])
        learning.terminate()
    devices = json.loads((site.folder / BASELINE_FILE).read_text())["devices"]
    assert devices[site.peer.address]["services"] == [[TCP, 8080]]


def test_evaluate_tells_caught_from_blamed_and_counts_false_alerts(cli, tmp_path):
    for name in ("right", "other", "noisy"):
        capture(tmp_path / f"{name}.pcap", 443, scan=100)
    (tmp_path / "list.csv").write_text(
        "path,label,attackers\nright.pcap,scan,10.0.0.1\nother.pcap,scan,10.0.0.2\nnoisy.pcap,benign,\n"
    )
    command = "evaluate", "--captures", tmp_path / "list.csv", "--model", rule_model(tmp_path / "rule.onnx")
    summary = json.loads(cli(*command, "--json").stdout)
    right, other, _ = summary["captures"]
    assert (right["caught"], right["thresholds_caught"], right["false_alerts"]) == (True, True, 0)
    assert (other["caught"], other["thresholds_caught"], other["false_alerts"]) == (False, False, 1)
    assert summary["benign"]["flagged_share"] == 100 / 160
    assert summary["benign"]["false_alerts_per_device_day"] == pytest.approx(86_400 / 3540, rel=0.01)
    assert "1 of 2" in cli(*command).stdout


def test_select_on_a_bare_manifest_gives_a_working_model(cli, tmp_path):
    scan, quiet = (write_scenario(tmp_path, name, 5) for name in ("tcp_port_scan", "everyday"))
    (tmp_path / "list.csv").write_text(f"path,label\n{scan.path.name},scan\n{quiet.path.name},benign\n")
    model = tmp_path / "model.onnx"
    options = "--scenarios", 6, "--iterations", 5, "--search-rows", 2000, "--jobs", 1
    options += "--leave-out", "DoS", "--leave-out", "ddos", "--leave-out", "brute-force"
    result = cli("select", "--captures", tmp_path / "list.csv", "--out", model, "--json", *options)
    assert json.loads(result.stdout)["test_accuracy"] > 0.85
    assert Model.load(model).info.classes == ["normal", "scan"]
    assert "scan" in cli("replay", capture(tmp_path / "new.pcap", 443, scan=1000), "--model", model).stdout
