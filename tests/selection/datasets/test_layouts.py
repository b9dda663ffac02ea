"""Zeek, NetFlow, the sets whose files are named for their class, and testing on another table."""

import numpy as np
import pytest

from edge_ids.errors import EdgeIdsError
from selection.data.datasets.crossing import cross_table
from selection.data.datasets.loading import read_table
from selection.data.datasets.registry import BENCHMARKS
from selection.options import DATASET_NAMES

FIELDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes resp_bytes conn_state"
FIELDS += " orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents"
TALK = "1.5 C1 10.0.0.2 40000 10.0.0.9 80 tcp 0.25 100 9000000 SF 5 308 4 700 (empty)"
PROBE = "1.6 C2 10.0.0.3 40001 10.0.0.9 23 tcp - - - S0 1 40 0 0 -"
STRAY = "1.7 C3 10.0.0.3 40002 10.0.0.9 22 tcp - - - RSTRH 0 0 1 40 -"


def conn_log(path, rows, joint=None):
    """With a joint, each row is a pair of its fields and its labels."""
    lines = [FIELDS, *rows] if joint is None else [(FIELDS, "label detailed-label"), *rows]
    lines = [
        line.replace(" ", "\t")
        if joint is None
        else line[0].replace(" ", "\t") + joint + line[1].replace(" ", joint)
        for line in lines
    ]
    path.parent.mkdir(exist_ok=True)
    log = [
        "#separator \\x09",
        "#unset_field\t-",
        f"#fields\t{lines[0]}",
        "#types\ttime",
        *lines[1:],
        "#close\t2024",
    ]
    path.write_text("\n".join(log * 2) + "\n")  # two logs, joined
    return path


def column(table, name):
    return table.rows[:, table.names.index(name)].tolist()


def test_the_command_offers_every_benchmark():
    assert tuple(BENCHMARKS) == DATASET_NAMES


@pytest.mark.parametrize("joint", ["\t", "   "])
def test_a_labelled_zeek_log_gives_the_meter_s_features(tmp_path, joint):
    rows = [(TALK, "Benign -"), (PROBE, "Malicious PartOfAHorizontalPortScan"), (STRAY, "Malicious -")]
    path = conn_log(tmp_path / "conn.log.labeled", rows, joint)
    table = read_table(path, dataset="iot-23")
    assert (table.report.rows, table.report.dropped, table.live) == (6, {}, True)
    assert table.alert_classes == ["normal", "Malicious", "scan"]
    assert column(table, "duration")[:3] == [0.25, 0, 0]
    assert column(table, "dst_payload_bytes")[:3] == [700, 0, 0]
    assert column(table, "only_syn")[:3] == [0, 1, 0]
    assert column(table, "dest_port")[:3] == [80, 23, 40002]
    by_label = read_table(path, label="label")
    assert (by_label.classes, by_label.names) == (["Benign", "Malicious"], table.names)
    assert "conn_state" in read_table(path, label="label", features="all").names


def test_a_sensor_s_logs_take_their_class_from_the_file_or_folder(tmp_path):
    conn_log(tmp_path / "benign" / "conn.00:00:00-01:00:00.log", [TALK])
    conn_log(tmp_path / "port-scan.conn.log", [PROBE])
    table = read_table(tmp_path, dataset="zeek")
    assert (table.classes, table.alert_classes) == (["benign", "port-scan"], ["normal", "scan"])


def netflow(path, **changed):
    header = (
        "L4_DST_PORT PROTOCOL IN_BYTES IN_PKTS OUT_BYTES OUT_PKTS TCP_FLAGS FLOW_DURATION_MILLISECONDS Attack"
    )
    rows = ["80 6 280 2 0 0 2 4293498 DoS", "22 6 44 1 40 1 22 0 Probing", "53 17 60 1 90 1 0 20 Benign"] * 2
    names = header.split()
    cells = [names, *((dict(zip(names, row.split(), strict=True)) | changed).values() for row in rows)]
    path.write_text("\n".join(map(",".join, cells)))
    return path


def test_netflow_s_wrapped_durations_are_undone(tmp_path):
    table = read_table(netflow(tmp_path / "nf.csv"), dataset="netflow")
    np.testing.assert_allclose(column(table, "duration")[:3], [1.469, 0, 0.02])
    assert (column(table, "only_syn")[:3], column(table, "was_reset")[:3]) == ([1, 0, 0], [0, 1, 0])


