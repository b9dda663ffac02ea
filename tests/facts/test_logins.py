import random

import pytest
from scapy.layers.inet import UDP
from scapy.layers.snmp import SNMP, SNMPget

from edge_ids.facts import FactReader
from edge_ids.facts.logins import MAX_CONNECTIONS, Login
from edge_ids.facts.logins.dialogue import HIDDEN
from tests.support import logins
from tests.support.frames import traffic_of
from tests.support.lan import ATTACKER, SERVER, at, between, facts_in, ip, joined, segment, talk
from tests.support.logins import IN_THE_CLEAR, LOGINS


def verdicts(frames):
    return [login.accepted for login in facts_in(frames, Login)]


@pytest.mark.parametrize("application", LOGINS)
@pytest.mark.parametrize("seed", range(3))
def test_each_verdict_is_read_on_any_port_and_once(application, seed):
    rng = random.Random(seed)
    port, ends = rng.randint(1024, 30_000), rng.choice([{}, {"client": "2001:db8::1", "server": "fd00::2"}])
    tries = [(rng.choice([b"swordfish", b"hunter2", b"letmein"]), rng.random() < 0.5) for _ in range(6)]
    frames = joined(talk(9 * n, port, *LOGINS[application](*each), **ends) for n, each in enumerate(tries))
    found = facts_in(frames * (1 + seed % 2), Login)  # a mirror port may copy each frame twice

    assert [(each.application, each.accepted) for each in found] == [(application, good) for _, good in tries]
    assert {(str(each.headers.src_ip), each.headers.dst_port) for each in found} == {
        (ends.get("client", ip(ATTACKER)), port)
    }
    if application in IN_THE_CLEAR:
        pairs = {(password, login.credential) for (password, _), login in zip(tries, found, strict=True)}
        assert len(pairs) == len({password for password, _ in pairs}) == len({digest for _, digest in pairs})
    else:
        assert {login.credential for login in found} == {HIDDEN}
    assert not any(password.decode() in repr(found) for password, _ in tries)


def test_ssh_counts_each_password_of_a_connection_but_not_those_before_a_success():
    assert verdicts(talk(0, 22, *logins.ssh(b"", False, tries=6))) == [False] * 6
    assert verdicts(talk(0, 22, *logins.ssh(b"", True, tries=3, keys=5))) == [True]
    assert verdicts(talk(0, 22, *logins.ssh(b"", False, tries=0))) == []


def test_the_same_ssh_keys_are_the_same_credential():
    frames = joined(talk(second, 22, *logins.ssh(b"", False, tries=0, keys=3)) for second in range(2))
    first, second = facts_in(frames, Login)
    assert first.credential == second.credential != HIDDEN


def test_ssh_on_a_port_above_the_clients():
    turns = list(logins.ssh(b"", False))
    turns[4] = ">", b"\0\0\0\x2c\6\x1e" + bytes(42)
    (login,) = facts_in(talk(0, 60_022, *turns), Login)
    assert (login.headers.dst_port, login.accepted) == (60_022, False)


@pytest.mark.parametrize(
    ("port", "turns", "expected"),
    [
        (3306, [("<", 78), (">", 94), ("<", 79)], [False]),
        (3306, [("<", 78), (">", 94), ("<", 11), (">", 30), ("<", 79)], []),
        (3306, [("<", 78)], []),
    ],
)
def test_without_payloads_the_outline_decides(port, turns, expected):
    *frames, clients_fin, servers_fin = talk(0, port, *turns)
    assert verdicts([*frames, servers_fin]) == expected
    assert verdicts([*frames, clients_fin, servers_fin]) == []


def test_rdp_is_refused_if_no_desktop_follows():
    start = [(">", b"\3\0\0\x2b\x26\xe0\0\0\0\0\0Cookie: mstshash=a\r\n"), ("<", 19), (">", 300), ("<", 1200)]
    turns = [*start, (">", 318), ("<", 51), (">", 90), ("<", 280), (">", 600), ("<", 45)]
    assert verdicts(talk(0, 3389, *turns)) == [False]
    assert verdicts(talk(0, 3389, *turns, *[(">", 400), ("<", 150)] * 4)) == [True]


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([b"POST /login HTTP/1.1\r\n\r\nuser=a&password=b"], [None]),
        ([b"POST /login HTTP/1.1\r\n\r\n", b'{"username": "a", "userPassword": "b"}'], [None]),
        ([b"GET /?username=a&pwd=b HTTP/1.1\r\n\r\n"], [None]),
        ([b"GET /?compass=271 HTTP/1.1\r\n\r\n"], []),
        ([b"POST /login HTTP/1.1\r\n\r\npassword=" + b"0f" * 32], []),
    ],
)
def test_a_form_has_no_verdict(segments, expected):
    assert (
        verdicts(talk(0, 80, *((">", each) for each in segments), ("<", b"HTTP/1.1 200 OK\r\n\r\n")))
        == expected
    )


def test_snmp_communities():
    gets = (SNMP(community=each, PDU=SNMPget()) for each in ("public", "public@10", "private"))
    frames = [at(0, between(ATTACKER, SERVER) / UDP(sport=40_000, dport=161) / each) for each in gets]
    first, second, third = (login.credential for login in facts_in(frames, Login))
    assert first == second != third


def test_connections_that_never_end_are_capped_and_counted():
    frames = [
        segment(n / 40, SERVER, ATTACKER, (22, 1024 + n), flags=0x12) for n in range(MAX_CONNECTIONS + 100)
    ]
    reader = FactReader()
    reader.read(traffic_of(frames))
    assert reader.counters()["unparsed_packets"] == 100
