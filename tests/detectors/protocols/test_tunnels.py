import base64
import random
import string
from uuid import UUID

import pytest

from tests.support.lan import ATTACKER, GATEWAY, accused, at, incidents, ip, joined, lookup, ping, pipeline

LEAK = [("exfiltration", ip(ATTACKER))]
TEXT = " ".join(
    f"line {number} of a file that should have stayed at home" for number in range(7, 400, 13)
).encode()


def noise(number, length):
    return random.Random(number).randbytes(length)


def coded(number, length):
    return base64.b32encode(noise(number, length)).decode().lower()[:length]


def lookups(name, count, gap=1, start=0, **options):
    return joined(lookup(gap * number, name(number), **options) for number in range(start, start + count))


@pytest.mark.parametrize(
    "frames",
    [
        lambda: lookups(lambda n: f"{coded(n, 60)}.{coded(-n - 1, 60)}.evil.example", 8, kind="NULL"),
        lambda: lookups(lambda n: f"{coded(n, 60)}.evil.example", 15, gap=300),
        lambda: lookups(lambda n: f"{coded(n, 60)}.evil.example", 40, data="203.0.113.9"),
        lambda: lookups(lambda n: f"{noise(n, 8).hex()}.evil.example", 35, data="127.0.0.1"),
        lambda: lookups(lambda n: f"{n}.evil.example", 18, kind="TXT"),
        lambda: lookups(lambda n: f"dnscat.{noise(n, 17).hex()}", 18, kind="MX"),
        lambda: joined(lookup(n, "orders.evil.example", "TXT", coded(n, 80)) for n in range(20)),
        lambda: lookups(lambda n: f"{noise(n, 17).hex()}.evil.com.office.example", 18, kind="MX"),
    ],
    ids=["long", "slow", "resolved", "short hex", "numbered", "no domain", "downwards", "search domain"],
)
def test_dns_tunnels(frames):
    assert accused(frames()) == LEAK


@pytest.mark.parametrize(
    "frames",
    [
        lambda: lookups(lambda n: ".".join(noise(n, 16).hex()) + ".ip6.arpa", 60, kind="PTR"),
        lambda: lookups(lambda n: f"{coded(0, 60)}.blocked.example", 60, gap=0.1, data="0.0.0.0"),
        lambda: lookups(lambda n: f"{noise(n, 16).hex()}.frames.cdn.example", 60, gap=5, data="203.0.113.9"),
        lambda: lookups(lambda n: f"{noise(n, 20).hex()}.scanner.example", 60, data="127.0.0.2"),
        lambda: lookups(lambda n: f"{coded(n, 60)}.{coded(-n - 1, 60)}.sophosxl.net", 30, kind="TXT"),
        lambda: lookups(lambda n: f"{coded(n, 24)}.busy.example", 60),
        lambda: lookups(lambda n: f"s{n}._domainkey.mail.example", 30, kind="TXT"),
        lambda: [lookup(n / 99, "big.example", "TXT", coded(n, 200))[1] for n in range(30)],
        lambda: lookups(lambda n: f"{noise(n, 16).hex()}-{n}.us-east-1.elb.amazonaws.com", 60),
        lambda: lookups(lambda n: f"{noise(n, 20).hex()}.azurewebsites.net", 60, data="203.0.113.9"),
        lambda: lookups(lambda n: f"1104-ms-7.{n}-1a2b3c.{UUID(bytes=noise(n, 16))}", 30, kind="TKEY"),
        lambda: lookups(lambda n: f"{UUID(bytes=noise(n, 16))}.local", 60),
        lambda: lookups(lambda n: f"{noise(n, 16).hex()}.cloudfront.net.office.example", 60),
    ],
    ids=[
        *("reverse", "blocked", "CDN", "verdicts", "antivirus", "many names", "mail keys", "reflected"),
        *("load balancers", "hosted sites", "signed updates", "video call", "search domain"),
    ],
)
def test_what_resembles_a_dns_tunnel(frames):
    assert accused(frames()) == []


def test_the_device_and_domain_are_named_and_not_the_resolver_that_passes_the_names_on():
    def name(number):
        return f"{coded(number, 60)}.t.evil.co.uk"

    passed_on = joined(lookup(n + 0.002, name(n), client=GATEWAY, resolver="9.9.9.9") for n in range(15))
    (incident,) = incidents(lookups(name, 15) + passed_on)
    assert (incident.src_ip, incident.dest_ip, incident.domain) == (ip(ATTACKER), ip(GATEWAY), "evil.co.uk")


@pytest.mark.parametrize(("labels", "expected"), [(3, LEAK), (1, [])])
def test_long_names_that_the_capture_cut_short(labels, expected):
    frames = lookups(lambda n: f"{coded(n, 60)}." * labels + "evil.example", 35)
    assert accused([at(n, frame[:96]) for n, frame in enumerate(frames)]) == expected


def test_a_slow_dns_tunnel_is_remembered_over_a_restart():
    first, second = (lookups(lambda n: f"{coded(n, 60)}.evil.example", 7, 300, start) for start in (0, 8))
    before, after = pipeline(), pipeline()
    assert accused(first, running=before) == []
    after.recall(before.remember())
    assert accused(second, running=after) == LEAK


def pings(payload, count, gap=1, echoed=lambda _: None, **ends):
    return joined(ping(gap * number, payload(number), echoed(number), **ends) for number in range(count))


@pytest.mark.parametrize(
    "frames",
    [
        lambda: pings(lambda n: TEXT[90 * n : 90 * n + 90], 5, gap=60),
        lambda: pings(lambda n: base64.b64encode(TEXT[45 * n : 45 * n + 45]), 5),
        lambda: pings(lambda n: noise(n, 60 + 7 * n), 12),
        lambda: pings(lambda n: noise(n, 1000), 25),
        lambda: pings(lambda n: TEXT[20 * n : 20 * n + 20] + bytes(36), 8),
        lambda: pings(lambda n: bytes(56), 7, echoed=lambda n: noise(n, 56)),
        lambda: pings(lambda n: noise(n, 16) + 3 * noise(-n - 1, 16), 5),
    ],
    ids=["text", "base64", "packets", "encrypted", "padded", "false echoes", "patterns"],
)
def test_icmp_tunnels(frames):
    assert accused(frames()) == LEAK


@pytest.mark.parametrize(
    "frames",
    [
        lambda: pings(lambda n: noise(n, 16) + bytes(range(16, 56 + n)), 40),
        lambda: pings(lambda n: noise(n, 16) + b"\xde\xad\xbe\xef" * 10, 40),
        lambda: pings(lambda n: "".join(random.Random(n).choices(string.ascii_letters, k=56)).encode(), 60),
        lambda: pings(lambda n: noise(n, 56), 120),
        lambda: pings(lambda n: coded(n, 4).encode() + bytes(52), 40),
        lambda: pings(lambda n: b"%06d: a monitor that numbers each of its pings" % n, 40),
        lambda: pings(lambda n: noise(0, 900), 30, echoed=lambda n: noise(0, 900)[:68]),
        lambda: pings(lambda n: noise(n, 1000), 40, gap=0.01, src="203.0.113.9", dst=ATTACKER),
    ],
    ids=[
        "Linux",
        "one pattern",
        "icmplib",
        "random",
        "BusyBox",
        "numbered",
        "cut short",
        "flooded from outside",
    ],
)
def test_what_resembles_an_icmp_tunnel(frames):
    assert accused(frames()) == []
