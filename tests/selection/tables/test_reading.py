"""Any table, as people save it, through `load_table`."""

import csv
import gzip
import io
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import CATALOGUE
from selection.data.datasets.loading import load_table
from selection.data.tables import files
from selection.data.tables.leaks import leak_by_name
from selection.data.tables.records import read_records
from selection.options import SearchOptions, Source

HEADER = ["colour", "size", "weight", "label"]
ROWS = [
    [("red", "dark, blue", "green")[n % 3], (n * 37 % 101 - 20) / 4, n * n * 13 % 997, ("no", "yes")[n % 2]]
    for n in range(40)
]
EXPECTED = np.float32([[(2, 0, 1)[n % 3], *row[1:3]] for n, row in enumerate(ROWS)])


def text(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(list(map(list, zip(*ROWS, strict=True))), HEADER), out)
    return out.getvalue()


def with_column(name, values):
    return text([[*HEADER, name], *([*row, value] for row, value in zip(ROWS, values, strict=True))])


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def load(content, label="label", **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(Source(None, (path,), label), SearchOptions(**options))

    return load


def assert_is_the_table(table):
    np.testing.assert_array_equal(table.rows, EXPECTED)
    assert [table.classes[label].lower() for label in table.labels] == [row[3] for row in ROWS]


SAVED = {
    "plain": text(),
    "windows": "\ufeff" + text(lineterminator="\r\n"),
    "unicode text": text(delimiter="\t").encode("utf-16"),
    "old mac": text(lineterminator="\r"),
    "tabs": text(delimiter="\t"),
    "quoted": text(quoting=csv.QUOTE_ALL),
    "decimal commas": text(delimiter=";").replace(".", ","),
    "padded": text(delimiter=";").replace(";", " ; "),
    "capitals": text().upper(),
    "reordered": text(row[::-1] for row in (HEADER, *ROWS)),
    "title": "Measurements, spring\n\nexported,today,,\n" + text(),
    "excel separator line": "sep=;\n" + text(delimiter=";"),
    "empty rows": text().replace("\n", "\n\n,,,\n  \n"),
    "trailing separator": text().replace("\n", ",\n"),
    "joined files": text([HEADER, *ROWS[:20], HEADER, *ROWS[20:]]),
    "row numbers": text([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "hex": text([HEADER, *([a, b, hex(c), d] for a, b, c, d in ROWS)]),
    "full stops": text().replace("yes", "yes.").replace("red", "red.", 3),
    "gzip": gzip.compress(text().encode()),
    "zip of parts": zipped(a_csv=text([HEADER, *ROWS[:9]]), b_csv=text([HEADER, *ROWS[9:]]), README_txt="Hi"),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_table(load, form):
    table = load(SAVED[form])
    assert_is_the_table(table)
    assert (table.report.rows, table.report.dropped) == (len(ROWS), {})


def test_without_a_header_the_label_is_given_by_number(load):
    assert_is_the_table(load(text(ROWS), label="4"))
    assert_is_the_table(load(text(), label="4"))


def test_a_folder_of_parts_matches_columns_by_name(tmp_path):
    (tmp_path / "1.csv").write_text(text([HEADER, *ROWS[:25]]))
    (tmp_path / "2.CSV").write_text(text((row[::-1] for row in (HEADER, *ROWS[25:])), delimiter=";"))
    (tmp_path / "export.log").write_text("Done.")
    source = Source(None, (tmp_path, tmp_path / "1.csv"), "Label")
    assert_is_the_table(load_table(source, SearchOptions()))
    (tmp_path / "3.csv").write_text(text(row[1:] for row in (HEADER, *ROWS)))
    with pytest.raises(EdgeIdsError, match=r"3\.csv has no column 'colour'"):
        load_table(source, SearchOptions())


@given(block=st.integers(60, 400), ending=st.sampled_from(["\n", "\r\n", "\r"]))
def test_rows_and_quoted_line_breaks_survive_any_block_size(load, block, ending):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", block)
        assert_is_the_table(load(text(lineterminator=ending).replace(", blue", f",{ending}blue")))


@given(
    form=st.sampled_from(list(SAVED)),
    changes=st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=3)), min_size=1, max_size=4),
)
def test_a_damaged_table_is_read_or_refused_with_a_message(load, form, changes):
    content = bytearray(SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form])
    for share, inserted in changes:
        place = int(share * len(content))
        content[place : place + 1] = inserted
    try:
        table = load(bytes(content))
    except EdgeIdsError:
        return
    assert len(table.rows) + sum(table.report.dropped.values()) == table.report.rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (text([HEADER]), "no usable rows"),
        (text().encode("utf-16-le"), "not a table of delimited text"),
        (zipped(**{"[Content-Types]_xml": "", "content_xml": ""}), "workbook"),
        (gzip.compress(text().encode())[:-30], "cut off"),
        (zipped(a_csv=text())[:-30], "cut-off"),
        (parquet()[:-30], "cut off"),
        (text().replace("label", "kind"), "no column 'label'.*'kind'"),
        (text().replace(",13,", ',"1,300",'), "'1,300' in the column 'weight'"),
        (text().replace(",13,", ",about 13,"), "'about 13' in the column 'weight'"),
        (text(delimiter=";").replace(".", ",").replace(";13;", ";1.300;"), "'1.300'"),
        (text().replace(".", ","), "4 names in its header but 5 fields"),
        (text().replace(",13,", ",13,14,"), "too many or too few fields in 1 of 40"),
        (text().replace(",13,yes", ',13,"yes'), "fields|quote"),
        (text().replace("yes", "no"), "only the class 'no'"),
        (text([HEADER, *([*ROWS[0][:3], n] for n in range(200))]), "over 100 different values"),
        (",".join(["label", *["x"] * 2000]), "over the limit of 2,000"),
        ("x" * (2 << 20), "line of over 1 MB"),
    ],
    ids=lambda value: value if len(value) < 50 and isinstance(value, str) else "",
)
def test_what_cannot_be_read_rightly_is_refused_with_the_cause(load, content, cause):
    with pytest.raises(EdgeIdsError, match=cause):
        load(content)


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped(a_csv=content)])
def test_a_decompression_bomb_is_refused(load, monkeypatch, pack):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1000)
    with pytest.raises(EdgeIdsError, match="over 200 times its size"):
        load(pack(text().encode() + b"\n" * 1_000_000))


