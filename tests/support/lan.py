"""A small LAN in scapy's packets, for the tests of facts and their detectors. Host n is 192.168.1.n."""

import struct
from functools import cache
from itertools import count

from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Ether

from edge_ids.detectors import DETECTORS
from edge_ids.detectors.protocols.reports import FactDetector
from edge_ids.facts import FactReader
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from edge_ids.pipeline import Pipeline
from tests.support.frames import traffic_of

START = 1_700_000_000
ALL = "ff:ff:ff:ff:ff:ff"
GATEWAY, SERVER, VICTIM, ATTACKER = 1, 10, 20, 66
_client_ports = count()


class Frame(bytes):
    """What `traffic_of` needs of a packet, without scapy's cost for each copy."""

    time: float


def at(seconds, packet):
    frame = Frame(bytes(packet))
    frame.time = START + seconds
    return frame


def repeated(packet, times):
    frame = bytes(packet)
    return [at(seconds, frame) for seconds in times]


def mac(host):
    return host if isinstance(host, str) else f"00:11:22:33:{host >> 8:02x}:{host & 255:02x}"


def ip(host):
    return host if isinstance(host, str) else f"192.168.1.{host}"


def between(src, dst):
    """The link and IP headers. An address given as text lies beyond the gateway."""
    ends = (GATEWAY if isinstance(host, str) else host for host in (src, dst))
    link = Ether(**dict(zip(("src", "dst"), map(mac, ends), strict=True)))
    if ":" in ip(src):
        return link / IPv6(src=src, dst=dst)
    return link / IP(src=ip(src), dst=ip(dst), ttl=57 if isinstance(src, str) else 64)


def request(sender, target, claiming=None, to=ALL):
    return Ether(src=mac(sender), dst=mac(to)) / ARP(
        op=1, hwsrc=mac(sender), psrc=ip(claiming or sender), pdst=ip(target)
    )


def reply(sender, target, claiming=None, to=None, at_mac=None):
    return Ether(src=mac(sender), dst=mac(to or target)) / ARP(
        op=2,
        hwsrc=mac(at_mac or sender),
        psrc=ip(claiming or sender),
        hwdst=mac(to or target),
        pdst=ip(target),
    )


def announcement(sender, claiming=None):
    return request(sender, claiming or sender, claiming)


def resolution(seconds, asker, target, by=None):
    return [at(seconds, request(asker, target)), at(seconds + 0.002, reply(by or target, asker, target))]


def routed(seconds, router=GATEWAY):
    link = Ether(src=mac(router), dst=mac(VICTIM))
    return at(seconds, link / IP(src="8.8.8.8", dst=ip(VICTIM), ttl=57) / UDP(sport=123, dport=123))


def discover(client, sender=None, options=()):
    return (
        Ether(src=mac(sender or client), dst=ALL)
        / IP(src="0.0.0.0", dst="255.255.255.255")
        / UDP(sport=68, dport=67)
        / BOOTP(chaddr=bytes.fromhex(mac(client).replace(":", "")))
        / DHCP(options=[("message-type", "discover"), *options, "end"])
    )


def offer(server, client, address=100, router=GATEWAY, dns=GATEWAY, kind="offer", posing_as=None):
    own = ip(posing_as or server)
    settings = [("router", ip(router)), ("name_server", ip(dns)), ("subnet_mask", "255.255.255.0")]
    return (
        Ether(src=mac(server), dst=ALL)
        / IP(src=own, dst="255.255.255.255")
        / UDP(sport=67, dport=68)
        / BOOTP(op=2, yiaddr=ip(address), chaddr=bytes.fromhex(mac(client).replace(":", "")))
        / DHCP(options=[("message-type", kind), ("server_id", own), ("lease_time", 3600), *settings, "end"])
    )


def lookup(seconds, name, kind="A", data=None, client=ATTACKER, resolver=GATEWAY):
    """A question, and its answer if there is `data`."""
    question = DNSQR(qname=name, qtype=kind)
    frames = [at(seconds, between(client, resolver) / UDP(sport=40_000, dport=53) / DNS(qd=question))]
    if data is not None:
        answer = DNS(qr=1, qd=question, an=DNSRR(rrname=name, type=kind, rdata=data))
        frames.append(at(seconds + 0.01, between(resolver, client) / UDP(sport=53, dport=40_000) / answer))
    return frames


def ping(seconds, payload, echoed=None, src=ATTACKER, dst="203.0.113.9"):
    return [
        at(seconds, between(src, dst) / ICMP(type=8) / payload),
        at(seconds + 0.01, between(dst, src) / ICMP(type=0) / (payload if echoed is None else echoed)),
    ]


@cache
def _segment_start(src, dst):
    return bytes(between(src, dst) / TCP())[:-20]


def segment(seconds, src, dst, ports, payload=b"", flags=0x18, sequence=1):
    start = bytearray(_segment_start(src, dst))
    is_ipv6 = len(start) == 54
    struct.pack_into("!H", start, 18 if is_ipv6 else 16, len(payload) + (20 if is_ipv6 else 40))
    return at(seconds, start + struct.pack("!HHI4xBBH4x", *ports, sequence, 0x50, flags, 1024) + payload)


def talk(seconds, port, *turns, client=ATTACKER, server=SERVER):
    """One connection. A turn is ">" or "<" and a payload or its size in zeros; a number alone is a pause."""
    ports = 33_000 + next(_client_ports) % 20_000, port
    ways = {">": (client, server, ports), "<": (server, client, ports[::-1])}
    frames = [segment(seconds, *ways[">"], flags=0x02), segment(seconds + 0.001, *ways["<"], flags=0x12)]
    for turn in turns:
        seconds += 0.002 if isinstance(turn, tuple) else turn
        if isinstance(turn, tuple):
            frames.append(segment(seconds, *ways[turn[0]], bytes(turn[1]), sequence=2_000 * len(frames)))
    return frames + [
        segment(seconds + 0.002 * step, *ways[way], flags=0x11) for step, way in ((1, ">"), (2, "<"))
    ]


def joined(parts):
    return [frame for part in parts for frame in part]


def facts_in(frames, kind):
    return [fact for fact in FactReader().read(traffic_of(frames)) if isinstance(fact, kind)]


@cache
def _model():
    return Model.load()


def pipeline(**policy):
    return Pipeline(
        _model(), Policy(**policy), detectors=[each for each in DETECTORS if issubclass(each, FactDetector)]
    )


def events_of(frames, running=None, batch=None, **policy):
    running, traffic, events = running or pipeline(**policy), traffic_of(frames), []
    for start in range(0, len(traffic), batch or len(traffic)):
        piece = traffic.take(slice(start, start + (batch or len(traffic))))
        events += running.feed(piece, int(piece.frames["time"][-1]))
    return events + running.finish()


def incidents(frames, **options):
    return [event for event in events_of(frames, **options) if event.kind == "started"]


def accused(frames, **options):
    return [(event.attack_class, event.src_ip) for event in incidents(frames, **options)]
