import os
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import pytest

from edge_ids.errors import EdgeIdsError
from edge_ids.site.device import DAY_MS
from edge_ids.site.store import decisions, history, inventory, writer
from edge_ids.site.store.database import DAMAGED_FILE, STORE_FILE, opened
from edge_ids.site.store.evidence_files import read_evidence
from edge_ids.site.store.history import HistoryFilter
from tests.site.store.filling import command, device, fill, incident, save_incident
from tests.support.waiting import until

LIMITS = writer.Limits(10**6, 100_000, 30 * DAY_MS)


@pytest.fixture
def start():
    started = []

    def run(state_dir):
        started.append(writer.Writer(state_dir, LIMITS))
        started[-1].flush(30)
        return started[-1]

    yield run
    for each in started:
        each.close(0)


def put(store, *incidents):
    for each in incidents:
        store.put(each.incident_id, partial(save_incident, each=each))


def stored(state_dir):
    with opened(state_dir) as database:
        return history.latest(database, HistoryFilter(), None)


def test_the_next_run_is_given_what_this_one_saved(tmp_path, start):
    first, camera = start(tmp_path), device(servers=["cloud.example"])
    put(first, incident(1, state="open"), incident(2))
    first.put("device", partial(inventory.save_device, device=camera))
    first.put("memory", partial(inventory.save_memory, memory={"slow scans": b"\0\1", "gone": b"x"}))
    assert first.flush(30)
    first.put("memory", partial(inventory.save_memory, memory={"slow scans": b"\0\1"}))
    assert first.flush(30)
    ending = {"incident_id": incident(1).incident_id}
    assert start(tmp_path).recalled == writer.Recalled([camera], {"slow scans": b"\0\1"}, [ending], 0)


def test_the_oldest_incidents_and_captures_give_way(tmp_path, start):
    store, began = start(tmp_path), decisions.now()
    put(store, incident("open", began - 1, state="open"), *(incident(n, began + n) for n in range(3000)))
    for number in range(2950, 3000):
        store.put_capture(incident(number).incident_id, bytes(5000))
    assert store.flush(30)
    kept = stored(tmp_path)
    assert 0.9 * LIMITS.store_bytes < (tmp_path / STORE_FILE).stat().st_size <= LIMITS.store_bytes
    assert (kept[0], kept[-1].state) == (incident(2999, began + 2999), "open")
    assert sum(path.stat().st_size for path in (tmp_path / "evidence").iterdir()) <= LIMITS.evidence_bytes
    assert read_evidence(tmp_path, kept[0].incident_id) == bytes(5000)

    store.now = began + 31 * DAY_MS
    put(store, incident("new", store.now))
    assert store.flush(30)
    assert len(stored(tmp_path)) == 2
    assert not list((tmp_path / "evidence").iterdir())


def test_a_locked_store_holds_nobody_up_and_memory_is_bounded(tmp_path, start):
    store, one = start(tmp_path), partial(save_incident, each=incident())
    with closing(sqlite3.connect(tmp_path / STORE_FILE)) as other:
        other.execute("BEGIN EXCLUSIVE")
        for number in range(writer.MAX_UNSAVED + 5):
            store.put(number, one)
        assert store.lost == 5
        assert "too slow or failing" in store.problem()
    assert store.flush(30)
    assert len(stored(tmp_path)) == 1


def test_changes_wait_for_a_full_disk(tmp_path, start):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400k", "none", tmp_path], check=False).returncode:
        pytest.skip("needs root, to mount a small disk")
    try:
        store = start(tmp_path)
        with pytest.raises(OSError, match="No space"):
            (tmp_path / "filler").write_bytes(bytes(10**6))
        put(store, incident())
        assert not store.flush(30)
        assert "full" in store.problem()
        (tmp_path / "filler").unlink()
        assert store.flush(30)
        assert (store.problem(), len(stored(tmp_path))) == ("", 1)
        store.close(30)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(("damage", "least_saved"), [("page", 280), ("cut", 100), ("header", 0)])
def test_what_can_be_read_of_a_damaged_store_is_saved(tmp_path, start, damage, least_saved):
    path = fill(tmp_path, [incident(number) for number in range(300)], [device()]) / STORE_FILE
    content = bytearray(path.read_bytes())
    page = (
        0
        if damage == "header"
        else content.index(incident(150).reason.encode(), len(content) // 2) // 4096 * 4096
    )
    content[page : None if damage == "cut" else page + 4096] = b"" if damage == "cut" else b"\xff" * 4096
    path.write_bytes(content)
    assert "damaged; restart" in command("incidents", "--state-dir", tmp_path, "--limit", 0, status=1)
    store = start(tmp_path)
    assert "was damaged" in store.problem()
    assert (tmp_path / DAMAGED_FILE).read_bytes() == content
    assert len(stored(tmp_path)) >= least_saved
    put(store, incident("new"))
    assert store.flush(30)


def test_a_later_format_is_left_alone(tmp_path, start):
    with closing(sqlite3.connect(fill(tmp_path) / STORE_FILE)) as database:
        database.execute("PRAGMA user_version = 99")
    content, store = (tmp_path / STORE_FILE).read_bytes(), start(tmp_path)
    put(store, incident())
    assert not store.flush(30)
    assert "format 99" in store.problem()
    assert (store.recalled, (tmp_path / STORE_FILE).read_bytes()) == (None, content)


def test_a_mute_is_noticed_unasked(tmp_path, start):
    store = start(fill(tmp_path, [incident()]))
    command("mute", incident().short_id, "--state-dir", tmp_path)
    until(lambda: store.decided.mutes)


def test_root_leaves_only_private_files_of_the_folders_owner(tmp_path, start):
    if os.geteuid():
        pytest.skip("needs root")
    os.chown(tmp_path, 4321, 4322)
    store = start(fill(tmp_path, [incident()]))
    store.put_capture("abcd", b"packets")
    assert store.flush(30)
    files = [path.stat() for path in tmp_path.rglob("*")]
    assert [(each.st_uid, each.st_gid, each.st_mode & 0o027) for each in files] == [(4321, 4322, 0)] * 3


def test_no_link_is_followed(tmp_path):
    other, state = fill(tmp_path / "other"), tmp_path / "state"
    (state / "evidence").mkdir(parents=True)
    for link in (state / STORE_FILE, state / "evidence/abcd.pcap"):
        link.symlink_to(other / STORE_FILE)
    with pytest.raises(EdgeIdsError, match="is a link"):
        stored(state)
    with pytest.raises(OSError, match="symbolic links"):
        read_evidence(state, "abcd")
