import shutil
import struct
import subprocess

import numpy as np
import pytest
from edge_ids.capture.engine import Engine
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.batch.arrays import join_records
from edge_ids.capture.containers import read_frames
from edge_ids.decode.decoder import decode
from edge_ids.decode.packets import PACKET
from tests.capture import wire
from tests.capture.wire import LINKS, ethernet, ip, pcap, pcapng, read, stamped, tcp, udp, written

ABOVE_LINK = [name for name in PACKET.names if name not in ("src_mac", "dst_mac", "vlan_id")]


def exchange(version):
    return [
        *wire.scan(version, ports=3),
        ip(tcp(flags=0x18, payload=bytes(700)), version=version),
        ip(udp(payload=bytes(300)), 17, version),
        ip(bytes(64), 1 if version == 4 else 58, version),
        ip(bytes(40), 50, version),
    ]


def convert(frames, link_type=1, **options):
    (found,) = read_frames([pcap(stamped(frames), link_type, **options)])
    return decode(found)[0]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("link", LINKS)
def test_every_link_type_gives_the_engines_packets(tmp_path, link, version):
    plain = Engine.open_file(written(tmp_path, pcap(stamped(map(ethernet, exchange(version)))), "plain"))
    link_type, frame = LINKS[link]
    packets, files = read(written(tmp_path, pcap(stamped(map(frame, exchange(version))), link_type)))
    assert len(packets) == files.packets_read == 10
    assert (packets[ABOVE_LINK] == plain.read().packets[ABOVE_LINK]).all()
    if link_type in (1, 105, 113, 127, 276):
        assert packets["src_mac"][0].tobytes() == wire.SRC_MAC


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_reads_the_handmade_frames_alike(tmp_path):
    link_types, framings = zip(*LINKS.values(), strict=True)
    path = written(tmp_path, pcapng(stamped(frame(ip(tcp(1234, 4321))) for frame in framings), link_types))
    ports = subprocess.check_output(["tshark", "-nr", path, "-Tfields", "-etcp.dstport"], text=True)
    assert list(map(int, ports.split())) == read(path)[0]["dst_port"].tolist() == [4321] * len(LINKS)


def test_converter_equals_the_engine_on_real_captures(data):
    paths = sorted((data / "captures").glob("*/nfstream/*.pcap"))
    assert len(paths) > 20
    for path in paths:
        converted = join_records([decode(frames)[0] for frames in read_frames([path.read_bytes()])])
        converted["time"] = 0
        packets = read(path)[0]
        packets["time"] = 0
        assert np.array_equal(packets, converted), path


def test_nflog_from_a_big_endian_host():
    assert convert([wire.nflog(ip(tcp(1, 2)), ">")], 239)["dst_port"].tolist() == [2]


@pytest.mark.parametrize(("version", "keep"), [(4, 54), (6, 74), (6, 96)])
def test_snapped_packets_keep_their_sizes(tmp_path, version, keep):
    records = stamped(map(ethernet, exchange(version)))
    whole = read(written(tmp_path, pcap(records)))[0]
    assert np.array_equal(read(written(tmp_path, pcap(records, keep=keep)))[0], whole)


def test_packets_snapped_before_their_ports_are_undecoded(tmp_path):
    packets, files = read(written(tmp_path, pcap(stamped(map(ethernet, wire.scan(ports=2))), keep=36)))
    assert (len(packets), files.undecoded) == (0, 4)


@pytest.mark.parametrize(("version", "header"), [(4, 20), (6, 40)])
@pytest.mark.parametrize(("payload", "stated"), [(9_000, 0), (65_490, None), (150_000, 0)])
def test_offloaded_packets_count_in_full(tmp_path, version, header, payload, stated):
    frame = ethernet(ip(tcp(payload=bytes(payload)), version=version, size=stated))
    (packet,) = read(written(tmp_path, pcap(stamped([frame]))))[0]
    assert (packet["dst_port"], packet["payload_size"], packet["ip_size"]) == (
        80,
        payload,
        payload + header + 20,
    )


def test_later_fragments_invent_no_ports(tmp_path):
    frames = [
        ip(udp(payload=bytes(8)), 17, fragment=0x2000),
        ip(udp(1, 2), 17, fragment=2),
        ip(struct.pack("!BxH4x", 17, 1) + udp(payload=bytes(8)), 44, 6),
        ip(struct.pack("!BxH4x", 17, 16) + udp(1, 2), 44, 6),
    ]
    packets, files = read(written(tmp_path, pcap(stamped(map(ethernet, frames)))))
    assert (packets["dst_port"].tolist(), files.undecoded) == ([9_999, 9_999], 2)


def test_a_tunnel_that_holds_no_ip_counts_as_its_outer_packet():
    inners = [b"\x08" + bytes(7) + wire.ARP, b"junk", b"\x08" + bytes(7) + ethernet(ip(tcp()))[:40]]
    packets = convert([wire.tunnel(udp(50_000, 4789, inner), 17) for inner in inners])
    assert packets["dst_port"].tolist() == [4789] * 3
    assert len(np.unique(packets["dst_ip"], axis=0)) == 1


def test_a_gre_flood_keeps_its_victim():
    flood = [ip(udp(payload=bytes(512)), 17, ends=(f"9.9.9.{n}", f"8.8.8.{n}")) for n in range(20)]
    packets = convert([wire.tunnel(b"\0\0\x08\0" + inner, 47) for inner in flood])
    assert packets["protocol"].tolist() == [47] * 20


def test_encrypted_wifi_is_undecoded():
    assert (
        len(convert([wire.wifi(ip(tcp()), b"\x08\x41")[:24] + np.random.default_rng(0).bytes(80)], 105)) == 0
    )


def test_endless_nesting_is_undecoded():
    assert len(convert([ethernet(ip(tcp()), b"\x88\xa8\0\x01" * 500)])) == 0


@given(st.sampled_from(list(LINKS)), st.sampled_from([4, 6]), st.data())
def test_a_broken_frame_spoils_no_other(link, version, data):
    link_type, frame = LINKS[link]
    good = frame(ip(tcp(payload=bytes(30)), version=version))
    broken = bytearray(good[: data.draw(st.integers(1, len(good)))])
    for place, value in data.draw(st.lists(st.tuples(st.integers(0, len(broken) - 1), st.integers(0, 255)))):
        broken[place] = value
    packets = convert([good, bytes(broken), good], link_type)
    assert np.array_equal(packets[[0, -1]], convert([good] * 3, link_type)[[0, -1]])
    alone = convert([bytes(broken)], link_type)
    assert len(alone) == len(packets) - 2
    assert (alone["payload_size"] <= alone["ip_size"]).all()
