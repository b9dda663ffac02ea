import numpy as np
import pytest

from edge_ids.detectors.base import Setup
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from selection.data.manifest import Capture
from selection.evaluation.outcome import judge
from selection.scenarios.site import Scene


@pytest.mark.parametrize(
    ("verdict", "alerts"), [(b"530 Login incorrect.\r\n", True), (b"230 Login successful.\r\n", False)]
)
def test_slow_logins_of_one_shape_are_guessing_unless_they_succeed(tmp_path, verdict, alerts):
    site = Scene(np.random.default_rng(0), seconds=60)
    logins = site.open(site.ticks(0, 40, 1), site.device(), site.device(), 21).connect()
    logins.say(b"220 FTP server ready\r\n", back=True).say(b"USER camera\r\n")
    logins.say(b"331 Password required\r\n", back=True).say(b"PASS secret\r\n")
    logins.wait(2).say(verdict, back=True).close()
    site.write(tmp_path / "ftp.pcap")
    setup = Setup(Model.load(), Policy(), None)
    assert judge(Capture(tmp_path / "ftp.pcap", "bruteforce"), setup, model_only=True).caught == alerts
