"""Blocks in a real kernel."""

import json
import subprocess

import msgspec
import pytest

from edge_ids.response import blocker, guard
from edge_ids.settings import Settings
from edge_ids.site.store.decisions import Block, now
from tests.response.lan import GATEWAY_MAC, UPSTREAM_MAC
from tests.site.store.filling import device, fill, incident

SERVER = "198.51.100.7"


def automatic(address, mac):
    return Block(address=address, mac=mac, automatic=True, since=now(), until=now() + 600_000)


def grant(lan, new=(), standing=(), spared=None, watched=()):
    request = msgspec.json.encode(blocker.Request(list(new), list(standing), spared or {}, watched))
    with lan.gateway.entered():
        return msgspec.json.decode(blocker.answer(request, Settings()), type=blocker.Reply)


def nft(lan, *arguments):
    with lan.gateway.entered():
        return subprocess.run(["nft", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("typed", ["10.77.0.2", "02-00-00-00-00-02", "CAMERA", incident().short_id])
def test_a_block_cuts_one_host_off_until_it_is_lifted(lan, on_gateway, tmp_path, typed):
    fill(tmp_path / "state", [incident()], [device(2, dhcp_name="camera"), device(3)])
    assert "Blocked" in on_gateway("block", typed, "--for", "3650d")
    for address in (lan.gateway.address, lan.neighbour.address, SERVER):
        assert lan.is_cut_off(lan.suspect, address)
    assert lan.reaches(lan.neighbour, SERVER)
    assert "missing" not in on_gateway("block")
    on_gateway("unblock", "10.77.0.2")
    assert on_gateway("block", "--json") == []
    lan.suspect.ip("neighbour flush all")
    assert lan.reaches(lan.suspect, SERVER)


@pytest.mark.parametrize("lan", [False], indirect=True)
def test_a_routed_device_stays_blocked_under_a_new_address(lan, on_gateway):
    assert lan.reaches(lan.suspect, SERVER)
    on_gateway("block", lan.suspect.mac)
    lan.suspect.ip(
        "address flush dev eth0", "address add 10.77.0.9/24 dev eth0", "route add default via 10.77.0.1"
    )
    lan.suspect.ip(f"neighbour replace 10.77.0.1 lladdr {GATEWAY_MAC} dev eth0")
    assert lan.is_cut_off(lan.suspect, SERVER)
    on_gateway("unblock", "--all")
    assert lan.reaches(lan.suspect, SERVER)


def test_an_ipv6_address_is_blocked(lan, on_gateway):
    for number, host in ((2, lan.suspect), (3, lan.neighbour)):
        lan.set(host, "ipv6/conf/eth0/disable_ipv6", 0)
        host.ip(f"address add fd00::{number}/64 dev eth0 nodad")
    assert lan.reaches(lan.suspect, "fd00::3")
    on_gateway("block", "FD00:0::2")
    assert lan.is_cut_off(lan.suspect, "fd00::3")
    assert "missing" not in on_gateway("block")


def test_an_outside_attacker_is_blocked_and_not_the_mac_that_carried_it(lan, on_gateway, tmp_path):
    outsider = incident(src_ip=SERVER, src_mac=GATEWAY_MAC, outside=True)
    fill(tmp_path / "state", [outsider], [device(1, addresses=["10.77.0.1", SERVER])])
    on_gateway("block", outsider.short_id)
    assert lan.is_cut_off(lan.suspect, SERVER)
    assert lan.reaches(lan.suspect, lan.upstream.address)
    (placed,) = grant(lan, [automatic("198.51.100.8", GATEWAY_MAC)]).verdicts
    assert (placed.address, placed.mac) == ("198.51.100.8", None)


def test_borrowing_a_neighbours_address_does_not_get_the_neighbour_cut_off(lan):
    grant(lan, [automatic(lan.neighbour.address, lan.suspect.mac)])
    assert lan.reaches(lan.neighbour, SERVER)
    lan.suspect.ip("address flush dev eth0", "address add 10.77.0.3/24 dev eth0")
    assert lan.is_cut_off(lan.suspect, lan.gateway.address)
    # Nor does borrowing the gateway's MAC as well turn it into a block of the bare address.
    assert "this gateway" in grant(lan, [automatic(lan.neighbour.address, GATEWAY_MAC)]).verdicts[0]


@pytest.mark.parametrize("watched", ["br0", "lan1"])
def test_a_source_on_another_subnet_of_the_gateway_is_blocked_by_its_address(lan, watched):
    guest, neighbour = (automatic(address, GATEWAY_MAC) for address in ("10.78.0.9", lan.neighbour.address))
    placed, refusal = grant(lan, [guest, neighbour], watched=(watched,)).verdicts
    assert (placed.address, placed.mac) == ("10.78.0.9", None)
    assert "this gateway" in refusal
    # Where its own link is watched too, it would have been seen with its own MAC.
    for both in [(watched, "wan"), ("any",)]:
        assert "this gateway" in grant(lan, [guest], watched=both).verdicts[0]


def test_what_the_site_depends_on_is_never_blocked(lan, on_gateway, tmp_path, monkeypatch):
    (resolvers := tmp_path / "resolv.conf").write_text("# nameserver 10.77.0.2\nnameserver 10.77.0.53\n")
    monkeypatch.setattr(guard, "RESOLVER_FILES", [resolvers])
    monkeypatch.setenv("EDGE_IDS_MQTT", "mqtt://10.77.0.3")
    monkeypatch.setenv("EDGE_IDS_NEVER_BLOCK", "10.77.0.128/26")
    fill(tmp_path / "state", devices=[device(9, router=True)])
    assert lan.reaches(lan.neighbour, SERVER)
    roles = {
        "this gateway": ["10.77.0.1", "10.78.0.1", GATEWAY_MAC],
        "router": ["10.78.0.2", UPSTREAM_MAC, "10.77.0.9"],
        "resolver": ["10.77.0.53"],
        "broker": ["10.77.0.3", lan.neighbour.mac],
        "never_block": ["10.77.0.130"],
        "no single host": ["10.77.0.255", "224.0.0.251", "0.0.0.0", "ff:ff:ff:ff:ff:ff"],
    }
    for role, hosts in roles.items():
        for host in hosts:
            assert role in on_gateway("block", host, status=1)
    assert grant(lan, [automatic("10.77.0.2", None)], spared={"10.77.0.2/32": "spared"}).verdicts == [
        "10.77.0.2 is spared"
    ]
    assert nft(lan, "list", "ruleset") == ""
    on_gateway("block", "10.77.0.3", "--force")
    assert lan.is_cut_off(lan.neighbour, SERVER)


def test_a_flood_that_may_be_forged_names_nobody_to_block(on_gateway, tmp_path):
    flood = incident(attack_class="dos", src_ip="10.77.0.3")
    fill(tmp_path / "state", [flood], [device(2), device(3)])
    assert "names nobody to block" in on_gateway("block", flood.short_id, status=1)


def test_stored_blocks_come_back_only_when_the_table_is_gone(lan, on_gateway):
    on_gateway("block", "10.77.0.2")
    nft(lan, "flush", "ruleset")
    assert "missing from the firewall" in on_gateway("block")
    standing = [automatic("10.77.0.2", None)]
    grant(lan, standing=standing)
    assert lan.is_cut_off(lan.suspect, SERVER)
    on_gateway("unblock", "10.77.0.2")
    grant(lan, standing=standing)
    assert "10.77.0.2" not in nft(lan, "list", "ruleset")


def test_lifting_one_lost_block_does_not_keep_the_others_from_coming_back(lan, on_gateway):
    on_gateway("block", "10.77.0.3")
    nft(lan, "flush", "ruleset")
    on_gateway("unblock", "10.77.0.3")
    grant(lan, standing=[automatic("10.77.0.2", None)])
    assert lan.is_cut_off(lan.suspect, SERVER)


def test_a_block_that_the_store_missed_is_listed_and_lifted(lan, on_gateway, tmp_path):
    fill(tmp_path / "state")
    grant(lan, [automatic("10.77.0.2", lan.suspect.mac)])
    assert "10.77.0.2 at 02:00:00:00:00:02" in on_gateway("block")
    on_gateway("unblock", lan.suspect.mac)
    assert lan.reaches(lan.suspect, SERVER)


def test_the_blocker_refuses_what_is_no_request(lan, on_gateway):
    odd = [{"address": "10.77.0.2; 10.77.0.3"}, {"mac": "camera"}, {}]
    lines = [
        json.dumps({"new": [each | {"since": 0, "until": now() + 9000}], "standing": []}) for each in odd
    ]
    for line in ["", "[]", *lines]:
        assert "malformed" in on_gateway("block", "--serve", input=line)
    assert nft(lan, "list", "ruleset") == ""