def test_the_odd_bad_row_of_a_long_table_is_dropped_and_counted(load):
    table = load(text([HEADER, *ROWS * 60]) + "red,1,x,no\nTotal,2,3,\nred,1,2,maybe\nred,1")
    assert (table.report.rows, len(table.rows)) == (2404, 2400)
    reasons = " ".join(table.report.lines())
    assert len(re.findall("Dropped 1 row", reasons)) == 4
    assert all(part in reasons for part in ("'x'", "no label", "'maybe'", "'red,1'"))


def test_missing_and_infinite_cells_keep_their_rows(load):
    table = load(text([HEADER, ["red", "?", "Infinity", "no"], ["", "#N/A", "", "yes"], *ROWS]))
    np.testing.assert_array_equal(table.rows[:2], [[2, np.nan, np.inf], [np.nan] * 3])


def test_labels_in_another_encoding_stay_apart(load):
    table = load(text().replace("yes", "\u0434\u0430").replace("no", "\u043d\u043e").encode("cp1251"))
    assert np.bincount(table.labels).tolist() == [20, 20]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("is_bad", [n % 2 for n in range(40)], "a second label"),
        ("detail", [f"kind {n % 4}" for n in range(40)], "a second label"),
        ("attack_type", [n % 4 for n in range(40)], "a second label"),
        ("label", [row[3] for row in ROWS], "a second label"),
        ("n", range(500, 900, 10), "row numbers or identifiers"),
        ("shuffled", [n * 7 % 40 for n in range(40)], "row numbers or identifiers"),
        ("serial", [f"AB{n}" for n in range(40)], "identifiers or free text"),
        ("peer", [f"10.0.0.{n % 5}" for n in range(40)], "addresses or times"),
        ("when", [f"2024-01-{n % 9 + 1:02}" for n in range(40)], "addresses or times"),
        ("moment", [1.7e9 + n % 7 * 1e4 for n in range(40)], "addresses or times"),
        ("booked", [45_000 + n * 7 % 31 + n / 100 for n in range(40)], "addresses or times"),
        ("day", [45_000 + n % 3 for n in range(40)], "addresses or times"),
        ("filed", [20240101 + n % 9 for n in range(40)], "addresses or times"),
        ("icmp.transmit_timestamp", [n % 7 for n in range(40)], "addresses or times"),
        ("udp.stream", [n % 7 for n in range(40)], "stream or sequence numbers"),
        ("tcp.ack_raw", [n % 7 for n in range(40)], "stream or sequence numbers"),
        ("icmp.seq_le", [n % 7 for n in range(40)], "stream or sequence numbers"),
        ("tcp.checksum", [n % 7 for n in range(40)], "checksums"),
        ("Src Port", [n % 7 for n in range(40)], "source ports"),
        ("site", ["north"] * 40, "empty or constant"),
    ],
)
def test_a_leak_never_becomes_a_feature(load, name, values, reason):
    table = load(with_column(name, values))
    assert_is_the_table(table)
    assert list(table.report.left_out.values()) == [reason]


