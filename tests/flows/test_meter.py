from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.batch.addresses import address_of
from edge_ids.batch.arrays import join_records
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.packets import FIN, NO_PACKETS, SYN
from edge_ids.flows.meter import Meter
from edge_ids.flows.snapshots import NEWS, is_new
from edge_ids.flows.timeouts import Timeouts
from tests.builders import as_table, chatter, in_order, packets


def meter_all(stream, timeouts=None, batch=16_384, **options):
    meter = Meter(timeouts or Timeouts(), **options)
    pieces = [stream[start : start + batch] for start in range(0, len(stream), batch)]
    parts = [meter.feed(as_table(piece), int(piece["time"][-1])) for piece in pieces]
    return meter, join_records([*parts, meter.finish()])


@pytest.mark.parametrize(
    "name",
    [
        "attack/aazh94-nmap/syn_scan.pcapng",
        "attack/slips/test7-malicious.pcap",
        "benign/kitsune/mirai2000_clean_prefix.pcap",
        "formats/pcapplusplus/four_ipv6_http_streams.pcap",
    ],
)
def test_counters_equal_nfstreamers(data, name):
    from nfstream import NFStreamer

    path = str(data / "captures" / name)
    stock = NFStreamer(
        path,
        statistical_analysis=True,
        n_dissections=0,
        n_meters=1,
        accounting_mode=1,
        decode_tunnels=False,
        idle_timeout=10,
        active_timeout=30,
    )
    pairs = {
        "src_port": "src_port",
        "dst_port": "dst_port",
        "protocol": "protocol",
        "first_seen": "bidirectional_first_seen_ms",
        "last_seen": "bidirectional_last_seen_ms",
        "src_packets": "src2dst_packets",
        "dst_packets": "dst2src_packets",
        "src_bytes": "src2dst_bytes",
        "dst_bytes": "dst2src_bytes",
        "src_syn": "src2dst_syn_packets",
        "dst_syn": "dst2src_syn_packets",
        "dst_rst": "dst2src_rst_packets",
        "max_gap_ms": "bidirectional_max_piat_ms",
    } | {flag: f"bidirectional_{flag}_packets" for flag in ("fin", "rst", "psh", "ack")}
    expected = sorted((f.src_ip, f.dst_ip, *(getattr(f, theirs) for theirs in pairs.values())) for f in stock)

    stream = join_records([traffic.packets.records() for traffic in CaptureFiles([Path(path)])])
    stream["icmp_type"] = 0  # nfstream does not keep pings apart
    meter, snapshots = meter_all(stream, Timeouts(10, 30), batch=500)
    final = {flow["flow_id"]: flow for flow in snapshots}.values()
    ours = sorted(
        (str(address_of(f, "src_ip")), str(address_of(f, "dst_ip")), *(int(f[name]) for name in pairs))
        for f in final
    )
    assert ours == expected
    assert meter.flows == len(expected)


@given(seed=st.integers(0, 1000), batch=st.integers(1, 300))
def test_snapshots_do_not_depend_on_batching(seed, batch):
    stream = chatter(seed, 300)
    whole, cut = (meter_all(stream, Timeouts(20, 60), size)[1] for size in (300, batch))
    assert whole.tobytes() == cut.tobytes()
    assert (np.diff(whole["time"]) >= 0).all()


@given(seed=st.integers(0, 1000), capacity=st.sampled_from([8, 64, 1024]))
def test_every_packet_is_reported_once_even_under_eviction(seed, capacity):
    stream = chatter(seed, 400)
    meter, flows = meter_all(stream, Timeouts(3, 7), capacity=capacity)
    new = {name: flows[name].sum() for name in NEWS}
    assert new["new_src_packets"] + new["new_dst_packets"] == len(stream)
    assert new["new_src_bytes"] + new["new_dst_bytes"] == stream["ip_size"].sum()
    assert is_new(flows).sum() == meter.flows


