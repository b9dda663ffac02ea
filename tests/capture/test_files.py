import gzip
import io
import os
import struct
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from edge_ids.capture.engine import BATCH_PACKETS
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.capture import chunks, recording
from edge_ids.capture.containers import read_frames
from edge_ids.capture.files import CaptureFiles
from edge_ids.capture.timeline import RECORDING_GAP_MS
from edge_ids.errors import EdgeIdsError
from tests.capture import wire
from tests.capture.wire import START_MS, ethernet, ip, pcap, pcapng, read, stamped, tcp, written

RECORDS = stamped(map(ethernet, wire.scan(ports=50)))
TIMES = [time for time, _ in RECORDS]
CONTAINERS = {
    "pcap": pcap,
    "big-endian": lambda records: pcap(records, order=">"),
    "nanoseconds": lambda records: pcap(records, magic=0xA1B23C4D),
    "fritz!box": lambda records: pcap(records, magic=0xA1B2CD34),
    "pcapng": pcapng,
    "big-endian pcapng": lambda records: pcapng(records, order=">"),
    "sections": lambda records: pcapng(records[:30]) + pcapng(records[30:], order=">"),
    "gzip": lambda records: gzip.compress(pcap(records)),
    "joined gzip": lambda records: gzip.compress(pcapng(records[:30])) + gzip.compress(pcapng(records[30:])),
}


@pytest.fixture
def expected(tmp_path):
    packets = read(written(tmp_path, pcap(RECORDS), ".expected"))[0]
    assert packets["time"].tolist() == TIMES
    return packets


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_read_alike_from_a_file_and_standard_input(tmp_path, monkeypatch, expected, container):
    data = CONTAINERS[container](RECORDS)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    for path in (written(tmp_path, data), Path("-")):
        packets, files = read(path)
        assert np.array_equal(packets, expected)
        assert (files.packets_read, files.undecoded, files.damage) == (100, 0, [])


def test_a_named_pipe_is_read_once(tmp_path, expected):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=written, args=(tmp_path, pcap(RECORDS), "pipe"), daemon=True).start()
    assert np.array_equal(read(tmp_path / "pipe")[0], expected)


@given(st.sampled_from([pcap, pcapng]), st.integers(4, 3000))
def test_frames_do_not_depend_on_chunk_borders(container, size):
    data = container(RECORDS)
    found = [
        (time, frames.data[start : start + captured])
        for frames in read_frames(data[start : start + size] for start in range(0, len(data), size))
        for time, start, captured in zip(frames.time, frames.start, frames.captured, strict=True)
    ]
    assert found == RECORDS


def test_ordinary_ethernet_needs_no_converter(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "decode", None)
    records = stamped([ethernet(ip(tcp(payload=bytes(500)))), ethernet(ip(tcp())) + bytes(1000)] * 20)
    for data in (pcap(records), pcapng(records), pcap(records, keep=54)):
        assert len(read(written(tmp_path, data))[0]) == 40


def test_the_converter_takes_over_without_loss_or_repeat(tmp_path):
    frames = [ethernet(ip(tcp(number, 80))) for number in range(2 * BATCH_PACKETS + 500)]
    frames[:-100:1000] = [ethernet(frame[14:], b"\x88\xa8\0\x01") for frame in frames[:-100:1000]]
    records = stamped(frames)
    cooked = [(time, wire.LINKS["cooked"][1](frame[14:])) for time, frame in records[-100:]]
    files = CaptureFiles([written(tmp_path, pcapng(records[:-100]) + pcapng(cooked, [113]))])
    ports = [batch["src_port"] for batch in files]
    assert list(map(len, ports)) == [BATCH_PACKETS, BATCH_PACKETS, 500]
    assert np.concatenate(ports).tolist() == list(range(len(frames)))


def test_old_and_simple_packet_blocks(tmp_path):
    frame = ip(tcp())
    old = wire.block(2, struct.pack("<HH4I", 0, 7, 0, 5_000_000, len(frame), len(frame)) + frame)
    simple = wire.block(3, struct.pack("<I", len(frame)) + frame)
    packets, files = read(written(tmp_path, pcapng([], [101]) + old + wire.block(5, bytes(12)) + simple))
    assert (packets["dst_port"].tolist(), packets["time"][0], files.damage) == ([80, 80], 5, [])


def test_rotated_files_are_one_stream_in_time_order(tmp_path, expected):
    parts = [
        written(tmp_path, gzip.compress(pcap(RECORDS[:30])), "z.pcap.gz"),
        written(tmp_path, pcapng(RECORDS[30:32]), "ring9"),
        written(tmp_path, pcap(RECORDS[32:]), "ring10"),
        written(tmp_path, pcap([]), "latest.pcap"),
    ]
    for name, data in {
        "README.txt": b"notes",
        "ring11": b"",
        "z.pcap.sha256": b"0",
        "._z.pcap": b"0",
    }.items():
        written(tmp_path, data, name)
    for packets, files in (read(*reversed(parts)), read(tmp_path)):
        assert np.array_equal(packets, expected)
        assert not files.damage


