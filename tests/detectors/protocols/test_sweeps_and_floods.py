import gc
import random

import pytest
from scapy.contrib.mqtt import MQTT, MQTTPublish
from scapy.layers.inet6 import ICMPv6ParamProblem, IPv6
from scapy.layers.l2 import Ether

from edge_ids.detectors.protocols.link.ledger import Station, Tenure
from tests.support.lan import (
    ATTACKER,
    GATEWAY,
    SERVER,
    VICTIM,
    accused,
    at,
    discover,
    events_of,
    ip,
    joined,
    lookup,
    mac,
    pipeline,
    repeated,
    reply,
    request,
    resolution,
    routed,
    segment,
    talk,
)

SCANNER = [("scan", ip(ATTACKER))]


def sweep(sender, targets, gap):
    return [at(10 + number * gap, request(sender, target)) for number, target in enumerate(targets)]


@pytest.mark.parametrize(
    ("targets", "gap"), [(range(1, 255), 0), (range(100, 130), 0.05), (range(100, 160), 5)]
)
def test_sweeps(targets, gap):
    assert accused(sweep(ATTACKER, targets, gap)) == SCANNER


def test_a_router_a_monitor_and_retries_are_not_sweeps():
    assert accused([routed(0, SERVER), *sweep(SERVER, range(1, 255), 0.01)]) == []
    assert accused(joined(resolution(n / 1000, ATTACKER, 100 + n) for n in range(100))) == []
    assert accused(sweep(ATTACKER, [100, 101, 102] * 50, 0.3)) == []


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([b"\r\n\r\n", b"GET / HTTP/1.0\r\n\r\n", b"OPTIONS / RTSP/1.0\r\n\r\n", b"HELP\r\n"], SCANNER),
        ([b"GET /a HTTP/1.1\r\nUser-Agent: Mozilla/5.00 (Nikto/2.1.6)\r\n\r\n"] * 4, SCANNER),
        ([b"GET / HTTP/1.0\r\n\r\n", b"OPTIONS / HTTP/1.0\r\n\r\n"] * 20, []),
    ],
    ids=["Nmap", "Nikto", "health checks"],
)
def test_probes_of_one_service(requests, expected):
    assert accused(joined(talk(n, 8080, (">", each)) for n, each in enumerate(requests))) == expected


def test_a_faulty_packet_to_all_ipv6_hosts():
    error = ICMPv6ParamProblem(code=2) / IPv6(src="fe80::66", dst="ff02::1")
    packet = Ether(src=mac(VICTIM), dst=mac(ATTACKER)) / IPv6(src="fe80::20", dst="fe80::66") / error
    assert accused([at(0, packet)]) == [("scan", "fe80::66")]


@pytest.mark.parametrize(
    ("rate", "retained", "expected"), [(1000, 0, [("dos", ip(ATTACKER))]), (200, 0, []), (1000, 1, [])]
)
def test_mqtt_publish_floods(rate, retained, expected):
    message = bytes(MQTT(type=3, RETAIN=retained) / MQTTPublish(topic="home/sensor", value="21.5"))
    frames = [segment(n * 10 / rate, ATTACKER, SERVER, (40_000, 1883), message * 10) for n in range(rate)]
    assert accused(frames) == expected


def flood(packet, forged, count=24_000, seconds=30):
    """Copies with random bytes in the `forged` ranges."""
    rng, frame, frames = random.Random(0), bytearray(bytes(packet)), []
    for number in range(count):
        for start, end in forged:
            frame[start:end] = rng.randbytes(end - start)
        frames.append(at(number * seconds / count, frame))
    return frames


FLOODS = {
    "one ARP request": (lambda: flood(request(77, SERVER), []), "dos"),
    "ARP from random MACs": (lambda: flood(request(77, SERVER), [(7, 12), (22, 32)]), "spoofing"),
    "DHCP": (lambda: flood(discover(77), [(7, 12), (70, 76)]), "spoofing"),
    "DNS from random addresses": (
        lambda: flood(lookup(0, "x" * 40 + ".example")[0], [(26, 30), (55, 95)]),
        None,
    ),
}


@pytest.mark.parametrize("name", FLOODS)
def test_a_flood_is_reported_and_hides_no_other_attack(name):
    frames, expected = FLOODS[name]
    poisoning = [
        *resolution(0.5, ATTACKER, VICTIM),
        *repeated(reply(ATTACKER, VICTIM, GATEWAY), range(2, 30, 2)),
    ]
    poisoning += repeated(reply(ATTACKER, GATEWAY, VICTIM), range(2, 30, 2))
    tunnel = joined(
        lookup(1 + n, f"{random.Random(n).randbytes(30).hex()}.evil.example", client=21) for n in range(25)
    )
    running = pipeline()
    started = [each for each in events_of(frames() + poisoning + tunnel, running) if each.kind == "started"]

    found = {(each.attack_class, each.src_mac) for each in started}
    others = {("spoofing", mac(ATTACKER)), ("exfiltration", mac(21))}
    assert others <= found
    assert [kind for kind, _ in found - others] == [expected] * bool(expected)
    assert running.counters()["unparsed_packets"] > 15_000


def test_the_ledger_stops_growing_under_a_long_flood():
    frames, running, sizes = flood(request(77, SERVER), [(7, 12), (22, 32)], 15_000, 400), pipeline(), []
    for part in range(3):
        events_of(frames[5_000 * part : 5_000 * (part + 1)], running)
        gc.collect()
        sizes.append(sum(type(each) in (Station, Tenure) for each in gc.get_objects()))
    assert sizes[2] <= sizes[1] < 10_000
    assert running.counters()["forgotten_keys"] > 10_000