def test_an_empty_column_is_named_and_done_without_where_that_can_be(tmp_path):
    table = read_table(netflow(tmp_path / "nf.csv", L4_DST_PORT=""), dataset="netflow")
    assert (len(table.rows), table.report.rows, table.report.left_out["L4_DST_PORT"]) == (6, 6, "empty")
    assert "dest_port" not in table.names
    with pytest.raises(EdgeIdsError, match="no values in the column 'IN_PKTS'"):
        read_table(netflow(tmp_path / "nf.csv", IN_PKTS="NaN"), dataset="netflow")
    with pytest.raises(EdgeIdsError, match="no label in the column 'Attack'"):
        read_table(netflow(tmp_path / "nf.csv", Attack=""), dataset="netflow")


def test_ciciot2023_takes_its_classes_from_file_names(tmp_path):
    for number, name in enumerate(["BenignTraffic", "BenignTraffic1", "DDoS-HTTP_Flood-", "Recon-OSScan12"]):
        rows = f"Header_Length,Protocol Type,syn_flag_number,Tot sum\n20,6,0,{number}\n8,17,1,60\n"
        (tmp_path / f"{name}.pcap.csv").write_text(rows)
    table = read_table(tmp_path, dataset="ciciot2023")
    assert table.classes == ["BenignTraffic", "DDoS-HTTP_Flood", "Recon-OSScan"]
    assert (table.alert_classes, np.bincount(table.labels).tolist()) == (
        ["normal", "ddos", "scan"],
        [4, 2, 2],
    )
    with pytest.raises(EdgeIdsError, match="name its files with --data"):
        read_table(dataset="ciciot2023")


@pytest.mark.parametrize("how", [{"dataset": "edge-iiotset"}, {"label": "Attack_type"}])
def test_edge_iiotset_loses_its_counters_and_checksums(data, how):
    table = read_table(data / "datasets/edge-iiotset", **how)
    leaks = "icmp.checksum icmp.seq_le icmp.transmit_timestamp tcp.ack tcp.ack_raw tcp.seq udp.stream"
    assert set(leaks.split()) <= set(table.report.left_out)
    assert (len(table.rows), len(table.classes), "tcp.flags.ack" in table.names) == (15_000, 15, True)


@pytest.mark.parametrize(("folder", "rows", "classes"), [("ton-iot", 9_597, 10), ("zeek", 766, 2)])
def test_public_zeek_records_are_live(data, folder, rows, classes):
    table = read_table(data / "datasets" / folder, dataset=folder)
    assert (table.report.rows, len(table.classes), table.live) == (rows, classes, True)
    assert len(table.rows) > 0.98 * rows


def test_two_meters_tables_meet_in_their_live_features_and_the_meaning_of_their_classes(tmp_path):
    rows = [(TALK, "Benign -"), (PROBE, "Malicious DoS"), (STRAY, "Malicious Okiru")]
    zeek, flows = conn_log(tmp_path / "conn.log", rows, "\t"), netflow(tmp_path / "nf.csv")
    table = read_table(flows, dataset="netflow", features="all", test_data=zeek)
    assert table.classes == ["Benign", "DoS", "Probing", "Okiru"]
    assert table.labels[table.official_test].tolist() == [0, 1, 3] * 2
    assert column(table, "is_udp") == [0, 0, 1] * 2 + [0] * 6
    crossed = cross_table(read_table(flows, dataset="netflow"), read_table(zeek, dataset="zeek"))
    assert crossed.names == table.names
    np.testing.assert_array_equal(crossed.rows, table.rows)


def test_a_test_table_s_categories_are_numbered_as_in_training(tmp_path):
    (tmp_path / "a.csv").write_text("colour,size,mass,label\n" + "blue,1,5,no\nred,2,6,yes\n" * 2)
    (tmp_path / "b.csv").write_text("Label;Colour;Size\nYES;red;3\nyes;amber;3\n")
    table = read_table(tmp_path / "a.csv", label="label", test_data=tmp_path / "b.csv")
    np.testing.assert_array_equal(table.rows[table.official_test], [[1, 3], [np.nan, 3]])
    assert table.report.left_out == {"mass": "missing from the test table"}
    with pytest.raises(EdgeIdsError, match="share no feature"):
        read_table(tmp_path / "a.csv", label="label", test_data=netflow(tmp_path / "nf.csv"))
