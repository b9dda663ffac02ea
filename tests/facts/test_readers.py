"""Scapy builds messages from seeded values, and the readers must give the values back."""

import random
import string
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import pytest
from scapy.contrib.mqtt import MQTT, MQTTPublish
from scapy.layers import dhcp6, inet6
from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.dns import DNS, DNSQR, DNSRR, DNSRROPT, DNSRRRSIG, dns_compress
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether

from edge_ids.facts import FactReader
from edge_ids.facts.addresses import address_from
from edge_ids.facts.dhcp import Lease, LeaseRequest
from edge_ids.facts.dns import DnsAnswer, DnsQuestion, HostName
from edge_ids.facts.domains import registered_domain
from edge_ids.facts.icmp import Content, Echo
from edge_ids.facts.neighbours import AddressProbe, Claim, Manner, RouterAdvertisement
from edge_ids.facts.publishes import Publishes
from edge_ids.facts.sightings import Sighting
from tests.support import lan
from tests.support.frames import traffic_of
from tests.support.lan import at, between, facts_in
from tests.support.logins import LOGINS


class Values(random.Random):
    def mac(self):
        return b"\2" + self.randbytes(5)

    def ipv4(self):
        return IPv4Address(self.randrange(1 << 24, 223 << 24))

    def ipv6(self):
        return IPv6Address(0x2001 << 112 | self.getrandbits(100))

    def label(self, least=1):
        return "".join(self.choices(string.ascii_lowercase + string.digits, k=self.randint(least, 40)))

    def name(self, least=1):
        return ".".join(self.label(least) for _ in range(self.randint(1, 4))) + ".example"

    def link(self, sender):
        link = Ether(src=sender.hex(":"), dst=lan.ALL)
        return link / Dot1Q(vlan=self.randint(1, 4094)) if self.random() < 0.3 else link


@pytest.fixture(params=range(12))
def rng(request):
    return Values(request.param)


def only(packet, kind):
    (fact,) = facts_in([at(0, packet)], kind)
    return fact


def test_arp(rng):
    mac, address, peer, operation = rng.mac(), rng.ipv4(), rng.ipv4(), rng.randint(1, 2)

    def message(source, target, op=operation):
        return rng.link(mac) / ARP(op=op, hwsrc=mac.hex(":"), psrc=str(source), pdst=str(target))

    claim = only(message(address, peer), Claim)
    manner = Manner.ASKING if operation == 1 else Manner.ANSWERING
    assert (claim.address, claim.mac, claim.peer, claim.manner) == (address, mac, peer, manner)
    assert only(message(address, address), Claim).manner is Manner.ANNOUNCING
    assert only(message("0.0.0.0", peer, 1), AddressProbe).address == peer


def test_neighbour_discovery(rng):
    mac, other, address, peer = rng.mac(), rng.mac(), rng.ipv6(), rng.ipv6()

    def header(source=address, **fields):
        return rng.link(mac) / IPv6(src=str(source), dst=str(peer), **fields)

    advertisement = inet6.ICMPv6ND_NA(tgt=str(address)) / inet6.ICMPv6NDOptDstLLAddr(lladdr=other.hex(":"))
    claim = only(header() / advertisement, Claim)
    assert (claim.address, claim.mac, claim.peer, claim.headers.src_mac) == (address, other, peer, mac)
    claim = only(header() / inet6.ICMPv6ND_NS(tgt=str(peer)), Claim)
    assert (claim.address, claim.mac, claim.peer, claim.manner) == (address, mac, peer, Manner.ASKING)
    assert only(header("::") / inet6.ICMPv6ND_NS(tgt=str(peer)), AddressProbe).address == peer
    assert not facts_in([at(0, header(hlim=254) / advertisement)], Claim)


def test_router_advertisements(rng):
    prefixes = [
        IPv6Network((rng.ipv6(), rng.randint(32, 64)), strict=False) for _ in range(rng.randint(0, 3))
    ]
    servers, lifetime, bits = (rng.ipv6(), rng.ipv6()), rng.randrange(9000), rng.choice([0, 1, 3])
    packet = rng.link(rng.mac()) / IPv6(src="fe80::1", dst="ff02::1")
    packet /= inet6.ICMPv6ND_RA(routerlifetime=lifetime, prf=bits) / inet6.ICMPv6NDOptMTU()
    for prefix in prefixes:
        packet /= inet6.ICMPv6NDOptPrefixInfo(prefix=str(prefix[0]), prefixlen=prefix.prefixlen)
    fact = only(packet / inet6.ICMPv6NDOptRDNSS(dns=list(map(str, servers))), RouterAdvertisement)
    assert (fact.prefixes, fact.dns_servers, fact.lifetime) == (tuple(prefixes), servers, lifetime)
    assert fact.preference == {0: 0, 1: 1, 3: -1}[bits]


