import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt.spool import MAX_UNSAVED, Spool
from edge_ids.outputs.mqtt.topics import Message


def numbered(numbers, size=0):
    return [Message("topic", str(number).encode().ljust(size)) for number in numbers]


def contents(spool):
    return [int(message.payload) for _, message in spool.after(0, 10**6)]


@given(st.lists(st.integers(-8, 8)))
def test_it_behaves_as_a_bounded_queue(steps):
    expected, added, dropped = [], 0, 0
    with closing(Spool(None, limit=10)) as spool:
        for step in steps:
            if step > 0:
                spool.add(numbered(range(added, added + step)))
                expected += range(added, added + step)
                added, dropped, expected = added + step, dropped + len(expected[:-10]), expected[-10:]
            else:
                spool.remove(number for number, _ in spool.after(0, -step))
                expected = expected[-step:]
            assert (contents(spool), len(spool), spool.dropped) == (expected, len(expected), dropped)


def test_order_outlives_the_process(tmp_path):
    for numbers in ([1, 2], [3]):
        with closing(Spool(tmp_path / "spool", 10)) as spool:
            spool.add(numbered(numbers))
            kept = contents(spool)
    assert kept == [1, 2, 3]


def test_on_a_full_disk_messages_wait_in_memory_and_are_saved_later(tmp_path):
    with closing(Spool(tmp_path / "spool", 10**5)) as spool:
        spool.add(numbered([0]))
        spool._database.execute("PRAGMA max_page_count = 2")
        spool.add(numbered(range(1, MAX_UNSAVED + 6), size=100))
        assert "disk is full" in spool.problem
        assert (spool.dropped, contents(spool)) == (5, [0, *range(6, MAX_UNSAVED + 6)])
        spool.remove(number for number, _ in spool.after(0, 2))
        assert contents(spool)[0] == 7

        spool._database.execute("PRAGMA max_page_count = 100000")
        spool.save()
        assert spool.problem == ""
    with closing(Spool(tmp_path / "spool", 10**5)) as spool:
        assert contents(spool) == list(range(7, MAX_UNSAVED + 6))


def damage(path, start, length=4096):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * length)


@pytest.mark.parametrize(
    ("page", "lost"), [(0, 0), (1, 0), (12, 3), (-1, 3)], ids=["header", "root", "middle", "last"]
)
def test_a_damaged_page_loses_only_its_own_messages_and_counts_them(tmp_path, page, lost):
    path = tmp_path / "spool.sqlite"
    with closing(Spool(path, 1000)) as spool:
        spool.add(numbered(range(120), size=1200))
    damage(path, page * 4096 % path.stat().st_size)
    with closing(Spool(path, 1000)) as spool:
        spool.add(numbered([120]))
        kept = contents(spool)
        assert (len(kept), spool.dropped, spool.problem) == (121 - lost, lost, "")
        assert kept == sorted(set(kept))
        assert spool.failures
    assert path.with_suffix(".damaged").exists()


def test_a_garbled_message_is_counted_and_delivered_ones_do_not_return(tmp_path):
    path = tmp_path / "spool.sqlite"
    with closing(Spool(path, 1000)) as spool:
        spool._database.execute("PRAGMA secure_delete = OFF")
        spool.add(numbered(range(120), size=1200))
        spool.remove(range(1, 61))
    damage(path, path.read_bytes().index(b"topic100 "), length=9)
    with closing(Spool(path, 1000)) as spool:
        assert contents(spool) == [number for number in range(60, 120) if number != 100]
        assert spool.dropped == 1


@pytest.fixture
def released(tmp_path):
    """Version 0.1.0 wrote nine alerts with their incidents, and delivered the first."""
    packed = (Path(__file__).parents[1] / "released/spool-1.sqlite.hex").read_text()
    (tmp_path / "spool.sqlite").write_bytes(zlib.decompress(bytes.fromhex(packed)))
    return tmp_path / "spool.sqlite"


def test_a_released_spool_opens_whole(released):
    with closing(Spool(released, 100)) as spool:
        spool.add(numbered([7]))
        *old, new = (message for _, message in spool.after(0, 100))
    assert [topic for topic, _ in old] == ["edge-ids/gate/alerts/scan", "edge-ids/gate/incidents"] * 8
    assert [json.loads(payload)["src_port"] for _, payload in old[::2]] == list(range(2, 10))
    assert (new.payload, spool.failures) == (b"7", 0)


def test_the_loss_in_a_released_spool_is_estimated(released):
    damage(released, 3 * 4096)
    with closing(Spool(released, 100)) as spool:
        assert 12 <= len(spool.after(0, 100)) < 16
        assert len(spool) + spool.dropped == pytest.approx(16, abs=2)


def test_a_file_that_cannot_be_made_leaves_a_working_spool(tmp_path):
    with closing(Spool(tmp_path / "absent" / "spool", 10)) as spool:
        spool.add(numbered([1]))
        assert contents(spool) == [1]
        assert "in memory only" in spool.problem


def test_a_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "spool").read_bytes()
    with pytest.raises(EdgeIdsError, match="format 99"):
        Spool(tmp_path / "spool", 10)
    assert (tmp_path / "spool").read_bytes() == before
