import pytest

from tests.support import logins
from tests.support.lan import ATTACKER, accused, events_of, incidents, ip, joined, pipeline, talk
from tests.support.logins import IN_THE_CLEAR, LOGINS

GUESSER = [("bruteforce", ip(ATTACKER))]


def tries(login, count, gap, good=False, stale=False, start=0, port=2000, **ends):
    passwords = (b"password%d" % (0 if stale else start + n) for n in range(count))
    return joined(
        talk((start + n) * gap, port, *login(each, good), **ends) for n, each in enumerate(passwords)
    )


@pytest.mark.parametrize("application", LOGINS)
def test_guessing_is_one_incident_that_shows_no_password(application):
    events = events_of(tries(LOGINS[application], 20, 0.4))
    assert [(each.kind, each.attack_class, each.src_ip, each.dest_port, each.app) for each in events] == [
        (kind, "bruteforce", ip(ATTACKER), 2000, application) for kind in ("started", "ended")
    ]
    assert "password1" not in repr(events)


@pytest.mark.parametrize("application", LOGINS)
def test_good_logins_are_not_guessing(application):
    assert accused(tries(LOGINS[application], 40, 1 if application == "Telnet" else 0.1, good=True)) == []


@pytest.mark.parametrize("application", [*IN_THE_CLEAR, "RTSP", "SMB", "MySQL"])
def test_a_stale_password_is_not_guessing(application):
    assert accused(tries(LOGINS[application], 50, 1 if application in IN_THE_CLEAR else 5, stale=True)) == []


def test_nor_are_the_stale_passwords_of_many_devices():
    frames = joined(
        talk(5 * turn + device / 20, 1883, *logins.mqtt(b"own%d" % device, False), client=device)
        for device in range(100, 140)
        for turn in range(2)
    )
    assert accused(frames) == []


@pytest.mark.parametrize("login", [logins.ssh, logins.telnet])
def test_one_try_every_two_minutes_is_remembered_over_a_restart(login):
    before, after = pipeline(), pipeline()
    assert accused(tries(login, 18, 120), running=before) == []
    after.recall(before.remember())
    later = tries(login, 18, 120, start=20)
    assert (accused(later), accused(later, running=after)) == ([], GUESSER)


def test_the_memory_holds_no_digest_of_a_password():
    memories = []
    for start in (0, 50):
        running = pipeline()
        events_of(
            joined(talk(n, 21, *logins.ftp(b"secret%d" % (start + n), False)) for n in range(3)), running
        )
        memories.append(running.remember()["GuessingDetector"])
    assert memories[0] == memories[1]


def test_many_sources_are_one_incident():
    frames = joined(talk(n / 2, 22, *logins.ssh(b"", False), client=f"198.51.{n % 60}.7") for n in range(150))
    *_, ended = events = events_of(frames)
    assert [each.kind for each in events].count("started") == 1
    assert ended.sources > 50


def test_a_guesser_at_home_is_named_beside_the_crowd():
    crowd = joined(talk(n / 2, 22, *logins.ssh(b"", False), client=f"198.51.{n % 60}.7") for n in range(100))
    found = accused(crowd + tries(logins.ssh, 12, 3, start=10, port=22))
    assert len(found) == 2
    assert found[1:] == GUESSER


def test_changing_addresses_of_one_ipv6_network_are_one_guesser():
    frames = joined(
        talk(n, 21, *logins.ftp(b"%d" % n, False), client=f"2001:db8::{n + 1}", server="fd00::1")
        for n in range(30)
    )
    assert len(incidents(frames)) == 1


def test_a_spray_over_users_or_over_servers():
    users = joined(talk(n, 88, *logins.kerberos(b"x", False, b"user%d" % n)) for n in range(9))
    servers = joined(talk(n, 23, *logins.telnet(b"%d" % n, False), server=100 + n) for n in range(12))
    assert accused(users) == accused(servers) == GUESSER


def test_a_web_form():
    def form(password, _):
        yield ">", b"POST /login HTTP/1.1\r\n\r\nuser=admin&pass=" + password

    assert (accused(tries(form, 12, 1)), accused(tries(form, 12, 1, stale=True))) == (GUESSER, [])


def test_sensitivity_scales_the_count():
    frames = tries(logins.ftp, 5, 1)
    assert (accused(frames), accused(frames, sensitivity=2)) == ([], GUESSER)


def test_a_burst_of_telnet_logins_is_a_bot_even_if_they_work():
    assert accused(tries(logins.telnet, 10, 0.2, good=True, stale=True)) == GUESSER


@pytest.mark.parametrize("application", ["FTP", "Telnet", "HTTP", "MQTT", "SSH"])
def test_a_feed_without_the_servers_packets(application):
    def requests(**options):
        frames = tries(LOGINS[application], 14, 1, **options)
        return [frame for frame in frames if frame[11] == ATTACKER]

    assert (accused(requests()), accused(requests(good=True, stale=True))) == (GUESSER, [])
