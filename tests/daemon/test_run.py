"""The installed daemon, on a veth between two namespaces, with a real broker."""

import json
import os
import signal
import socket
import time
from pathlib import Path

import psutil

from edge_ids.site.baseline import BASELINE_FILE
from tests.site.store.filling import command
from tests.support.frames import refused_scan, tcp_frame
from tests.support.models import rule_model
from tests.support.waiting import until


def test_a_scan_reaches_the_broker_although_the_link_goes_silent(site):
    broker = site.broker.start()
    subscriber = broker.subscribe()
    eve_file = site.folder / "eve.json"
    daemon = site.run("-i", "eth0", "--mqtt", broker.url, "--eve-file", eve_file, "--home-assistant")
    site.peer.scan(site.gateway, range(1, 1001))

    (alert,) = until(lambda: subscriber.records("edge-ids/gate/alerts/scan"))
    assert (alert["src_ip"], alert["dest_ip"], alert["in_iface"]) == ("10.77.0.2", "10.77.0.1", "eth0")
    until(lambda: any(each["counters"]["open_incidents"] for each in subscriber.records("+/+/health")))
    assert [json.loads(eve_file.read_text())] == daemon.records() == [alert]
    assert subscriber.records("homeassistant/device/edge-ids-gate/config")
    loaded = Path(f"/proc/{daemon.process.pid}/maps").read_text()
    assert [
        name for name in ("pandas", "sklearn", "llvmlite", "scipy", "torch") if f"/{name}/" in loaded
    ] == []

    daemon.stop()
    until(lambda: subscriber.payloads("+/+/status") == [b"online", b"offline"])
    incidents = subscriber.records("edge-ids/gate/incidents")
    assert [each["state"] for each in incidents] == ["started", "ended"]
    assert {each["incident_id"] for each in incidents} == set(alert["alert"]["metadata"]["incident_id"])
    assert subscriber.records("+/+/stats")[-1]["stats"]["flow"]["total"] >= 1000
    latecomer = broker.subscribe()
    assert until(lambda: latecomer.payloads("+/+/status")) == [b"offline"]


def test_own_broker_traffic_is_unseen_but_an_attack_on_the_broker_is_not(site):
    model = rule_model(site.folder / "any_tcp.onnx", "is_tcp", ["probe"], evidence=1)
    broker = site.broker
    daemon = site.run("-i", "any", "--model", model, "--mqtt", broker.url, "--stats-seconds", 1)
    daemon.problem("cannot be reached")
    subscriber = broker.start().subscribe()
    until(lambda: len(subscriber.payloads("+/+/stats")) >= 2)
    assert daemon.counted("packets_read", 10)["packets"] == 0

    site.gateway.scan(site.peer, [broker.port] * 5)  # the same two addresses and the same service
    alert = until(subscriber.records)[0]
    assert (alert["src_ip"], alert["dest_port"]) == (site.gateway.address, broker.port)

    daemon.kill()
    until(lambda: subscriber.payloads("+/+/status") == [b"online", b"offline"])  # the will


def test_an_alert_outlives_a_crash_while_the_broker_is_away(site, scan_model):
    broker = site.broker.start()
    subscriber = broker.subscribe()
    broker.stop()
    arguments = ("-i", "eth0", "--model", scan_model, "--mqtt", broker.url)
    daemon = site.run(*arguments)
    site.peer.scan(site.gateway)
    busy_flow = [tcp_frame(1, 2, 40_000, 443, payload=100)] * 50  # must not hold the scan's flows back
    raised = until(lambda: site.peer.inject(busy_flow) or daemon.records())
    daemon.kill()

    broker.start()
    daemon = site.run(*arguments)
    assert until(subscriber.records) == raised
    daemon.report(lambda report: report["healthy"] and not report["counters"]["spool_waiting"])


def test_an_incident_that_was_open_at_a_crash_is_ended_at_the_next_start(site, scan_model):
    subscriber = site.broker.start().subscribe()
    arguments = ("-i", "eth0", "--model", scan_model, "--mqtt", site.broker.url)
    daemon = site.run(*arguments)
    site.peer.inject(refused_scan())
    (started,) = until(lambda: subscriber.records("+/+/incidents"))
    until(lambda: started["incident_id"].encode() in (daemon.state_dir / "site.sqlite").read_bytes())
    until(lambda: not (daemon.state_dir / "site.sqlite-journal").exists())
    daemon.kill()
    site.run(*arguments)
    (ended,) = until(
        lambda: [each for each in subscriber.records("+/+/incidents") if each["state"] == "ended"]
    )
    assert ended["incident_id"] == started["incident_id"]