def test_dhcp(rng):
    mac, name, seconds = rng.mac(), rng.label(), rng.randrange(1, 1 << 32)
    address, server, router, *servers = (rng.ipv4() for _ in range(5))
    network = IPv4Network((address, rng.randint(8, 30)), strict=False)
    request = only(lan.discover(mac.hex(":"), options=[("hostname", name)]), LeaseRequest)
    assert (request.mac, request.host_name, request.relayed) == (mac, name, False)

    options = [("server_id", str(server)), ("router", str(router)), ("name_server", *map(str, servers))]
    options += [("lease_time", seconds), ("subnet_mask", str(network.netmask)), ("message-type", "ack")]
    rng.shuffle(options)
    packet = rng.link(rng.mac()) / IP(src="10.0.0.1", dst="10.0.0.2") / UDP(sport=67, dport=68)
    lease = only(
        packet / BOOTP(op=2, chaddr=mac, yiaddr=str(address)) / DHCP(options=[*options, "end"]), Lease
    )
    assert (lease.mac, lease.address, lease.network, lease.seconds) == (mac, address, network, seconds)
    assert (lease.server, lease.router, lease.dns_servers, lease.granted) == (
        server,
        router,
        tuple(servers),
        True,
    )


def test_dhcpv6(rng):
    mac, name, address, server, seconds = rng.mac(), rng.label(), rng.ipv6(), rng.ipv6(), rng.randint(1, 9999)
    client = dhcp6.DHCP6OptClientId(duid=dhcp6.DUID_LL(lladdr=mac.hex(":")))
    header = rng.link(mac) / IPv6(src="fe80::2", dst="ff02::1:2")
    solicit = dhcp6.DHCP6_Solicit() / client / dhcp6.DHCP6OptClientFQDN(fqdn=name + ".lan")
    request = only(header / UDP(sport=546, dport=547) / solicit, LeaseRequest)
    assert (request.mac, request.host_name, request.client_id) == (mac, name, bytes(client.duid))

    leased = dhcp6.DHCP6OptIA_NA(ianaopts=[dhcp6.DHCP6OptIAAddress(addr=str(address), validlft=seconds)])
    answer = dhcp6.DHCP6_Reply() / client / leased / dhcp6.DHCP6OptDNSServers(dnsservers=[str(server)])
    lease = only(header / UDP(sport=547, dport=546) / answer, Lease)
    assert (lease.address, lease.seconds, lease.dns_servers) == (address, seconds, (server,))


def test_dns_through_aliases_and_unknown_records(rng):
    name, alias, addresses = rng.name(12), rng.name(), (rng.ipv4(), rng.ipv6())
    question = DNSQR(qname=name.upper(), qtype=rng.choice([1, 16, 65, 65_399]))
    records = [
        DNSRR(rrname=name, type="CNAME", rdata=alias),
        DNSRRRSIG(rrname=alias, signature=rng.randbytes(40)),
    ]
    records += [
        DNSRR(rrname=alias, type=kind, rdata=str(each)) for kind, each in zip((1, 28), addresses, strict=True)
    ]

    def sent(message, **ports):
        if rng.random() < 0.5:
            return between(1, 2) / UDP(**ports) / message
        return between(1, 2) / TCP(**ports, flags="PA") / (len(message).to_bytes(2) + message)

    asked = only(sent(bytes(DNS(qd=question)), sport=4000, dport=53), DnsQuestion)
    assert (asked.name, asked.record_type) == (name, question.qtype)
    answer = only(
        sent(bytes(dns_compress(DNS(qr=1, qd=question, an=records))), sport=53, dport=4000), DnsAnswer
    )
    assert (answer.name, tuple(map(address_from, answer.addresses))) == (name, addresses)


@pytest.mark.parametrize("extensions", [[], [DNSRROPT()]])
@pytest.mark.parametrize(("kind", "told"), [("A", False), ("AAAA", False), ("TXT", True)])
def test_a_short_name_is_told_only_if_its_type_is_unusual(extensions, kind, told):
    packet = between(2, 1) / UDP(dport=53) / DNS(qd=DNSQR(qname="www.example.com", qtype=kind), ar=extensions)
    assert bool(facts_in([at(0, packet)], DnsQuestion)) == told


def test_multicast_dns(rng):
    name, address = rng.label(), rng.ipv4()
    records = [DNSRR(rrname="_hap._tcp.local", type="PTR", rdata=f"{name}._hap._tcp.local")]
    message = DNS(qr=1, qd=[], an=records, ar=[DNSRR(rrname=f"{name}.local", rdata=str(address))])
    host = only(between(2, 1) / UDP(sport=5353, dport=5353) / dns_compress(message), HostName)
    assert (host.name, host.address) == (name, address)


def test_names_hold_nothing_that_a_terminal_would_act_on():
    request = only(lan.discover(5, options=[("hostname", b"a\x1b[2J\xff\n")]), LeaseRequest)
    (question,) = facts_in(lan.lookup(0, b"\x1b]0;x\x07\xfe.example.com", "TXT"), DnsQuestion)
    assert (request.host_name, question.name) == ("a\ufffd[2J\ufffd\ufffd", "?]0;x??.example.com")


@pytest.mark.parametrize(
    ("name", "domain"),
    [("a.b.example.co.uk", "example.co.uk"), ("x.me.duckdns.org", "me.duckdns.org"), ("printer", "printer")],
)
def test_registered_domains(name, domain):
    assert registered_domain(name) == domain


