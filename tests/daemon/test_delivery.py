import json
import os

from edge_ids.daemon import delivery
from edge_ids.daemon.delivery import Delivery, Destinations
from edge_ids.outputs.eve import Recorder
from edge_ids.outputs.mqtt.own_traffic import OwnTraffic
from edge_ids.settings import Settings
from tests.support.events import event


def test_a_failing_output_is_reported_and_holds_up_no_other(tmp_path, monkeypatch):
    reader, writer = os.pipe()  # nobody reads it
    monkeypatch.setattr(delivery, "_STDOUT", writer)
    eve_file = tmp_path / "eve.json"
    outputs = Delivery(Destinations.checked(Settings(eve_file=eve_file)), OwnTraffic(), as_json=True)
    outputs.send(Recorder("gate", "digest"), [event()] * 500)
    assert list(outputs.supervise()) == ["standard output"]
    assert len(eve_file.read_text().splitlines()) == 500

    eve_file.rename(tmp_path / "eve.json.1")  # as logrotate does
    eve_file.symlink_to("/dev/full")
    outputs.send(Recorder("gate", "digest"), [event()])
    assert "No space left" in outputs.supervise()["EVE file"]

    eve_file.unlink()
    os.read(reader, 1 << 20)
    outputs.send(Recorder("gate", "digest"), [event(), event(kind="ended")])
    assert json.loads(eve_file.read_text())["event_type"] == "alert"
    assert outputs.supervise() == {}
    os.close(reader)
    os.close(writer)
