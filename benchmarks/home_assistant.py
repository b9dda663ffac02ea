"""Drives a real Home Assistant through outages, and counts its notifications. Needs root and Mosquitto.

python -m benchmarks.home_assistant PYTHON

PYTHON is a Python 3.14 with homeassistant, paho-mqtt, aiohasupervisor and ifaddr installed.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.daemon import COMMAND
from tests.support.frames import refused_scan
from tests.support.models import rule_model
from tests.support.site import Site
from tests.support.waiting import until

ROOT = Path(__file__).parents[1]
CONFIGURATION = """\
input_text:
  bookmark:
automation:
  - use_blueprint:
      path: edge-ids/notify.yaml
      input: {sensor: gate, bookmark: input_text.bookmark}
"""
OUTSIDER = 1 << 16  # the host 10.1.0.0, beyond the home network


class HomeAssistant:
    def __init__(self, python, site):
        self._python, self._site, self._folder = python, site, site.folder / "home-assistant"
        blueprint = self._folder / "blueprints/automation/edge-ids/notify.yaml"
        blueprint.parent.mkdir(parents=True)
        shutil.copy(ROOT / "deploy/home-assistant-blueprint.yaml", blueprint)
        (self._folder / "configuration.yaml").write_text(CONFIGURATION)
        self._told = self._folder / "told"

    def start(self):
        command = [self._python, "-P", ROOT / "benchmarks/home_assistant_host.py", self._folder, "10.77.0.2"]
        with self._site.peer.entered(), self._told.open("ab") as out:
            self._process = subprocess.Popen(command, stdout=out)
        self._site.callback(self._process.kill)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def told(self, key):
        return [each for each in map(json.loads, self._told.read_text().split("\n")[:-1]) if key in each]

    def states(self, entity):
        return [each["state"] for each in self.told("entity") if each["entity"] == entity]

    def wait_for(self, entity, state):
        until(lambda: self.states(entity)[-1:] == [state], seconds=90)


class Journey:
    def __init__(self, python, site):
        self.site, self.home = site, HomeAssistant(python, site)
        model = rule_model(site.folder / "scan.onnx")
        self.arguments = ("-i", "eth0", "--model", model, "--mqtt", site.broker.url, "--home-assistant")
        self.arguments += ("--home-network", "10.0.0.0/24")
        self.scanners = self.raised = 0
        self.agreed = True

    def start_daemon(self):
        self.daemon = self.site.run(*self.arguments)

    def scan(self, times=1, first=10):
        for _ in range(times):
            self.scanners += 1
            self.site.peer.inject(refused_scan(src=first + self.scanners, dst=100 + self.scanners))
        self.raised += times
        until(lambda: len(self.daemon.records()) >= self.raised)

    def step(self, name, others=0):
        """Each alert so far must have been notified, and after a pause still only once."""
        expected = self.raised + others
        until(lambda: len(self.home.told("title")) >= expected, seconds=90)
        time.sleep(3)
        titles = [each["title"] for each in self.home.told("title")]
        self.agreed &= len(titles) == len(set(titles)) == expected
        print(f"| {name} | {expected} | {len(titles)} |", flush=True)


def drive(journey):
    site, home = journey.site, journey.home
    attack, problem = "binary_sensor.edge_ids_gate_attack", "binary_sensor.edge_ids_gate_problem"
    site.broker.start()
    home.start()
    journey.start_daemon()
    home.wait_for(problem, "off")
    until(lambda: any(":" in state for state in home.states("input_text.bookmark")))
    journey.step("Discovery")

    journey.scan(first=OUTSIDER)
    journey.step("A scan from outside")
    assert "on" not in home.states(attack)
    journey.scan()
    home.wait_for(attack, "on")
    journey.step("A scan from inside")

    site.broker.stop()
    journey.scan(3)
    site.broker.start()
    journey.step("Three alerts in a broker outage")

    home.stop()
    journey.scan(3)
    home.start()
    journey.step("Three alerts while Home Assistant restarts")

    journey.scan()
    journey.step("One more alert")
    events = len(home.states("event.edge_ids_gate_alert"))
    journey.daemon.stop()
    home.wait_for(problem, "unavailable")
    journey.start_daemon()
    home.wait_for(problem, "off")
    journey.step("The daemon restarts")
    assert len(home.states("event.edge_ids_gate_alert")) == events

    home.stop()
    site.broker.stop()
    (site.folder / "mosquitto.db").unlink()
    journey.scan(2)
    journey.daemon.kill()
    site.broker.start()
    journey.start_daemon()
    home.start()
    journey.step("Two alerts, and all three restart: the daemon by a crash, the broker empty")

    changes = len(home.states(problem))
    check = [COMMAND, "check", "--send-test-alert", "--sensor", "gate", "--state-dir", site.folder / "other"]
    with site.gateway.entered():
        subprocess.run([*check, *journey.arguments], check=True, stdout=subprocess.DEVNULL)
    journey.step("`check --send-test-alert`", others=1)
    assert set(home.states(problem)[changes:]) <= {"off"}
    print("\nThe last notifications:", *home.told("title")[-2:], sep="\n")


def main(python):
    print("| Step | Alerts so far | Notifications so far |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        drive(journey := Journey(python, site))
    sys.exit(not journey.agreed)


if __name__ == "__main__":
    main(*sys.argv[1:])