def test_under_overload_packets_read_and_dropped_add_up_to_those_sent(site, scan_model):
    site.gateway.cable(site.peer, "tap0", addressed=False)
    daemon = site.run("-i", "tap0", "--model", scan_model)
    frames = [tcp_frame(number, 1, 1000, 80, payload=1000) for number in range(2, 60_002)]
    daemon.process.send_signal(signal.SIGSTOP)
    site.peer.inject(frames, "tap0")
    daemon.process.send_signal(signal.SIGCONT)
    daemon.problem("The kernel dropped")
    stats = daemon.stop()
    assert stats["capture"]["kernel_drops"] > 0
    assert stats["decoder"]["pkts"] + stats["capture"]["kernel_drops"] == len(frames)
    assert stats["flow"]["total"] == stats["decoder"]["pkts"]


def test_status_tells_of_a_late_silent_or_lost_interface(site, scan_model):
    daemon = site.run("-i", "late0", "--wait-for-interface", "--silence-seconds", 1, "--model", scan_model)
    shown = command("status", "--state-dir", daemon.state_dir, status=1)
    assert "degraded" in shown
    assert "Interface late0 is missing" in shown

    site.gateway.cable(site.peer, "late0", addressed=False)
    daemon.problem("has been silent")
    site.peer.inject(refused_scan(), "late0")
    assert until(daemon.records)[0]["src_ip"] == "10.0.0.1"
    site.gateway.ip("link delete late0")
    daemon.problem("late0 is missing")
    until(lambda: daemon.log().count("late0 is missing") == 2)  # once each time, not once a second


def test_reload_keeps_flows_and_incidents_and_refuses_bad_changes(site, scan_model):
    config = site.folder / "config.toml"
    working = f'interface = "eth0"\nmodel = "{scan_model}"\n'
    config.write_text(working)
    daemon = site.run("--config", config)
    site.peer.inject(refused_scan(src=1))
    before = daemon.counted("open_incidents", 1)

    (site.folder / "cut.onnx").write_bytes(scan_model.read_bytes()[:100])
    for text, complaint in [
        (working + 'ignore = ["class=scans"]', "did you mean 'scan'"),
        (working + 'bpf = "port eighty"', "port eighty"),
        (working + "metrics = 9000", "needs a restart"),
        (working.replace("eth0", "eth9"), "no interface 'eth9'"),
        ('interface = "lo"\nmodel = "cut.onnx"', "cut.onnx"),
    ]:
        config.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        assert [link["name"] for link in daemon.problem(complaint)["interfaces"]] == ["eth0"]

    broker = site.broker.start()
    subscriber = broker.subscribe()
    renamed = rule_model(site.folder / "new.onnx", seed=1)
    config.write_text(
        f'interface = ["eth0", "lo"]\nmodel = "{renamed}"\nmqtt = "{broker.url}"\nignore = ["10.0.0.3"]'
    )
    command("reload", "--state-dir", daemon.state_dir)
    after = daemon.report()["counters"]
    assert (after["open_incidents"], after["active_flows"]) == (1, before["active_flows"])
    site.peer.inject([*refused_scan(src=3, dst=4), *refused_scan(src=5, dst=6)])
    (alert,) = until(subscriber.records)
    assert alert["src_ip"] == "10.0.0.5"
    assert alert["alert"]["metadata"]["model"] != daemon.records()[0]["alert"]["metadata"]["model"]
    assert daemon.report()["healthy"]

    (daemon.state_dir / BASELINE_FILE).write_text("{")
    assert BASELINE_FILE in command("reload", "--state-dir", daemon.state_dir, status=1)
    totals = daemon.stop()["detect"]
    assert (totals["alert"], totals["alert_queue_overflow"]) == (2, 0)
    assert totals["alerts_suppressed"] == 300


def test_systemd_hears_of_each_step_and_an_idle_spool_is_not_written(site, scan_model, cli):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(site.folder / "n"))
        systemd.settimeout(30)
        arguments = ("-i", "eth0", "--model", scan_model, "--mqtt", site.broker.start().url)
        daemon = site.run(*arguments, env=os.environ | {"NOTIFY_SOCKET": str(site.folder / "n")})

        def heard(word):
            return until(lambda: word in (said := systemd.recv(4096).decode()) and said)

        def files():
            return {path: path.stat().st_mtime_ns for path in daemon.state_dir.glob("spool*")}

        assert systemd.recv(4096) == b"READY=1"
        written = files()
        assert "healthy" in command("status", "--state-dir", daemon.state_dir)
        with site.gateway.entered():
            assert (
                "Another edge-ids" in cli("run", *arguments, "--state-dir", daemon.state_dir, status=1).stderr
            )
        daemon.process.send_signal(signal.SIGHUP)
        assert abs(int(heard("RELOADING=1").split("MONOTONIC_USEC=")[1]) / 1e6 - time.monotonic()) < 30
        heard("READY=1")
        assert heard("WATCHDOG=1") == "WATCHDOG=1\nSTATUS=Healthy"
        assert files() == written
        opened = {Path(file.path) for file in psutil.Process(daemon.process.pid).open_files()}
        assert all(path.is_relative_to(site.folder) for path in opened)  # onnxruntime's telemetry is off
        daemon.stop()
        heard("STOPPING=1")
    assert "No daemon is running" in command("status", "--state-dir", daemon.state_dir, status=1)
