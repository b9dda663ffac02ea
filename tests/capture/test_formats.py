"""Whole captures through the installed command."""

import gzip
import json
import shutil
from itertools import cycle

import pytest

from benchmarks.formats import compare
from tests.capture.writing import pcap, pcapng, stamped, written
from tests.decode import framings
from tests.support.frames import refused_scan
from tests.support.models import rule_model

RECORDS = stamped(refused_scan())


@pytest.fixture(scope="module")
def replay(cli, tmp_path_factory):
    model = rule_model(tmp_path_factory.mktemp("model") / "scan.onnx")

    def run(*paths, **options):
        result = cli("replay", "--json", "--model", model, *paths, **options)
        *alerts, stats = map(json.loads, result.stdout.splitlines())
        told = [(a["timestamp"], a["src_ip"], a["dest_ip"], a["alert"]["signature"]) for a in alerts]
        return told, stats["stats"]["decoder"]["pkts"], result.stderr

    return run


def test_one_scan_over_every_link_type_gives_one_alert(replay, tmp_path):
    """But for those with a VLAN, on which the same addresses are other hosts."""
    untagged = [each for name, each in framings.FRAMINGS.items() if "vlan" not in name and "qinq" not in name]
    link_types, frames = zip(*untagged, strict=True)
    records = stamped(frame(packet) for frame, packet in zip(cycle(frames), framings.refused_scan(ports=150)))
    path = written(tmp_path, gzip.compress(pcapng(records, link_types, ">")))
    ((_, *parties, _),), packets, errors = replay(path)
    assert (tuple(parties), packets, errors) == (framings.ENDS[4], 300, "")


@pytest.mark.parametrize(
    ("name", "count"), [("scan_tzsp", 1), ("scan_capwap", 1), ("scan_dsa_edsa", 1), ("tzsp_download", 0)]
)
def test_traffic_in_a_mirrors_tunnel_or_behind_a_switch_tag_is_judged_itself(replay, data, name, count):
    alerts = replay(data / f"situations/{name}.pcap.gz")[0]
    assert [alert[1:3] for alert in alerts] == [("192.168.1.66", "192.168.1.40")] * count


def test_a_cut_stream_gives_its_alert_and_then_fails(replay, tmp_path):
    with written(tmp_path, pcap(RECORDS)[:-5]).open("rb") as file:
        alerts, packets, error = replay("-", stdin=file, status=1)
    assert (len(alerts), packets) == (1, 599)
    assert "Standard input is cut off" in error


def test_nothing_decodable_never_reads_as_no_attacks(cli, tmp_path):
    result = cli("replay", written(tmp_path, pcap(RECORDS, link_type=147)), status=1)
    assert "No alerts" not in result.stdout
    assert "nothing in it was checked" in result.stderr


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_public_formats_agree_with_wireshark(data):
    """A few of them; `python -m benchmarks formats` compares all."""
    names = ("gre-sample", "vxlan", "pppoe-over-qinq", "radiotap", "ipv6-fragmented-dns", "mixed-vlan-mpls")
    differing = [name for name in names if not compare(data / f"captures/formats/zeek/{name}.pcap").agrees]
    assert differing == ["gre-sample"]  # UDP in bare GRE stays closed, as docs/captures.md explains