def test_ordinary_columns_with_suspect_names_stay(load):
    for name in ("time", "class", "type", "upstream", "tcp.flags.ack", "ack_count", "update"):
        assert name in load(with_column(name, [n % 5 for n in range(40)])).names


def test_a_column_is_dropped_or_kept_on_request(load):
    content = with_column("Peer IP", [f"10.0.0.{n % 5}" for n in range(40)])
    assert "--keep" in " ".join(load(content).report.lines())
    table = load(content, keep=("peer ip",), drop=("SIZE,weight",))
    assert table.names == ["colour", "Peer IP"]
    assert table.rows[:6, 1].tolist() == [0, 1, 2, 3, 4, 0]
    with pytest.raises(EdgeIdsError, match="--drop mass names none of the features colour, size"):
        load(content, drop=("mass",))
    with pytest.raises(EdgeIdsError, match="both name 'size'"):
        load(content, drop=("size",), keep=("size",))


def named(first, second):
    return text().replace(",no\n", f",{first}\n").replace(",yes\n", f",{second}\n")


@pytest.mark.parametrize("name", ["BenignTraffic", "normal_traffic", "Legitimate"])
def test_a_class_that_sounds_normal_is_taken_for_it_with_a_word(load, name):
    table = load(named(name, "Abnormal"))
    assert (table.classes, table.alert_classes) == ([name, "Abnormal"], ["normal", "Abnormal"])
    assert "--normal" in table.report.notes[0]


def test_an_unclear_normal_class_is_asked_for(load):
    assert "name it with --normal" in load(named("calm", "Non-benign")).report.notes[0]
    assert load(named("calm", "angry"), normal="CALM").alert_classes == ["normal", "angry"]
    with pytest.raises(EdgeIdsError, match="unclear which class is normal"):
        load(named("benign scan", "normal load"))
    with pytest.raises(EdgeIdsError, match="no class 'quiet': give --normal one of calm, angry"):
        load(named("calm", "angry"), normal="quiet")


def test_no_feature_of_the_catalogue_sounds_like_a_leak():
    assert not list(filter(leak_by_name, CATALOGUE))


def test_only_a_table_of_catalogue_columns_is_live(load):
    assert not load(text().replace("size", "bytes")).live
    rows = [[n % 3, n % 5, n % 7, n % 4, n % 9, ("normal", "scan")[n % 2]] for n in range(40)]
    table = load(text([["Packets", "bytes", "duration", "max_gap", "mood", "label"], *rows]))
    assert table.live
    assert (table.names, table.alert_classes) == (
        ["bytes", "duration", "max_gap", "packets"],
        ["normal", "scan"],
    )


def test_records_are_trimmed_texts_under_lower_case_names(tmp_path):
    (tmp_path / "list.csv").write_text("My captures\n\nPath;LABEL\n a.pcap ;scan\n;\nb.pcap;\n")
    records = read_records(tmp_path / "list.csv", ["path", "label"])
    assert records == [{"path": "a.pcap", "label": "scan"}, {"path": "b.pcap", "label": ""}]
    with pytest.raises(EdgeIdsError, match="no column 'split'"):
        read_records(tmp_path / "list.csv", ["path", "split"])
