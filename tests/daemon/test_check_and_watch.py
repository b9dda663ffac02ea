import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from edge_ids.daemon import checks, memory_limit, service
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Recorder, encode
from edge_ids.settings import Settings, Sources
from tests.support.daemon import COMMAND
from tests.support.events import event
from tests.support.waiting import until


def test_check_passes_and_its_test_alert_shows_in_watch(site, scan_model, cli):
    broker = site.broker.start()
    publisher = broker.subscribe()
    with site.gateway.entered():
        watch = subprocess.Popen(
            [COMMAND, "watch", "--mqtt", broker.url, "--count", "2"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        site.callback(watch.kill)
        assert "Watching" in watch.stderr.readline()
        alert = encode(Recorder("a", "digest").alert(event(reason="\x1b[2Jwiped")))
        for payload in (b"\xff", b"[]", b'{"alert": 1}', alert, alert):
            publisher.client.publish("edge-ids/a/alerts/scan", payload, qos=1).wait_for_publish(30)
        arguments = ("-i", "eth0", "--model", scan_model, "--state-dir", site.folder / "new", "--sensor", "b")
        checked = cli("check", *arguments, "--mqtt", broker.url, "--send-test-alert").stdout
    assert [line.split()[0] for line in checked.splitlines()][:5] == ["ok"] * 5
    assert not (site.folder / "new").exists()

    output, notes = watch.communicate(timeout=30)
    _, scan, test = output.splitlines()
    assert "?[2Jwiped" in scan
    assert test.split()[0::3][:2] == ["b", "test"]
    assert notes.count("no alert") == 3
    until(lambda: publisher.records("edge-ids/b/alerts/test"))
    assert publisher.payloads("+/+/status") == []


def test_check_names_every_failure(site, cli):
    with site.gateway.entered():
        arguments = ("-i", "eth0,eth9", "--bpf", "port eighty", "--model", "absent.onnx", "--json")
        result = cli("check", *arguments, "--mqtt", site.peer.address, status=1)
    failed = [
        each["detail"] for each in map(json.loads, result.stdout.splitlines()) if each["result"] == "failed"
    ]
    for detail, words in zip(
        failed, ["absent.onnx", "port eighty", "'eth9'", "cannot be reached"], strict=True
    ):
        assert words in detail


@pytest.mark.parametrize(("controllers", "warnings"), [("cpuset cpu io pids", 1), ("cpu memory pids", 0)])
def test_check_says_when_the_memory_limit_is_not_enforced(
    tmp_path, monkeypatch, scan_model, controllers, warnings
):
    monkeypatch.setattr(memory_limit, "CGROUPS", tmp_path)
    (tmp_path / "cgroup.controllers").write_text(controllers)
    found = checks.findings(Settings(model=scan_model, state_dir=tmp_path), None, False, False)
    assert sum("MemoryMax is not enforced" in each.detail for each in found) == warnings


def test_check_as_root_names_a_file_that_the_service_cannot_read(site, scan_model):
    os.chown(site.folder, 65534, 65534)
    scan_model = Path(shutil.copy(scan_model, site.folder))
    scan_model.chmod(0o600)
    found = checks.findings(Settings(model=scan_model, state_dir=site.folder), None, False, False)
    assert [each.result for each in found if f"cannot read {scan_model}" in each.detail] == ["warning"]


def test_run_without_the_right_to_capture_says_so(site, scan_model):
    if not shutil.which("setpriv"):
        pytest.skip("needs setpriv")
    command = ["setpriv", "--bounding-set=-net_raw", COMMAND, "run", "-i", "eth0", "--model", scan_model]
    with site.gateway.entered():
        result = subprocess.run(
            [*command, "--state-dir", site.folder], capture_output=True, text=True, timeout=60
        )
    assert result.returncode == 1
    assert result.stderr == "Error: No permission to capture on eth0; run as root, or grant CAP_NET_RAW.\n"


def test_run_gives_up_on_an_interface_that_never_appears(site, scan_model, monkeypatch):
    monkeypatch.setattr(service, "INTERFACE_GRACE_SECONDS", 0)
    settings = Settings(interface=("eht0",), model=scan_model, state_dir=site.folder)
    with (
        site.gateway.entered(),
        pytest.raises(EdgeIdsError, match="no interface 'eht0'; use one of lo, eth0"),
    ):
        service.serve(Sources(), settings, SimpleNamespace(stop=False, reload=False), as_json=False)
