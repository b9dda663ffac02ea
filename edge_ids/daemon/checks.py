"""Tries each thing that the daemon needs, without disturbing one that runs."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from edge_ids.capture.link import Link, unknown_interface
from edge_ids.daemon import memory_limit
from edge_ids.daemon.status_socket import ask, require_writable
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import TEST
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Recorder, timestamp
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.mqtt.broker import NO_BROKER
from edge_ids.outputs.mqtt.rehearsal import rehearse
from edge_ids.outputs.mqtt.sink import Mqtt
from edge_ids.outputs.mqtt.topics import Topics
from edge_ids.outputs.sink import Run
from edge_ids.outputs.sinks import plan_sinks
from edge_ids.pipeline import Pipeline
from edge_ids.settings import Settings
from edge_ids.settings.setup import load_setup, site_baseline

Result = Literal["ok", "skipped", "warning", "failed"]
Outcome = tuple[Result, str]


class CheckLine(NamedTuple):
    check: str
    result: Result
    detail: str


def findings(
    settings: Settings, file: Path | None, connect: bool, send_test_alert: bool
) -> Iterator[CheckLine]:
    yield CheckLine("settings", "ok", f"{file or 'no file'}; sensor {settings.sensor}")
    yield _finding("model", partial(_model, settings))
    for name in settings.interface:
        yield _finding("capture", partial(_capture, name, settings))
    if not settings.interface:
        yield CheckLine("capture", "skipped", "no interface is named, and 'run' needs one")
    yield (outputs := _finding("outputs", partial(_outputs, settings)))
    if (settings.mqtt or send_test_alert) and connect and outputs.result == "ok":
        yield _finding("broker", partial(_broker, settings, send_test_alert))
    else:
        yield CheckLine("broker", "skipped", "not contacted" if settings.mqtt else "none is named")
    if closed := _closed_to_the_service(settings, file):
        remedy = "give it to the group of the state folder, with mode 640"
        yield CheckLine("files", "warning", f"the service's user cannot read {closed}; {remedy}")
    if not memory_limit.is_enforced():
        yield CheckLine("memory", "warning", memory_limit.WARNING)


def _finding(check: str, attempt: Callable[[], Outcome]) -> CheckLine:
    try:
        return CheckLine(check, *attempt())
    except EdgeIdsError as error:
        return CheckLine(check, "failed", str(error))
    except OSError as error:
        return CheckLine(check, "failed", f"{error.filename}: {error.strerror}.")


def _closed_to_the_service(settings: Settings, file: Path | None) -> Path | None:
    """Under sudo every other check can read what the service, which owns the state folder, cannot."""
    if os.geteuid() or not settings.state_dir.exists() or not (owner := settings.state_dir.stat()).st_uid:
        return None
    named = [file, settings.model, settings.baseline, settings.mqtt_password_file]
    named += [settings.mqtt_ca_file, settings.mqtt_cert_file, settings.mqtt_key_file]
    for path in filter(None, named):
        trial = subprocess.run(["test", "-r", path], user=owner.st_uid, group=owner.st_gid, extra_groups=[])
        if trial.returncode and path.exists():
            return path
    return None


def _model(settings: Settings) -> Outcome:
    baseline = site_baseline(settings)
    setup = load_setup(settings, baseline)
    Pipeline(*setup)
    model = setup.model
    return "ok", f"{model.name}; {len(model.info.inputs)} features; baseline {baseline or 'none'}"


def _capture(name: str, settings: Settings) -> Outcome:
    with closing(Link(name, settings.bpf, settings.buffer_megabytes)) as link:
        if link.state == "missing" and not settings.wait_for_interface:
            raise unknown_interface(name)
        return "ok" if link.state == "up" else "warning", f"{name} is {link.state}"


def _outputs(settings: Settings) -> Outcome:
    require_writable(settings.state_dir)
    plan_sinks(settings, Run(live=True))
    return "ok", f"state in {settings.state_dir}; EVE file {settings.eve_file or 'none'}"


def _broker(settings: Settings, send_test_alert: bool) -> Outcome:
    if (plan := Mqtt.plan(settings, Run(live=True))) is None:
        raise EdgeIdsError(NO_BROKER)
    started, url = _test_event(), plan.broker.url
    records = Recorder(settings.sensor, "none", run=str(started.time)).records(
        [started, replace(started, kind="ended")]
    )
    protocol, limits = rehearse(plan, _report(settings), records, send_test_alert)
    details = [f"published at {url} by {protocol}, {'with verified TLS' if url.tls else 'not encrypted'}"]
    if send_test_alert:
        details.append(f"test alert accepted on {Topics(settings.sensor).alerts(TEST.name)}")
    return "warning" if limits else "ok", "; ".join(details + limits)


def _report(settings: Settings) -> Report:
    """The running daemon's own, so that what `check` publishes is true."""
    with suppress(EdgeIdsError):
        if (report := ask(settings.state_dir)).sensor == settings.sensor:
            return report
    now, problem = timestamp(time.time_ns() // 1_000_000), "Sent by edge-ids check, which found no daemon."
    return Report(
        now, settings.sensor, version("edge-ids"), pid=0, uptime=0, healthy=False, problems=[problem]
    )


def _test_event() -> Event:
    now = time.time_ns() // 1_000_000
    return Event(
        kind="started",
        incident=0,
        time=now,
        attack_class=TEST.name,
        reason="sent by edge-ids check; nothing is wrong",
        score=0.0,
        background=False,
        first_seen=now,
        last_seen=now,
        src_ip="192.0.2.1",  # reserved for documentation
        dest_ip="192.0.2.2",
        src_port=9,
        dest_port=9,
        protocol=17,
        src_mac=None,
        dest_mac=None,
        flows=1,
        sources=1,
        targets=1,
        ports=1,
        packets_to_server=0,
        packets_to_client=0,
        bytes_to_server=0,
        bytes_to_client=0,
    )
