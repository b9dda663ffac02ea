"""`devices`, `incidents` and `mute` on a store, with no daemon."""

import pytest

from edge_ids.site.device import HOUR_MS
from edge_ids.site.store.database import opened
from edge_ids.site.store.decisions import Block, add_block, now
from tests.site.store.filling import command, device, fill, incident

ROUTER = "02:00:00:00:00:01"
SCAN = incident(1, now() - 50 * HOUR_MS, src_ip="10.77.0.99")
BEACON = incident(
    2, now() - HOUR_MS, attack_class="c2", dest_ip="198.51.100.7", domain="x.example", dest_port=443
)
OUTSIDER = incident(
    3, state="open", src_ip="198.51.100.9", src_mac=ROUTER, dest_mac=None, dest_ip="10.77.0.3", outside=True
)
NOISE = incident(
    4,
    now() - 99 * HOUR_MS,
    src_ip="198.51.100.8",
    src_mac=ROUTER,
    dest_ip="10.77.0.3",
    background=True,
    sources=80,
)


@pytest.fixture
def run(tmp_path):
    devices = [
        device(1, router=True),
        device(2, ["cloud.example"], given_name="Front door", dhcp_name="cam"),
        device(3, dhcp_name="front door", mdns_name="\x1b[2J\u202eplug\n"),
        *(device(number, dhcp_name="twin") for number in (4, 10)),
    ]
    fill(tmp_path, [SCAN, BEACON, OUTSIDER, NOISE], devices)
    return lambda *arguments, **options: command(*arguments, "--state-dir", tmp_path, **options)


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ((), [NOISE, SCAN, BEACON, OUTSIDER]),
        (("--since", "2h"), [BEACON, OUTSIDER]),
        (("--limit", 1), [OUTSIDER]),
        (("--open",), [OUTSIDER]),
        (("--class", "C2"), [BEACON]),
        (("--device", "FRONT DOOR"), [SCAN, BEACON]),
        (("--device", "10.77.0.2"), [SCAN, BEACON]),
        (("--device", "198.51.100.9"), [OUTSIDER]),
        (("--device", ROUTER), [SCAN]),
        (("--device", "2:0:0:0:0:1"), [SCAN]),
        ((BEACON.short_id.upper(),), [BEACON]),
    ],
)
def test_incidents_are_filtered(run, flags, wanted):
    records = run("incidents", "--json", *flags)
    assert [each["incident_id"] for each in records] == [each.incident_id for each in wanted]
    assert all({"class", "state", "src_ip", "dest_ip", "reason"} <= each.keys() for each in records)


def test_an_incident_is_explained_with_its_next_steps(run):
    text = " ".join(run("incidents", BEACON.short_id).split())
    assert "198.51.100.7 (x.example)" in text
    assert f"edge-ids block {BEACON.short_id}" in text


def test_what_was_decided_shows_in_the_list_and_changes_the_next_steps(run, tmp_path):
    run("mute", BEACON.short_id)
    with opened(tmp_path) as database:
        add_block(database, Block(mac=BEACON.src_mac, since=now(), until=now() + HOUR_MS))
    rows = {line.split()[0]: line for line in run("incidents").splitlines()}
    assert "ended, blocked, muted" in rows[BEACON.short_id]
    assert "ended, blocked  " in rows[SCAN.short_id]
    assert "open  " in rows[OUTSIDER.short_id]
    assert [line.split()[1] for line in run("incidents", BEACON.short_id).splitlines()[-2:]] == [
        "unmute",
        "unblock",
    ]


def test_devices_are_listed_by_address_and_shown(run):
    records = run("devices", "--json")
    assert [each["addresses"] for each in records] == [[f"10.77.0.{number}"] for number in (1, 2, 3, 4, 10)]
    assert {"mac", "name", "vendor", "first_seen", "last_seen"} <= records[1].keys()
    assert (records[1]["services"], records[1]["servers"]) == (["tcp/443"], ["cloud.example"])
    text = run("devices", "0200.0000.0002")
    assert all(word in text for word in ("Front door", "cloud.example", BEACON.short_id))


def test_a_name_cannot_steer_the_terminal(run):
    assert "?[2J?plug?" in run("devices", "10.77.0.3", color=True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("devices", "twin"), "2 devices are called"),
        (("devices", "10.77.0.200"), "No device"),
        (("devices", ""), "is no MAC"),
        (("incidents", "' OR 1 --"), "No incident"),
        (("incidents", SCAN.short_id[:3]), "at least 4 characters"),
        (("incidents", "--class", "scans"), "did you mean 'scan'"),
        (("incidents", SCAN.short_id, "--pcap", "-"), "No packets"),
        (("mute", NOISE.short_id), "many sources"),
        (("unmute", SCAN.short_id), "No mutes"),
    ],
)
def test_a_mistake_is_named(run, arguments, words):
    assert words in run(*arguments, status=1)


def test_reading_makes_no_store(tmp_path):
    assert "holds no site store" in command("devices", "--state-dir", tmp_path, status=1)
    assert not list(tmp_path.iterdir())


def test_a_mute_is_as_narrow_as_its_incident(run):
    def parts(each):
        (mute,) = run("mute", each.short_id, "--json")
        return [mute[name] for name in ("src_mac", "src_ip", "dest_ip", "domain", "dest_port")]

    assert parts(SCAN) == [SCAN.src_mac, None, "10.77.0.1", None, None]
    assert parts(BEACON) == [BEACON.src_mac, None, None, "x.example", 443]
    assert parts(OUTSIDER) == [None, "198.51.100.9", "10.77.0.3", None, None]
    run("unmute", SCAN.short_id)
    assert len(run("mute", "--json")) == 2
    run("unmute", "--all")
    assert run("mute") == "Nothing is muted.\n"


def test_a_resolver_is_not_named_after_the_tunnel_that_passes_through_it(tmp_path):
    fill(tmp_path, [incident(attack_class="exfiltration", domain="x.example", dest_port=53)])
    assert "x.example" not in command("incidents", "--state-dir", tmp_path)
