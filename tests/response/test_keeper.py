"""The keeper: through `replay --keep` on the demo's traffic, and with a store that misbehaves."""

import os
import shutil
from contextlib import ExitStack, closing
from itertools import count, islice
from pathlib import Path

import dpkt
import pytest

from edge_ids.decode.traffic import NO_TRAFFIC
from edge_ids.model.file import Model
from edge_ids.outputs.eve import Recorder, timestamp
from edge_ids.pipeline import Pipeline
from edge_ids.response.keeper import Keeper
from edge_ids.settings import Settings
from edge_ids.site.store import decisions, inventory
from edge_ids.site.store.database import STORE_FILE, opened
from edge_ids.site.store.decisions import now
from tests.site.store.filling import command, device, fill, incident


@pytest.fixture(scope="module")
def demo(cli, tmp_path_factory):
    """Its capture and its state folder."""
    folder = tmp_path_factory.mktemp("demo")
    shown = cli("demo", "--keep", folder / "demo.pcap", env=os.environ | {"TMPDIR": str(folder)}).stdout
    page = Path(shown.split()[-1])
    assert "Spoofing" in page.read_text()
    return folder / "demo.pcap", page.parent


def test_each_incident_has_evidence_from_before_its_alert(demo):
    incidents = command("incidents", "--json", "--state-dir", demo[1])
    assert {"scan", "ddos", "bruteforce", "spoofing", "exfiltration"} <= {each["class"] for each in incidents}
    for each in incidents:
        with (demo[1] / f"evidence/{each['incident_id']}.pcap").open("rb") as file:
            seconds, _ = next(iter(dpkt.pcap.Reader(file)))
        assert timestamp(round(1000 * seconds)) < each["timestamp"]


def test_a_mute_silences_an_incident_of_any_class(cli, demo, tmp_path):
    capture, state_dir = demo[0], shutil.copytree(demo[1], tmp_path / "state")
    for each in command("incidents", "--json", "--state-dir", state_dir):
        command("mute", each["incident_id"], "--state-dir", state_dir)
    assert cli("replay", capture, "--keep", state_dir).stdout.startswith("No alerts")
    assert all(each["hidden"] for each in command("mute", "--json", "--state-dir", state_dir))


def test_the_same_recording_twice_counts_nothing_twice_and_unlearns_nothing(cli, demo, tmp_path):
    state_dir, alone = tmp_path / "state", cli("replay", demo[0], "--keep", tmp_path / "state").stdout
    with opened(state_dir) as database:
        first = inventory.devices(database)[0]
        first.last_seen, first.settled = first.last_seen + 86_400_000, True  # as after a later recording
        inventory.save_device(database, first)

    def stored():
        with opened(state_dir) as database:
            return inventory.devices(database), command("incidents", "--json", "--state-dir", state_dir)

    before = stored()
    assert cli("replay", demo[0], "--keep", state_dir).stdout == alone
    assert stored() == before


@pytest.fixture
def keeper_of(tmp_path):
    with ExitStack() as stack:

        def start(pipeline):
            return stack.enter_context(
                closing(Keeper(Settings(state_dir=tmp_path), pipeline, Recorder("gate", "")))
            )

        yield start


def test_a_store_that_opens_late_is_taken_over_and_not_overwritten(keeper_of, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_ids.response.keeper._START_SECONDS", 0)
    known, pipeline = device(2, ["cloud.example"], settled=True), Pipeline(Model.load(None))
    with opened(fill(tmp_path, devices=[known])) as other:
        other.execute("BEGIN EXCLUSIVE")
        keeper = keeper_of(pipeline)
        pipeline.site.devices.sight(known.addresses[0], known.mac, now(), proven=True)
        for minutes in range(3):
            keeper.keep(NO_TRAFFIC, now() + 60_000 * minutes, [])
    keeper.flush()
    keeper.keep(NO_TRAFFIC, now() + 3_600_000, [])
    keeper.flush()
    assert pipeline.site.devices.get(known.key).settled
    assert command("devices", "--json", "--state-dir", tmp_path)[0]["servers"] == ["cloud.example"]


def test_a_deleted_store_is_filled_again_from_memory(keeper_of, tmp_path):
    fill(tmp_path, devices=[device()])
    keeper = keeper_of(Pipeline(Model.load(None)))
    keeper.flush()
    (tmp_path / STORE_FILE).unlink()
    keeper.flush()
    keeper.keep(NO_TRAFFIC, now(), [])
    keeper.flush()
    assert len(command("devices", "--json", "--state-dir", tmp_path)) == 1


def test_a_new_habit_is_saved_within_five_minutes_and_silence_writes_nothing(keeper_of, tmp_path):
    fill(tmp_path, devices=[device()])
    pipeline, minutes, began = Pipeline(Model.load(None)), count(), now()
    keeper = keeper_of(pipeline)

    def wait(length):
        for minute in islice(minutes, length):
            keeper.keep(NO_TRAFFIC, began + 60_000 * minute, [])
        keeper.flush()
        return (tmp_path / STORE_FILE).read_bytes()

    assert wait(240) == wait(240)
    (known,) = pipeline.site.devices
    for servers in (["a.example"], ["a.example", "b.example"]):  # at most one meets the hourly save
        known.contacts = device(2, servers).contacts
        pipeline.site.devices.changed(known)
        wait(5)
        assert command("devices", "--json", "--state-dir", tmp_path)[0]["servers"] == servers


def test_a_mute_runs_out(keeper_of, tmp_path, monkeypatch):
    pipeline, given = Pipeline(Model.load(None)), []
    monkeypatch.setattr(pipeline, "mute", lambda rules: given.append(len(rules)))
    command("mute", incident().short_id, "--for", "1h", "--state-dir", fill(tmp_path, [incident()]))
    keeper = keeper_of(pipeline)
    monkeypatch.setattr(decisions, "now", lambda: now() + 3_600_001)
    keeper.keep(NO_TRAFFIC, now(), [])
    assert given == [1, 0]
