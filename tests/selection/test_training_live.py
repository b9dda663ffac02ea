import numpy as np

from selection.training.live import harmless_twins, keep_alives, young_floods

NAMES = [
    "is_tcp",
    "is_udp",
    "is_multicast",
    "only_syn",
    "duration",
    "src_packets",
    "dst_packets",
    "src_bytes",
]
NAMES += ["src_mean_size", "packet_rate"]
SYN_FLOOD = [1, 0, 0, 1, 40, 5, 0, 700, 140, 0.1]
UDP_FLOOD = [0, 1, 0, 0, 20, 8, 0, 224, 28, 0.35]
HTTP_FLOOD = [1, 0, 0, 0, 30, 6, 4, 900, 150, 0.3]


def young():
    return young_floods(NAMES, np.float32([SYN_FLOOD, UDP_FLOOD, HTTP_FLOOD] * 200), np.random.default_rng(0))


def test_young_floods_are_unanswered_varied_and_consistent():
    flow = dict(zip(NAMES, young().T, strict=True))
    assert len(flow["duration"]) == 400
    assert flow["duration"].max() <= np.float32(0.8)
    assert (flow["only_syn"] == flow["is_tcp"]).all()
    assert flow["src_mean_size"].min() == 28
    assert flow["src_mean_size"].max() > 1000
    np.testing.assert_allclose(flow["src_mean_size"] * flow["src_packets"], flow["src_bytes"], rtol=1e-5)
    np.testing.assert_allclose(flow["packet_rate"] * flow["duration"], flow["src_packets"] - 1, rtol=1e-5)


def test_a_twin_differs_from_a_flood_in_one_feature():
    floods = young()
    twins = harmless_twins(NAMES, floods)
    assert len(twins) > 200
    assert ((twins[:, None] != floods).sum(axis=2).min(axis=1) == 1).all()


def test_a_table_without_packet_counts_gets_no_young_floods():
    assert not len(young_floods(["is_tcp"], np.ones((5, 1), np.float32), np.random.default_rng(0)))


def test_a_refused_probe_without_its_reset_is_a_keep_alive():
    names, probe, session = (
        ["src_packets", "dst_packets", "was_reset", "bytes"],
        [1, 1, 1, 84],
        [9, 7, 1, 900],
    )
    assert keep_alives(names, np.float32([probe, session])).tolist() == [[1, 1, 0, 84]]
