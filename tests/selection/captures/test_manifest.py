from ipaddress import ip_network

import pytest

from edge_ids.errors import EdgeIdsError
from selection.data.manifest import Capture, read_manifest


@pytest.fixture
def read(tmp_path):
    (tmp_path / "lab").mkdir()
    for name in "ab":
        (tmp_path / "lab" / f"{name}.pcap").touch()

    def read(content, split=None):
        (tmp_path / "manifest.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(tmp_path / "manifest.csv", split, "train")

    return read


@pytest.mark.parametrize(
    "content",
    [
        "path,label,attackers\nlab/a.pcap,bruteforce,10.0.0.1 fd00::/8\nlab/b.pcap,benign,\n",
        "\ufeffPath; Label ;Attackers\r\nlab\\a.pcap;Brute Force;10.0.0.1, FD00::/8\r\n"
        ";;\r\nlab\\b.pcap;NORMAL;\r\n",
        'Lab\n\nlabel,attackers,path\nbrute-force,"10.0.0.1,fd00::/8",lab/a.pcap\nBenign,,lab/b.pcap',
        "path\tlabel\tattackers\nlab/a.pcap\tbruteforce\t10.0.0.1 fd00::/8\nlab/b.pcap\tbenign\t\n",
    ],
)
def test_it_reads_the_same_however_it_was_saved(read, tmp_path, content):
    assert read(content) == [
        Capture(tmp_path / "lab/a.pcap", "bruteforce", (ip_network("10.0.0.1"), ip_network("fd00::/8"))),
        Capture(tmp_path / "lab/b.pcap", "normal"),
    ]


def test_splits_are_kept_apart_and_format_rows_are_never_used(read):
    content = (
        "path,label,split,kind\nlab/a.pcap,scan,Train,attack\nlab/b.pcap,dos,test,\nx.pcap,,train,format\n"
    )
    labels = [[each.label for each in read(content, split)] for split in (None, "TEST", "all")]
    assert labels == [["scan"], ["dos"], ["scan", "dos"]]


def test_a_split_of_another_name_is_left_out_with_a_note(read, capsys):
    assert len(read("path,label,split\nlab/a.pcap,scan,train\nlab/b.pcap,dos,train2\n")) == 1
    assert "'train2', with 1 of the 2 captures" in capsys.readouterr().err


def test_macs_are_read_in_any_spelling(read):
    (capture,) = read("path,label,attacker_macs\nlab/a.pcap,Spoofing,02-00-5E-10-00-0A; 0200.5e10.000b\n")
    assert (capture.label, capture.attacker_macs) == ("spoofing", ("02:00:5e:10:00:0a", "02:00:5e:10:00:0b"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,class\nlab/a.pcap,scan\n", "label"),
        ("path,label\nlab/c.pcap,scan\n", "c.pcap, which does not exist"),
        ("path,label\nlab/a.pcap,\n", "give a path and a label"),
        ("path,label,victims\nlab/a.pcap,scan,10.0.0.300\n", "10.0.0.300"),
        ("path,label,split\nlab/a.pcap,scan,test\n", "no split 'train'"),
        ("path,label,split\nlab/a.pcap,scan,train\nlab/b.pcap,scan,\n", "no split for lab/b.pcap"),
        ("path,label,split\nlab/a.pcap,scan,train\nlab/../lab/a.pcap,scan,test\n", "twice"),
        ("path,label,split\nlab/a.pcap,scan,train\nlab/b.pcap,scan,trian\n", "b.pcap .* mean train"),
        ("path,label,split\nlab/a.pcap,scan,train\nlab/b.pcap,scan,tset\n", "b.pcap .* mean test"),
        ("path,label,attacker_macs\nlab/a.pcap,spoofing,02:00:00\n", "'02:00:00' is not a MAC"),
    ],
)
def test_a_fault_is_named(read, content, cause):
    with pytest.raises(EdgeIdsError, match=cause):
        read(content)