def test_a_flow_is_scored_by_the_clock_on_a_silent_link():
    meter = Meter(Timeouts())
    assert len(meter.feed(as_table(packets([1000])), 1000)) == 0
    assert len(meter.feed(NO_PACKETS, 1799)) == 0
    assert meter.feed(NO_PACKETS, 1800)["src_packets"].tolist() == [1]
    meter.feed(NO_PACKETS, 200_000)
    assert meter.active == 0


def test_a_flood_does_not_push_out_an_established_flow():
    request = packets([0], payload_size=10)
    reply = packets([1], src=2, dst=1, src_port=80, dst_port=40_000, payload_size=10)
    flood = packets(np.arange(5000) + 2, src=np.arange(5000) + 100, tcp_flags=SYN)
    meter, flows = meter_all(join_records([request, reply, flood, packets([6000])]), capacity=256, batch=100)
    assert meter.evicted > 4000
    assert meter.active <= 256
    assert flows[flows["flow_id"] == 0]["src_packets"].max() == 2


def test_a_flow_is_the_same_beside_ipv6_and_apart_from_its_namesake():
    ipv4, ipv6 = packets([0]), packets([1], ip_version=6)
    other = packets([2], ip_version=6)
    other["src_ip"][:, 1] = 1
    meter = Meter(Timeouts())
    meter.feed(as_table(ipv4), 0)
    meter.feed(as_table(join_records([ipv4, ipv6, other])), 2)
    assert meter.finish()["src_packets"].tolist() == [2, 1, 1]


def test_snapshots_stay_in_order_over_centuries():
    times = np.arange(5_000) << 40
    flows = meter_all(packets(times, src=np.arange(5_000)), batch=5_000)[1]
    assert flows["first_seen"].tolist() == times.tolist()


def test_offloaded_sizes_do_not_overflow():
    flows = meter_all(packets(np.zeros(16_384), ip_size=500_000, payload_size=499_960), batch=16_384)[1]
    assert flows[["src_bytes", "src_max_payload", "src_packets"]].tolist() == [
        (8_192_000_000, 499_960, 16_384)
    ]


def test_a_full_table_falls_due_in_bounded_pieces_in_order():
    flood = packets(np.arange(40_000) // 100, src=np.arange(40_000) + 100)
    retries = packets([900, 3000], src=100)
    meter = Meter(Timeouts())
    pieces = list(meter.feed_in_pieces(as_table(join_records([flood, retries])), 9000))
    assert max(map(len, pieces)) < 10_000
    flows = join_records(pieces)
    assert flows["flow_id"].tolist() == [*range(40_000), 0, 0]


def test_pings_are_a_flow_apart_from_other_icmp():
    icmp = {"protocol": 58, "ip_version": 6, "src_port": 0, "dst_port": 0}
    stream = packets([0, 1, 2], src=[2, 1, 2], dst=[1, 2, 1], icmp_type=[135, 128, 129], **icmp)
    flows = meter_all(stream)[1]
    assert flows[["icmp_type", "src_packets", "dst_packets"]].tolist() == [(135, 1, 0), (128, 1, 1)]


def test_a_row_with_repeats_counts_as_that_many_packets():
    stream = chatter(0, 2_000)
    stream["time"] //= 1_000
    stream["repeats"] = np.random.default_rng(0).choice([0, 1, 255], len(stream))
    single = stream.repeat(stream["repeats"].astype(int) + 1)
    single["repeats"] = 0
    (folded, flows), (plain, expected) = meter_all(stream), meter_all(single)
    flows["flow_id"] = expected["flow_id"] = 0
    assert (flows.tobytes(), folded.packets, folded.bytes) == (expected.tobytes(), plain.packets, plain.bytes)


def test_closed_connections_make_room_first_and_are_no_loss():
    numbers = np.arange(2_000)
    closing = {"payload_size": 10, "tcp_flags": FIN}
    asks = packets(10 + numbers, src_port=numbers, **closing)
    answers = packets(10 + numbers, src=2, dst=1, src_port=80, dst_port=numbers, **closing)
    waiting = packets([0, 3_000], src=9, tcp_flags=SYN)
    meter, flows = meter_all(in_order(asks, answers, waiting), capacity=256, batch=100)
    assert (meter.evicted, meter.flows, flows["src_syn"].max()) == (0, 2_001, 2)
