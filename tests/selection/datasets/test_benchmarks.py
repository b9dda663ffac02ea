"""Each benchmark's layouts, labels and units."""

import csv
import gzip

import numpy as np
import pytest

from edge_ids.errors import EdgeIdsError
from edge_ids.features.flow import FLOW_FEATURES
from selection.data.datasets.loading import load_table
from selection.data.datasets.reading import Reader
from selection.data.datasets.registry import BENCHMARKS
from selection.options import SearchOptions, Source


def write(path, rows, width=None, dataset=None):
    """Rows given as mappings, with a header, or without one in a benchmark's layout of that width."""
    names = BENCHMARKS[dataset].headerless[width] if width else list(rows[0])
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names, restval=0)
        if not width:
            writer.writeheader()
        writer.writerows(rows)
    return path


def live(dataset, *paths):
    """The live features by name, and each row's class."""
    reader = Reader(Source(dataset, paths))
    names = reader.live_names()
    batches = list(reader.live(names))
    classes = [reader.classes.names[label] for rows in batches for label in rows.labels]
    return dict(zip(names, np.concatenate([rows.features for rows in batches]).T, strict=True)), classes


def assert_features(features, **expected):
    for name, values in expected.items():
        np.testing.assert_allclose(features[name], values, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("benchmark", BENCHMARKS.values(), ids=BENCHMARKS)
def test_live_columns_are_in_the_catalogue(benchmark):
    assert set(benchmark.live.split()) <= set(FLOW_FEATURES)


def test_bot_iot_frames_become_what_the_meter_counts(tmp_path):
    names = ("proto", "daddr", "dport", "state", "dur", "spkts", "dpkts", "sbytes", "dbytes", "category")
    rows = [
        ("tcp", "192.168.100.3", "80.0", "REQ", 2.0004, 5, 0, 770, 0, "DoS"),
        ("tcp", "192.168.100.3", "22", "RST", 0.00008, 1, 1, 74, 60, "Reconnaissance"),
        ("arp", "192.168.100.3", "", "CON", 1, 1, 1, 60, 60, "Normal"),
        ("udp", "192.168.100.255", "138", "REQ", 1, 2, 0, 120, 0, "Normal"),
        ("icmp", "192.168.100.3", "0x0303", "URP", 0, 1, 0, 70, 0, "Normal"),
    ]
    path = write(tmp_path / "part.csv", [dict(zip(names, row, strict=True)) for row in rows], 35, "bot-iot")
    features, classes = live("bot-iot", path)
    assert classes == ["DoS", "Reconnaissance", "Normal", "Normal"]
    assert_features(
        features,
        duration=[2, 0, 1, 0],
        packet_rate=[2, 0, 1, 0],
        src_bytes=[700, 60, 56, 56],
        dst_bytes=[0, 40, 0, 0],
        dest_port=[80, 22, 138, 0],
        is_multicast=[0, 0, 1, 0],
        was_reset=[0, 1, 0, 0],
        only_syn=[1, 0, 0, 0],
    )


def test_unsw_raw_layout_has_no_header_and_no_name_for_normal(tmp_path):
    flow = {"proto": "tcp", "state": "FIN", "dur": 0.5, "spkts": 4, "dpkts": 2, "sbytes": 200, "dbytes": 90}
    labels = [("", 0), (" Fuzzers ", 1), ("Backdoors", 1), ("Backdoor", 1)]
    rows = [flow | {"srcip": "59.166.0.0", "attack_cat": name, "label": label} for name, label in labels]
    features, classes = live("unsw-nb15", write(tmp_path / "UNSW-NB15_1.csv", rows, 49, "unsw-nb15"))
    assert classes == ["Normal", "Fuzzers", "Backdoor", "Backdoor"]
    assert_features(features, src_mean_size=50, dst_mean_size=45, packet_rate=10)


def test_cicids_dashes_microseconds_and_padding(tmp_path):
    flow = {" Flow Duration": 1_500_400, " Flow IAT Max": 900_000, "Init_Win_bytes_forward": 1024}
    flow |= {" Total Fwd Packets": 2, "Total Length of Fwd Packets": 30, " Fwd Packet Length Max": 20}
    flow |= {" Total Backward Packets": 1, " Total Length of Bwd Packets": 6, "Bwd Packet Length Max": 6}
    path = write(
        tmp_path / "day.csv", [flow | {" Label": f"Web Attack {d} XSS"} for d in "-\u2013\x96\ufffd~"]
    )
    path.write_bytes(path.read_bytes().replace(b"~", b"\x96"))
    features, classes = live("cicids2017", path)
    assert classes == ["Web Attack - XSS"] * 5
    assert_features(features, duration=1.5, max_gap=0.9, src_payload_bytes=30, dst_payload_bytes=0, is_tcp=1)
    assert "syn_packets" not in features


def test_nsl_kdd_families_and_states(tmp_path):
    cells = [
        ("tcp", "S0", "neptune"),
        ("tcp", "REJ", "mscan"),
        ("tcp", "SF", "normal."),
        ("udp", "SF", "worm"),
    ]
    rows = [dict(zip(("protocol_type", "flag", "label"), row, strict=True)) for row in cells]
    features, classes = live("nsl-kdd", write(tmp_path / "kdd.txt", rows, 43, "nsl-kdd"))
    assert classes == ["DoS", "Probe", "Normal", "R2L"]
    assert_features(features, only_syn=[1, 0, 0, 0], refused=[0, 1, 0, 0], handshake=[0, 0, 1, 0])


def test_the_wrong_table_and_a_missing_column_are_named(tmp_path):
    other = write(tmp_path / "other.csv", [{"size": 1, "label": "a"}])
    with pytest.raises(EdgeIdsError, match="not BoT-IoT"):
        live("bot-iot", other)
    partial = write(tmp_path / "partial.csv", [{"dur": 1, "attack": 1, "category": "DoS"}])
    with pytest.raises(EdgeIdsError, match="no column 'spkts'"):
        live("bot-iot", partial)


@pytest.mark.parametrize(
    ("file", "rows", "classes", "columns"),
    [
        ("bot-iot/bot-iot_raw35_sample.csv.gz", 45_009, 5, 19),
        ("bot-iot/bot-iot_5pc_40col_normal_recon.csv.gz", 5_000, 2, 36),
        ("bot-iot/bot-iot_5pc_25col_normal_recon.csv.gz", 5_000, 2, 22),
        ("bot-iot/bot-iot_10best_Training_sample.csv.gz", 5_117, 2, 11),
        ("nsl-kdd/KDDTest+.txt.gz", 22_544, 5, 40),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", 82_332, 10, 42),
        ("cicids2017/CICIDS2017_improved_sample.csv.gz", 43_419, 16, 81),
        ("cicids2017/GeneratedLabelledFlows_attacks_sample.csv.gz", 2_673, 4, 62),
        ("cicids2017/MachineLearningCSV_layout_joined_sample.csv.gz", 19_265, 6, 67),
        ("cicids2017/CICIDS2017_sample_grouped_labels.csv.gz", 6_311, 7, 64),
    ],
)
def test_each_public_layout_loads_whole(data, file, rows, classes, columns):
    source = Source(file.split("/")[0], (data / "datasets" / file,))
    table = load_table(source, SearchOptions(features="all"))
    assert (len(table.rows), len(table.classes), len(table.names)) == (rows, classes, columns)
    flows = load_table(source, SearchOptions(features="live"))
    assert flows.live
    assert len(flows.rows) > 0.98 * rows


@pytest.mark.parametrize(
    ("file", "feature", "column"),
    [
        ("bot-iot/bot-iot_5pc_46col_ddos_96rows.csv.gz", "packet_rate", "rate"),
        ("bot-iot/bot-iot_5pc_46col_ddos_96rows.csv.gz", "src_packet_rate", "srate"),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", "src_mean_size", "smean"),
    ],
)
def test_recomputed_features_agree_with_the_table_s_own(data, file, feature, column):
    with gzip.open(data / "datasets" / file, "rt", encoding="utf-8") as text:
        own = [float(row[column]) for row in csv.DictReader(text) if row["proto"] != "arp"]
    ours = live(file.split("/")[0], data / "datasets" / file)[0][feature]
    assert np.isclose(ours, own, rtol=0.02).mean() > 0.95


def test_official_split_leaves_out_extracts_and_binary_joins_the_attacks(data):
    options = SearchOptions(protocol="official", classes="binary")
    table = load_table(Source("nsl-kdd", (data / "datasets" / "nsl-kdd",)), options)
    assert table.classes == ["Normal", "attack"]
    assert np.bincount(table.labels[table.official_test]).tolist() == [9_711, 12_833]
    assert (~table.official_test).sum() == 125_973


def test_swapped_unsw_files_are_told_apart_by_size(data, tmp_path):
    packed = data / "datasets" / "unsw-nb15" / "UNSW_NB15_testing-set.csv.gz"
    (tmp_path / "UNSW_NB15_training-set.csv.gz").symlink_to(packed)
    source, options = Source("unsw-nb15", (tmp_path,)), SearchOptions(protocol="official")
    with pytest.raises(EdgeIdsError, match="needs a training file"):
        load_table(source, options)
    lines = gzip.decompress(packed.read_bytes()).splitlines(keepends=True)
    (tmp_path / "UNSW_NB15_testing-set.csv").write_bytes(b"".join(lines[::100]))
    assert load_table(source, options).official_test.mean() > 0.98