def test_overlapping_recordings_are_played_apart(tmp_path):
    later = [(time + 5, frame) for time, frame in stamped([RECORDS[0][1]] * 100, step=100)]
    packets, files = read(
        written(tmp_path, pcap(later), "b"),
        written(tmp_path, pcap(stamped([RECORDS[0][1]] * 100, step=100)), "a"),
    )
    gaps = np.diff(packets["time"])
    assert gaps.tolist() == [100] * 99 + [pytest.approx(RECORDING_GAP_MS, abs=100)] + [100] * 99
    assert [files.wall_time(int(time)) for time in packets["time"][99:101]] == [
        START_MS + 9_900,
        START_MS + 5,
    ]


def test_a_future_stamp_at_a_files_end_does_not_part_rotated_files(tmp_path):
    first = [*RECORDS[:49], (START_MS * 2, RECORDS[49][1])]
    times = read(written(tmp_path, pcap(first), "a"), written(tmp_path, pcap(RECORDS[50:]), "b"))[0]["time"]
    assert times.tolist() == [*TIMES[:49], TIMES[48], *TIMES[50:]]


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("extra", [1, 17, 40])
def test_a_cut_file_gives_its_packets_and_names_the_place(tmp_path, expected, container, extra):
    place = len(container(RECORDS[:60]))
    path = written(tmp_path, container(RECORDS)[: place + extra])
    packets, files = read(path)
    assert np.array_equal(packets, expected[:60])
    assert files.damage == [
        f"{path} is cut off in the record at byte {place:,}; only its first 60 packets were read."
    ]


@pytest.mark.parametrize(("container", "field"), [(pcap, 8), (pcapng, 4), (pcapng, 8), (pcapng, 20)])
def test_damage_ends_only_its_own_file(tmp_path, container, field):
    data, place = bytearray(container(RECORDS[:70])), len(container(RECORDS[:60]))
    data[place + field : place + field + 4] = b"\xff\xff\xff\x7f"
    packets, files = read(written(tmp_path, data, "a"), written(tmp_path, pcap(RECORDS[70:]), "b"))
    assert len(packets) == 90
    assert [f"damaged at byte {place:,}" in sentence for sentence in files.damage] == [True]


@pytest.mark.parametrize(
    ("spoil", "words"), [(lambda d: d[:-200], "cut off"), (lambda d: d[:-8] + bytes(8), "gzip")]
)
def test_damaged_gzip_gives_what_it_can(tmp_path, expected, spoil, words):
    packets, files = read(written(tmp_path, spoil(gzip.compress(pcap(RECORDS)))))
    assert len(packets) > 20
    assert np.array_equal(packets, expected[: len(packets)])
    assert words in files.damage[0]


def test_a_gzip_bomb_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "FREE_INFLATED_BYTES", 0)
    files = read(written(tmp_path, gzip.compress(pcap(RECORDS) + bytes(30 << 20))))[1]
    assert "inflates to more than 500 times" in files.damage[0]
    assert files.packets_read < 1_000_000


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pcap([]), "no packets"),
        (pcap(stamped([wire.ARP] * 3)), "none of its 3 packets"),
        (pcap(RECORDS, link_type=147), "none of its 100 packets"),
        (pcap([])[:10], "cut off"),
    ],
    ids=["empty", "arp", "unknown link", "header"],
)
def test_nothing_decodable_is_said(tmp_path, data, words):
    packets, files = read(written(tmp_path, data))
    assert len(packets) == 0
    assert words in files.damage[0]


def test_among_files_that_decode_only_a_foreign_link_is_a_fault(tmp_path):
    written(tmp_path, pcap(RECORDS), "busy")
    written(tmp_path, pcap(stamped([wire.ARP])), "quiet")
    written(tmp_path, pcap(RECORDS, link_type=147), "foreign")
    (sentence,) = read(tmp_path)[1].damage
    assert "foreign: none of its 100 packets" in sentence


def test_closed_standard_input_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(EdgeIdsError, match="Standard input is empty"):
        read(Path("-"))


def test_wrong_paths_are_refused_before_any_packet(tmp_path):
    good = written(tmp_path, pcap(RECORDS))
    (tmp_path / "folder").mkdir()
    refusals = {
        tmp_path / "missing": "No such file",
        tmp_path / "folder": "holds no pcap",
        written(tmp_path, b"", "empty"): "is empty",
        written(tmp_path, gzip.compress(b"a,b\n1,2\n"), "table"): "not a pcap",
    }
    for path, words in refusals.items():
        with pytest.raises(EdgeIdsError, match=words):
            next(iter(CaptureFiles([good, path])))


def test_an_unreadable_capture_in_a_folder_is_named(tmp_path):
    written(tmp_path, pcap(RECORDS))
    written(tmp_path, b"\xfd7zXZ", "older.pcap.xz")
    packets, files = read(tmp_path)
    assert len(packets) == 100
    assert "older.pcap.xz is not a pcap" in files.damage[0]


@given(st.sampled_from(list(CONTAINERS)), st.data())
def test_mutated_files_are_read_or_refused(tmp_path_factory, container, data):
    mutated = bytearray(CONTAINERS[container](RECORDS))
    for place, value in data.draw(
        st.lists(st.tuples(st.integers(12, len(mutated) - 1), st.integers(0, 255)))
    ):
        mutated[place] = value
    try:
        packets, files = read(written(tmp_path_factory.mktemp("mutated"), mutated))
    except EdgeIdsError:
        assert "gzip" in container
        return
    assert len(packets) + files.undecoded == files.packets_read
    assert (np.diff(packets["time"]) >= 0).all()
    assert len(packets) or files.damage
