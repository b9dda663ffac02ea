import pytest

from edge_ids.capture.files import CaptureFiles
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from edge_ids.pipeline import Pipeline
from tests.site.household import DEVICE_DETECTORS
from tests.support.models import rule_model


@pytest.fixture(scope="session")
def by_port(tmp_path_factory):
    """Flags port 1 as a scan, port 2 as a flood, port 3 as password guessing and port 4 as a beacon."""
    path = tmp_path_factory.mktemp("models") / "by_port.onnx"
    return Model.load(rule_model(path, "dest_port", ["scan", "dos", "bruteforce", "c2"]))


class Sensor:
    def __init__(self, folder, pipeline):
        self._folder, self.pipeline, self.devices = folder, pipeline, pipeline.site.devices

    def play(self, household, batch=10**6):
        """The alerts that open an incident."""
        events = []
        for traffic in CaptureFiles([household.write(self._folder / "household.pcap")]):
            for start in range(0, len(traffic), batch):
                piece = traffic.take(slice(start, start + batch))
                events += self.pipeline.feed(piece, int(piece.frames["time"][-1]))
        return [each for each in events + self.pipeline.finish() if each.kind == "started"]

    def classes(self, household):
        return [each.attack_class for each in self.play(household)]


@pytest.fixture
def sensor(tmp_path, by_port):
    """Makes a pipeline with the detectors that know devices, unless others are given."""

    def make(baseline=None, detectors=DEVICE_DETECTORS, **policy):
        return Sensor(tmp_path, Pipeline(by_port, Policy(**policy), baseline, detectors=detectors))

    return make