def test_what_pings_carry(rng):
    fillers = [
        rng.randbytes(16) + bytes(range(16, 56)),
        b"abcdefghijklmnopqrstuvwabcdefghi",
        rng.randbytes(8) + bytes(100),
        "".join(rng.choices(string.ascii_letters + string.digits, k=56)).encode(),
    ]
    text = " ".join(rng.label() for _ in range(9)).encode()
    messages = [text, text.hex().encode(), rng.randbytes(16) + 3 * rng.randbytes(16)]
    for content, payloads in {
        Content.FILLER: fillers,
        Content.MESSAGE: messages,
        Content.OPAQUE: [rng.randbytes(99)],
    }.items():
        assert {echo.content for each in payloads for echo in facts_in(lan.ping(0, each), Echo)} == {content}


def test_publishes_are_counted_also_when_they_share_a_segment(rng):
    message = bytes(MQTT(type=3) / MQTTPublish(topic=rng.label(), value=rng.randbytes(rng.randrange(200))))
    each = rng.randint(1, 5)
    frames = [lan.segment(0, 2, 1, (40_000, 1883), message * each)] * 1000
    passed_on = [lan.segment(0, 1, 3, (1883, 40_000), message * each)] * 1000
    assert sum(fact.headers.count for fact in facts_in(frames + passed_on, Publishes)) == 1000 * each


def test_a_sighting_is_told_once_and_tells_a_router_from_a_host():
    frames = [at(second, between(20, "8.8.8.8") / UDP()) for second in range(5)] + [
        lan.routed(6),
        lan.routed(7),
    ]
    told = [
        (each.headers.src_mac[-1], each.is_private, each.is_relayed) for each in facts_in(frames, Sighting)
    ]
    assert told == [(20, True, False), (1, False, True)]


def test_an_address_of_a_fact_finds_an_ordinary_one_in_a_table():
    table = {ip_address("10.0.0.1"): 4, ip_address("fe80::1"): 6}
    assert [table[address_from(each.packed)] for each in table] == [4, 6]


@pytest.fixture(scope="module")
def medley():
    frames = [
        *lan.resolution(0, 2, 1),
        at(0, lan.discover(5)),
        at(0, lan.offer(1, 5)),
        *lan.ping(0, b"some text " * 5),
    ]
    frames += lan.lookup(0, "a" * 40 + ".example.com", "TXT", "b" * 60) + lan.lookup(
        0, "example.com", data="1.2.3.4"
    )
    link = Ether(src=lan.mac(1), dst=lan.ALL) / IPv6(src="fe80::1", dst="ff02::1")
    frames.append(
        at(
            0,
            link / inet6.ICMPv6ND_RA() / inet6.ICMPv6NDOptPrefixInfo() / inet6.ICMPv6NDOptRDNSS(dns=["::1"]),
        )
    )
    frames.append(at(0, link / UDP(sport=547, dport=546) / dhcp6.DHCP6_Reply() / dhcp6.DHCP6OptIA_NA()))
    frames.append(
        at(
            0,
            link
            / UDP(sport=5353, dport=5353)
            / DNS(qr=1, qd=[], an=DNSRR(rrname="a.local", rdata="1.2.3.4")),
        )
    )
    for login in LOGINS.values():
        frames += lan.talk(0, 2000, *login(b"secret", False))
    return frames


def test_damaged_packets_raise_nothing_and_batches_change_nothing(medley, rng):
    frames = []
    for number in range(6 * len(medley)):
        frame = bytearray(medley[number % len(medley)])
        for _ in range(rng.choice([0, 0, 1, 3])):
            frame[rng.randrange(max(14, len(frame) - rng.choice([20, 300])), len(frame))] = rng.choice(
                b"\0\1\xc0\xffA"
            )
        frames.append(
            at(number / 20, frame[: rng.randrange(14, len(frame))] if rng.random() < 0.1 else frame)
        )
    traffic, reader, size = traffic_of(frames), FactReader(), rng.randint(7, 200)
    pieces = [reader.read(traffic.take(slice(start, start + size))) for start in range(0, len(traffic), size)]
    assert lan.joined(pieces) == FactReader().read(traffic) != []
    assert lan.events_of(frames, batch=size) == lan.events_of(frames)


@pytest.mark.parametrize(
    ("lookups", "told"),
    [
        ([(0, "a.example"), (1, "a.example"), (2, "a.example"), (70, "a.example")], 2),
        ([(0, "a.example"), (1, "b.example"), (2, "a.example")], 3),
        ([(0, f"{40 * 'a'}.example"), (1, f"{40 * 'a'}.example")], 2),
    ],
    ids=["repeated", "a shared address", "a name that may carry data"],
)
def test_an_answer_is_told_again_only_if_that_may_be_news(lookups, told):
    frames = lan.joined(lan.lookup(seconds, name, data="203.0.113.9") for seconds, name in lookups)
    assert len(facts_in(frames, DnsAnswer)) == told
