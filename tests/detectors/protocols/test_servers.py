import random
from ipaddress import ip_network

import pytest
from scapy.layers import dhcp6
from scapy.layers.inet import UDP
from scapy.layers.inet6 import ICMPv6ND_RA, ICMPv6NDOptPrefixInfo, IPv6
from scapy.layers.l2 import Ether

from tests.support.lan import (
    ATTACKER,
    GATEWAY,
    SERVER,
    VICTIM,
    accused,
    at,
    discover,
    ip,
    joined,
    mac,
    offer,
    repeated,
    request,
    resolution,
    routed,
)

ROGUE, UNKNOWN = [("spoofing", ip(ATTACKER))], [("spoofing", "0.0.0.0")]
HONEST = offer(GATEWAY, VICTIM)


@pytest.mark.parametrize("rogue_is_first", [True, False])
@pytest.mark.parametrize(
    "rogue",
    [
        offer(ATTACKER, VICTIM, router=ATTACKER, dns=ATTACKER),
        offer(ATTACKER, VICTIM, dns="203.0.113.53"),
        offer(ATTACKER, VICTIM, router=ATTACKER, kind="ack", posing_as=GATEWAY),
    ],
    ids=["its own router", "another name server", "posing as the server"],
)
def test_a_rogue_dhcp_server(rogue, rogue_is_first):
    frames = [*resolution(0, ATTACKER, GATEWAY), at(5 if rogue_is_first else 5.2, rogue), at(5.1, HONEST)]
    assert accused(frames) == ROGUE


def test_a_rogue_that_has_the_clients_to_itself():
    frames = [at(0, HONEST), routed(900), at(901, offer(ATTACKER, 21, router=ATTACKER))]
    assert accused(frames) == ROGUE


@pytest.mark.parametrize(
    "frames",
    [
        [at(0, HONEST), at(0.1, offer(SERVER, VICTIM, address=150))],
        [at(0, offer(2, VICTIM, dns=2)), at(0.1, offer(3, VICTIM, dns=3))],
        [at(0, HONEST), at(0.1, offer(SERVER, VICTIM, address="0.0.0.0", router=SERVER))],
        [at(0, HONEST), at(3000, offer(254, VICTIM, router=254, dns=254))],
        [at(0, HONEST), routed(99), at(100, offer(SERVER, VICTIM, dns=SERVER))],
    ],
    ids=["a pair", "two name servers", "a boot server", "a new router", "a Pi-hole takes over"],
)
def test_honest_dhcp_servers(frames):
    assert accused(frames) == []


def test_trusted_servers_settle_it_both_ways():
    def trusting(*hosts):
        return {"trusted_servers": tuple(ip_network(ip(host)) for host in hosts)}

    assert accused([at(0, offer(ATTACKER, VICTIM))], **trusting(GATEWAY)) == ROGUE
    frames = [at(0, HONEST), at(0.1, offer(ATTACKER, VICTIM, router=ATTACKER))]
    assert accused(frames, **trusting(GATEWAY, ATTACKER)) == []


def over_ipv6(sender, to="ff02::1"):
    return Ether(src=mac(sender), dst="33:33:00:00:00:01") / IPv6(src=f"fe80::{sender}", dst=to)


def test_a_dhcpv6_server_that_leases_link_local_addresses():
    lease = dhcp6.DHCP6OptIA_NA(ianaopts=[dhcp6.DHCP6OptIAAddress(addr="fe80::192:1", validlft=300)])
    packet = over_ipv6(ATTACKER, "fe80::20") / UDP(sport=547, dport=546) / dhcp6.DHCP6_Advertise() / lease
    assert accused([at(0, packet)]) == [("spoofing", f"fe80::{ATTACKER}")]


def advertisement(sender, prefix="2001:db8:1::", **fields):
    return over_ipv6(sender) / ICMPv6ND_RA(**{"prf": 0} | fields) / ICMPv6NDOptPrefixInfo(prefix=prefix)


@pytest.mark.parametrize(
    ("newcomer", "is_rogue"),
    [
        (advertisement(ATTACKER, "2001:db8:bad::", prf=1), True),
        (advertisement(ATTACKER), False),
        (advertisement(ATTACKER, "fd11::", routerlifetime=0), False),
        (advertisement(ATTACKER, "2001:db8:2::"), False),
    ],
    ids=["preferred", "a backup", "a Thread border router", "a second provider"],
)
def test_a_second_router(newcomer, is_rogue):
    frames = [at(0, advertisement(GATEWAY)), *repeated(newcomer, (10, 200))]
    assert accused(frames) == [("spoofing", f"fe80::{ATTACKER}")] * is_rogue


def test_a_router_that_is_withdrawn_by_another_and_one_that_pushes_in_alone():
    forged = advertisement(GATEWAY, routerlifetime=0)
    forged.src = mac(ATTACKER)
    ((kind, source),) = accused([at(0, advertisement(GATEWAY)), at(9, forged)])
    assert kind == "spoofing"
    assert source != f"fe80::{GATEWAY}"
    alone = repeated(advertisement(ATTACKER, prf=1), range(5, 40, 5))
    assert accused([routed(0), *alone]) == [("spoofing", f"fe80::{ATTACKER}")]


def test_a_flood_of_advertisements():
    frames = [at(n / 100, advertisement(1000 + n, f"2001:db8:{n}::")) for n in range(60)]
    assert [kind for kind, _ in accused(frames)] == ["spoofing"]


def random_mac(number):
    return random.Random(number).randbytes(6).hex(":")


def test_starvation_from_random_macs_or_from_one_sender():
    assert accused([at(n, discover(random_mac(n))) for n in range(50)]) == UNKNOWN
    frames = [at(1 + n, discover(500 + n, sender=ATTACKER)) for n in range(30)]
    assert accused([at(0, request(ATTACKER, GATEWAY)), *frames]) == ROGUE


def test_devices_that_start_together_and_phones_that_arrive():
    power_cut = joined(repeated(discover(100 + n), (n / 100, 4 + n / 100, 12 + n / 100)) for n in range(120))
    phones = [f"02:{random_mac(n)[3:]}" for n in range(50)]
    arrivals = joined(
        (at(n, discover(each)), at(n + 2, request(each, GATEWAY, 100 + n))) for n, each in enumerate(phones)
    )
    assert accused(power_cut) == accused(arrivals) == []
