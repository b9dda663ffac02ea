"""The installed `edge-ids run`, as a process on a test host."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import msgspec

from edge_ids.daemon.status_socket import ask
from edge_ids.errors import EdgeIdsError
from tests.support.waiting import until

COMMAND = Path(sys.executable).with_name("edge-ids")


class Daemon:
    def __init__(self, host, folder, *arguments, env=None):
        self.state_dir, self._out, self._log = folder / "state", folder / "stdout", folder / "stderr"
        command = [COMMAND, "run", "--json", "--sensor", "gate", "--state-dir", self.state_dir, *arguments]
        with host.entered(), self._out.open("ab") as out, self._log.open("ab") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=log, env=env)

    def report(self, condition=bool):
        """Wait for a health report that meets the condition."""

        def fitting():
            assert self.process.poll() is None, self.log()
            try:
                report = msgspec.to_builtins(ask(self.state_dir))
            except EdgeIdsError:
                return None
            return report if condition(report) else None

        return until(fitting)

    def counted(self, name, least):
        return self.report(lambda report: report["counters"][name] >= least)["counters"]

    def problem(self, words):
        return self.report(lambda report: any(words in text for text in report["problems"]))

    def log(self):
        return self._log.read_text()

    def output(self):
        return self._out.read_text()

    def records(self, event_type="alert"):
        lines = self.output().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if record["event_type"] == event_type]

    def stop(self):
        """Stop cleanly, and return the last stats."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log()
        assert "Traceback" not in self.log()
        return self.records("stats")[-1]["stats"]

    def kill(self):
        self.process.kill()
        self.process.wait()
