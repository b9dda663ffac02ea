import pytest
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, IPv6
from scapy.layers.l2 import Ether

from tests.support.lan import (
    ALL,
    ATTACKER,
    GATEWAY,
    SERVER,
    VICTIM,
    accused,
    announcement,
    at,
    incidents,
    ip,
    joined,
    mac,
    offer,
    repeated,
    reply,
    request,
    resolution,
    routed,
)

QUIET = [
    *resolution(0, VICTIM, GATEWAY),
    *resolution(1, ATTACKER, VICTIM),
    *resolution(2, VICTIM, SERVER),
    routed(3),
]
EVERY_TWO_SECONDS = range(10, 50, 2)
TO_VICTIM = repeated(reply(ATTACKER, VICTIM, GATEWAY), EVERY_TWO_SECONDS)
TO_GATEWAY = repeated(reply(ATTACKER, GATEWAY, VICTIM), EVERY_TWO_SECONDS)
BACKUP, EXTENDER, OTHER_CARD = 2, 3, 4


@pytest.mark.parametrize(
    "attack",
    [
        TO_VICTIM[:2],
        TO_GATEWAY,
        TO_VICTIM[:1] + TO_GATEWAY[:1],
        repeated(request(ATTACKER, VICTIM, GATEWAY, to=VICTIM), EVERY_TWO_SECONDS),
        repeated(request(ATTACKER, VICTIM, GATEWAY), EVERY_TWO_SECONDS) + resolution(12.5, SERVER, GATEWAY),
        repeated(announcement(ATTACKER, GATEWAY), EVERY_TWO_SECONDS),
        repeated(reply(ATTACKER, "0.0.0.0", SERVER, to=ALL), EVERY_TWO_SECONDS),
        repeated(reply(ATTACKER, VICTIM, GATEWAY, at_mac="de:ad:be:ef:00:00"), EVERY_TWO_SECONDS),
        joined(
            resolution(n, VICTIM, GATEWAY) + resolution(n + 0.001, VICTIM, GATEWAY, ATTACKER)
            for n in (10, 20, 30, 40)
        ),
        TO_VICTIM + repeated(announcement(GATEWAY), range(11, 50, 2)),
        TO_VICTIM + repeated(reply(GATEWAY, VICTIM), range(55, 60)),
    ],
    ids=[
        "two replies",
        "to the gateway",
        "once each way",
        "requests",
        "requests to all",
        "announcements",
        "replies to all",
        "a black hole",
        "a race",
        "defended",
        "restored",
    ],
)
def test_the_forger_is_named_by_its_own_address(attack):
    (incident,) = incidents(QUIET + attack)
    assert (incident.attack_class, incident.src_ip, incident.src_mac) == (
        "spoofing",
        ip(ATTACKER),
        mac(ATTACKER),
    )


@pytest.mark.parametrize(
    "frames",
    [
        TO_VICTIM + TO_GATEWAY,
        TO_VICTIM,
        [routed(9, ATTACKER), *TO_VICTIM],
        TO_VICTIM + repeated(announcement(GATEWAY), range(11, 50, 2)) + resolution(12.5, GATEWAY, VICTIM),
        TO_GATEWAY + repeated(reply(VICTIM, GATEWAY), range(11, 50, 2)) + resolution(10.5, ATTACKER, SERVER),
    ],
    ids=["both ways", "one way", "relaying", "defended", "a victim that keeps its entry alive"],
)
def test_in_the_midst_of_it_the_victim_is_not_blamed(frames):
    (incident,) = incidents(frames)
    assert incident.src_mac == mac(ATTACKER)
    assert incident.src_ip in ("0.0.0.0", ip(ATTACKER))


def failover(seconds, to):
    bursts = [seconds + burst + copy / 1000 for burst in (0, 5) for copy in range(5)]
    answers = joined(resolution(seconds + n, VICTIM, GATEWAY, by=to) for n in (1, 7, 12))
    return (
        repeated(announcement(to, GATEWAY), bursts)
        + answers
        + resolution(seconds - 1, to, SERVER)[:1] * (to != GATEWAY)
    )


@pytest.mark.parametrize(
    "frames",
    [
        failover(10, BACKUP) + failover(30, GATEWAY) + failover(50, BACKUP),
        joined(resolution(n, VICTIM, 100 + n % 9, by=GATEWAY) for n in range(10, 60)),
        [
            at(9, offer(GATEWAY, 77, VICTIM, kind="ack")),
            *repeated(reply(77, GATEWAY, VICTIM), EVERY_TWO_SECONDS),
        ],
        [
            at(8, request(EXTENDER, GATEWAY)),
            at(9, request(EXTENDER, GATEWAY, VICTIM)),
            *repeated(reply(EXTENDER, GATEWAY, VICTIM), range(10, 300, 15)),
        ],
        repeated(reply(VICTIM, GATEWAY), EVERY_TWO_SECONDS) + repeated(announcement(SERVER), range(10, 60)),
        joined(
            resolution(n, VICTIM, SERVER) + resolution(n + 0.001, VICTIM, SERVER, by=77)
            for n in EVERY_TWO_SECONDS
        ),
        joined(
            resolution(n, VICTIM, address, by=card)
            for n in EVERY_TWO_SECONDS
            for address in (GATEWAY, OTHER_CARD)
            for card in (GATEWAY, OTHER_CARD)
        ),
        joined(resolution(n, VICTIM, GATEWAY, by=77) for n in EVERY_TWO_SECONDS),
    ],
    ids=[
        "failover",
        "proxy ARP",
        "a moved lease",
        "an extender",
        "keep-alives",
        "one address twice",
        "two cards",
        "a new router",
    ],
)
def test_what_resembles_poisoning(frames):
    assert accused(QUIET + frames) == []


def test_a_trusted_server_may_do_it():
    assert accused(QUIET + TO_VICTIM, trusted_servers=(bytes.fromhex(mac(ATTACKER).replace(":", "")),)) == []


def test_a_new_mac_for_each_forgery():
    frames = [at(10 + n, reply(f"02:00:00:00:00:{n:02x}", VICTIM, GATEWAY)) for n in range(20)]
    assert accused(QUIET + frames) == [("spoofing", "0.0.0.0")]


def discovery(sender, source, target, message):
    group = target.startswith("ff")
    return (
        Ether(src=mac(sender), dst="33:33:00:00:00:01" if group else mac(VICTIM))
        / IPv6(src=source, dst=target)
        / message
    )


def test_forged_neighbour_advertisements():
    frames = [
        at(0, discovery(host, f"fe80::{host}", "ff02::1:ff00:20", ICMPv6ND_NS(tgt="fe80::20")))
        for host in (GATEWAY, ATTACKER)
    ]
    forged = repeated(
        discovery(ATTACKER, "fe80::1", "fe80::20", ICMPv6ND_NA(tgt="fe80::1")), EVERY_TWO_SECONDS
    )
    assert accused(frames + forged) == [("spoofing", f"fe80::{ATTACKER}")]


@pytest.mark.parametrize(("addresses", "expected"), [(1, []), (6, [mac(ATTACKER)])])
def test_every_address_that_a_host_wants_is_said_to_be_taken(addresses, expected):
    frames = []
    for second in range(6):
        wanted = f"fd00::{second % addresses + 1}"
        frames.append(at(second, discovery(VICTIM, "::", "ff02::1:ff00:1", ICMPv6ND_NS(tgt=wanted))))
        frames.append(at(second + 0.01, discovery(ATTACKER, wanted, "ff02::1", ICMPv6ND_NA(tgt=wanted))))
    assert [each.src_mac for each in incidents(frames)] == expected
