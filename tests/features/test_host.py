import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.batch.windows import MAX_KEYS
from edge_ids.decode.packets import ACK, ICMP, RST, SYN
from edge_ids.features.catalogue import CATALOGUE, Extractor
from edge_ids.flows.snapshots import is_new
from tests.builders import chatter, in_order, metered, packets


def features(flows, names, piece=8192):
    extractor = Extractor(names)
    pieces = (flows[start : start + piece] for start in range(0, len(flows), piece))
    return np.concatenate([matrix for each in pieces for _, matrix in extractor.extract(each)])


@given(seed=st.integers(0, 1000), piece=st.integers(1, 200))
def test_sums_and_distinct_counts_equal_their_definitions(seed, piece):
    flows = metered(chatter(seed, 200))
    expected = []
    for row, flow in enumerate(flows):
        earlier = flows[: row + 1]
        age = (flow["time"] - earlier["time"]) / 1000
        same_source, same_target = (earlier[end][:, 0] == flow[end][0] for end in ("src_ip", "dst_ip"))
        latest_age = dict(zip(earlier["dst_ip"][same_source, 0], age[same_source], strict=True))
        back = (earlier["src_ip"][:, 0] == flow["dst_ip"][0]) & (earlier["dst_ip"][:, 0] == flow["src_ip"][0])
        expected.append(
            [
                (is_new(earlier) * same_source * np.exp(-age / 300)).sum(),
                (earlier["new_src_packets"] * same_target * np.exp(-age / 5)).sum(),
                np.exp(-np.array(list(latest_age.values())) / 300).sum(),
                (is_new(earlier) * back * np.exp(-age / 5)).sum() * (flow["src_ip"][0] != flow["dst_ip"][0]),
            ]
        )
    names = ["source_flows_long", "target_packets_short", "source_hosts_long", "reverse_opened_short"]
    assert features(flows, names, piece) == pytest.approx(np.array(expected), rel=0.07, abs=0.011)


@given(seed=st.integers(0, 1000), shift=st.integers(1, 10**12))
def test_no_feature_depends_on_addresses_absolute_time_or_the_other_features(seed, shift):
    stream = chatter(seed, 200)
    moved = stream.copy()
    moved["time"] += shift
    moved["ip_version"] = 6
    for end in ("src_ip", "dst_ip"):
        moved[end] = stream[end][:, ::-1] + np.uint64(32)
    names = list(CATALOGUE)
    whole = features(metered(stream), names)
    assert np.isfinite(whole).all()
    assert np.array_equal(whole, features(metered(moved), names))
    assert np.array_equal(
        whole[:, seed % len(names)], features(metered(stream), [names[seed % len(names)]])[:, 0]
    )


def test_a_refused_scan_shows_as_ports_and_a_share():
    ports = np.arange(1, 101)
    probes = packets(1000 + ports, dst_port=ports, tcp_flags=SYN)
    refusals = packets(1001 + ports, src=2, dst=1, src_port=ports, dst_port=40_000, tcp_flags=RST | ACK)
    names = ["pair_ports_long", "pair_refused_long", "pair_unanswered_long", "source_hosts_long"]
    assert features(metered(in_order(probes, refusals)), names)[-1] == pytest.approx([100, 1, 0, 1], rel=0.07)


def test_regular_timing_is_told_from_random():
    rng = np.random.default_rng(0)
    names = ["service_interval_long", "service_irregularity_long"]
    regular, random = (
        features(metered(packets(np.cumsum(gaps), src_port=np.arange(200))), names)[-1]
        for gaps in (np.full(200, 2000), rng.exponential(2000, 200))
    )
    assert regular == pytest.approx([2, 0], abs=0.02)
    assert random == pytest.approx([2, 1], rel=0.25)


def test_a_spoofed_flood_does_not_flush_out_a_slow_sweep():
    count = 5 * MAX_KEYS
    flood = packets(np.linspace(1000, 6000, count), src=1000 + np.arange(count), dst=9)
    sweep = packets([1000, 3500, 6100], dst=[3, 4, 5], protocol=ICMP)
    flows = metered(in_order(flood, sweep))
    extractor = Extractor(["source_hosts_long"])
    hosts = np.concatenate([matrix[:, 0] for _, matrix in extractor.extract(flows)])
    assert extractor.hosts.evicted > 3 * MAX_KEYS
    assert hosts[flows["protocol"] == ICMP] == pytest.approx([1, 2, 3], rel=0.07)


@pytest.mark.parametrize(
    ("sent", "futile"),
    [
        ("S", True),
        ("S r", True),
        ("S sa R", True),
        ("S sa A", False),
        ("S A P", False),  # the requests alone
        ("SA A P", False),  # the replies alone
        ("SA SA", True),
        ("A r", True),
        ("P", False),  # an upload that was picked up midway
    ],
)
def test_a_futile_connection_is_told_from_either_direction(sent, futile):
    """Capitals are the source's packets."""
    flags = {"s": SYN, "sa": SYN | ACK, "a": ACK, "p": ACK, "r": RST}
    back = {"src": 2, "dst": 1, "src_port": 80, "dst_port": 40_000}
    stream = [
        packets(
            [1000 + turn],
            tcp_flags=flags[word.lower()],
            payload_size=9 * (word == "P"),
            **back if word.islower() else {},
        )
        for turn, word in enumerate(sent.split())
    ]
    assert features(metered(in_order(*stream)), ["futile", "pair_futile_long"]).tolist() == [[futile, futile]]


def test_connections_count_as_open_until_they_close():
    clients, back = 2000 + np.arange(40), {"src": 2, "dst": 1, "src_port": 80}
    stream = in_order(
        packets(np.full(40, 1000), src_port=clients, tcp_flags=SYN),
        packets(np.full(40, 1001), dst_port=clients, tcp_flags=SYN | ACK, **back),
        packets(np.full(30, 4000), src_port=clients[:30], tcp_flags=RST),
    )
    held = features(metered(stream), ["service_open_long"])[:, 0]
    assert (held[39], held[-1]) == pytest.approx((40, 10), rel=0.07)


def test_floors_pick_rows_but_every_row_is_counted():
    flows, names = metered(chatter(0, 2000)), ["src_packets", "target_flows_short", "pair_futile_long"]
    whole = features(flows, names)
    ((rows, picked),) = Extractor(names).extract_from_floors(
        flows, {"target_flows_short": 3, "pair_futile_long": 2}
    )
    assert 0 < len(rows) < len(flows)
    assert rows.tolist() == np.flatnonzero((whole[:, 1] >= 3) | (whole[:, 2] >= 2)).tolist()
    assert np.array_equal(picked, whole[rows])
