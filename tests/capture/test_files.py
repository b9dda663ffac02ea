import gzip
import io
import os
import struct
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import TCP
from scapy.layers.l2 import ARP

from edge_ids.capture import inflating, playback
from edge_ids.capture.containers import read_frames
from edge_ids.capture.files import CaptureFiles
from edge_ids.capture.timeline import RECORDING_GAP_MS
from edge_ids.decode.frames import BATCH_FRAMES
from edge_ids.decode.packets import IDENTITY
from edge_ids.errors import EdgeIdsError
from tests.capture.writing import START_MS, block, pcap, pcapng, read, stamped, written
from tests.decode.framings import SRC_MAC, ether, ip
from tests.support.frames import refused_scan, tcp_frame

RECORDS = stamped(refused_scan(ports=range(1, 51)))
WHO_HAS = ether() / ARP(hwsrc=SRC_MAC, psrc="192.0.2.1")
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
    "padded gzip": lambda records: gzip.compress(pcap(records)) + bytes(100),
    "joined gzip": lambda records: gzip.compress(pcapng(records[:30])) + gzip.compress(pcapng(records[30:])),
}


def same(packets, others):
    fields = [*IDENTITY.names, "time", "ip_size"]
    return np.array_equal(packets[fields], others[fields])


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
        assert same(packets, expected)
        assert (files.counters()["packets_read"], files.damage) == (100, [])


def test_a_named_pipe_is_read_once(tmp_path, expected):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=written, args=(tmp_path, pcap(RECORDS), "pipe"), daemon=True).start()
    assert same(read(tmp_path / "pipe")[0], expected)


@given(st.sampled_from([pcap, pcapng]), st.integers(4, 3000))
def test_frames_do_not_depend_on_chunk_borders(container, size):
    data = container(RECORDS)
    found = [
        (time, bytes(frames.data[start : start + captured]))
        for frames in read_frames(io.BytesIO(data), lambda: size)
        for time, start, captured in zip(frames.time, frames.start, frames.captured, strict=True)
    ]
    assert found == RECORDS


@pytest.mark.parametrize("container", [pcap, pcapng])
def test_a_capture_within_packets_is_not_taken_for_packets(tmp_path, container):
    """Such payloads look exactly like the records that are being searched for."""
    inner = container(RECORDS[:6])
    frames = [tcp_frame(1, 2, 9, port) + bytes(port % 7) + inner * (port % 2) for port in range(300)]
    assert read(written(tmp_path, container(stamped(frames))))[0]["dst_port"].tolist() == list(range(300))


def test_a_large_file_comes_in_bounded_batches_whatever_its_stamps(tmp_path):
    frames = [tcp_frame(1, 2, number, 80) for number in range(3 * BATCH_FRAMES)]
    files = CaptureFiles([written(tmp_path, pcap(stamped(frames, step=3_000)))])
    ports = [traffic.packets["src_port"] for traffic in files]
    assert max(map(len, ports)) <= BATCH_FRAMES
    assert np.concatenate(ports).tolist() == list(range(len(frames)))


def test_old_and_simple_packet_blocks(tmp_path):
    frame = bytes(ip() / TCP())
    old = block(2, struct.pack("<HH4I", 0, 7, 0, 5_000_000, len(frame), len(frame)) + frame)
    simple = block(3, struct.pack("<I", len(frame)) + frame)
    packets, files = read(written(tmp_path, pcapng([], [101]) + old + block(5, bytes(12)) + simple))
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
        assert same(packets, expected)
        assert not files.damage


def test_two_interfaces_rotated_files_are_merged_by_time(tmp_path, expected):
    for side, length in enumerate((7, 30)):
        records = RECORDS[side::2]
        for start in range(0, len(records), length):
            written(tmp_path, pcap(records[start : start + length]), f"{side}-{start}")
    packets, files = read(tmp_path)
    assert same(packets, expected)
    assert [files.wall_time(time) for time in TIMES] == TIMES
    assert not set(packets["interface"][10:14:2]) & set(packets["interface"][11:14:2])


def test_a_pipe_is_merged_with_a_file_and_payloads_stay_with_their_packets(tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "MOST_CHUNK_BYTES", 0)
    records = stamped(tcp_frame(1, 2, port, 80, payload=50)[:-2] + port.to_bytes(2) for port in range(5_000))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pcap(records[::2]))))
    files = CaptureFiles([written(tmp_path, pcapng(records[1::2])), Path("-")])
    marks = [traffic.peek(traffic.packets, ">u2", 48) for traffic in files]
    assert np.concatenate(marks).tolist() == list(range(5_000))


def test_more_recordings_of_one_time_than_may_be_open_are_played_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "MAX_OPEN", 2)
    for number in range(3):
        written(tmp_path, pcap(RECORDS[number::3]), str(number))
    packets, files = read(tmp_path)
    assert np.diff(packets["time"]).max() == pytest.approx(RECORDING_GAP_MS, abs=100)
    merged = sorted(TIMES[::3] + TIMES[1::3])
    assert [files.wall_time(time) for time in packets["time"].tolist()] == merged + TIMES[2::3]


def test_a_file_of_only_arp_is_ordinary(tmp_path):
    files = read(written(tmp_path, pcap(stamped([WHO_HAS] * 3))))[1]
    assert files.counters() == {"packets_read": 3, "undecoded": 3, "malformed": 0, "unreadable": 0}
    assert not files.damage


def test_a_future_stamp_at_a_files_end_does_not_part_rotated_files(tmp_path):
    first = [*RECORDS[:49], (START_MS * 2, RECORDS[49][1])]
    times = read(written(tmp_path, pcap(first), "a"), written(tmp_path, pcap(RECORDS[50:]), "b"))[0]["time"]
    assert times.tolist() == [*TIMES[:49], TIMES[48], *TIMES[50:]]


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("extra", [1, 2, 17, 40])
def test_a_cut_file_gives_its_packets_and_names_the_place(tmp_path, expected, container, extra):
    place = len(container(RECORDS[:60]))
    path = written(tmp_path, container(RECORDS)[: place + extra])
    packets, files = read(path)
    assert same(packets, expected[:60])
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
    assert same(packets, expected[: len(packets)])
    assert words in files.damage[0]


def test_a_gzip_bomb_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(inflating, "FREE_INFLATED_BYTES", 0)
    files = read(written(tmp_path, gzip.compress(pcap(RECORDS) + bytes(30 << 20))))[1]
    assert "inflates to more than 500 times" in files.damage[0]
    assert files.counters()["packets_read"] < 1_000_000


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pcap([]), "no packets"),
        (pcap(RECORDS, keep=30), "none of its 100 packets"),
        (pcap(RECORDS, link_type=147), "none of its 100 packets"),
        (pcap([])[:10], "cut off"),
    ],
    ids=["empty", "snapped", "unknown link", "header"],
)
def test_nothing_decodable_is_said(tmp_path, data, words):
    packets, files = read(written(tmp_path, data))
    assert len(packets) == 0
    assert words in files.damage[0]


def test_among_files_that_decode_only_a_foreign_link_is_a_fault(tmp_path):
    written(tmp_path, pcap(RECORDS), "busy")
    written(tmp_path, pcap(stamped([WHO_HAS])), "quiet")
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
    assert len(packets) + files.counters()["undecoded"] == files.counters()["packets_read"]
    assert (np.diff(packets["time"]) >= 0).all()
    assert files.counters()["packets_read"] or files.damage
