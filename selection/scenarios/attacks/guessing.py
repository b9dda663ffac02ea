"""Password guessing, with the protocols' real words where they are not encrypted."""

import base64

import numpy as np

from selection.scenarios import messages
from selection.scenarios.attacks.parties import Parties, attack_times, intruder
from selection.scenarios.everyday import log_in_by_ssh
from selection.scenarios.site import Scene
from selection.scenarios.traffic import Conversations

_GUESSES = ("admin", "123456", "password", "root", "default", "qwerty12", "1234", "letmein", "changeme")
# By port: the greeting, the user's line, the prompt, the line of a guess, and the refusal.
_DIALOGUES = {
    21: (
        "220 FTP server ready\r\n",
        "USER admin\r\n",
        "331 Password required\r\n",
        "PASS {}\r\n",
        "530 Login incorrect.\r\n",
    ),
    23: ("\r\ncamera login: ", "root\r\n", "Password: ", "{}\r\n", "\r\nLogin incorrect\r\ncamera login: "),
    110: (
        "+OK POP3 ready\r\n",
        "USER admin\r\n",
        "+OK\r\n",
        "PASS {}\r\n",
        "-ERR Authentication failed.\r\n",
    ),
}


def _tries(site: Scene, port: int, slowest: float) -> tuple[Conversations, Parties]:
    attacker, victim = intruder(site), site.device()
    times = attack_times(site, site.count(14, 600), site.between(slowest, 40))
    return site.open(times, attacker, victim, port), Parties(attacker, victim)


def password_guessing(site: Scene) -> Parties:
    """In plain text. Servers delay a refusal, which is all that tells its shape from a short visit's."""
    port, delay = site.pick(21, 21, 23, 23, 110), site.between(0.8, 5)
    greeting, user, prompt, guess, refusal = (line.encode() for line in _DIALOGUES[port])
    tries, parties = _tries(site, port, 0.06)
    tries.connect()
    for _ in range(site.pick(0, 2, 4, 8) if port == 23 else 0):
        tries.say(b"\xff\xfd\x18", back=True).say(b"\xff\xfc\x18")  # Telnet's options
    tries.say(greeting, back=True)
    for _ in range(site.pick(1, 1, 2, 3)):
        tries.say(user).say(prompt, back=True).say(
            *(guess.replace(b"{}", each.encode()) for each in _GUESSES)
        )
        tries.wait(delay).say(refusal, back=True)
    tries.wait(site.between(0.001, 0.5)).close()
    return parties


def mqtt_password_guessing(site: Scene) -> Parties:
    tries, parties = _tries(site, 1883, 0.3)
    tries.connect().say(*(messages.mqtt_connect("client", "admin", each) for each in _GUESSES))
    tries.wait(site.between(0.0002, 0.1)).say(messages.mqtt_connack(site.pick(4, 5)), back=True)
    if site.chance(0.3):
        tries.say(messages.MQTT_DISCONNECT)
    tries.close()
    return parties


def binary_password_guessing(site: Scene) -> Parties:
    """Databases, file shares and remote desktops: a handshake, a guess and a refusal."""
    port, delayed = site.pick(445, 554, 1433, 3306, 3306, 3389, 5432, 5900), site.chance(0.4)
    delay, slowest = (site.between(0.8, 5), 0.06) if delayed else (site.between(0.0005, 0.3), 2.5)
    tries, parties = _tries(site, port, slowest)
    tries.connect()
    if port in (3306, 5900):
        tries.send(site.count(12, 100), back=True)
    if port == 3389:
        tries.ask(site.count(19, 50), 19).start_tls()
    for _ in range(site.pick(0, 0, 1) if port == 3306 else site.pick(0, 1, 2)):
        tries.ask(site.count(12, 250), site.count(12, 400))
    tries.ask(site.around(site.between(16, 500), len(tries), 0.05), site.count(20, 200), delay).close()
    return parties


def _guess_by_ssh(site: Scene, tries: Conversations) -> None:
    least = log_in_by_ssh(site, tries)
    guess, refusal, delay = least + site.count(48, 100), least + site.pick(24, 32, 48), site.between(1, 4)
    for _ in range(site.pick(1, 1, 2, 3, 3, 6)):
        tries.ask(guess, refusal, delay)
    if site.chance(0.4):
        tries.send(least + site.count(16, 40))
    tries.close()


def ssh_password_guessing(site: Scene) -> Parties:
    tries, parties = _tries(site, site.pick(22, 22, 22, 2222), 0.04)
    _guess_by_ssh(site, tries)
    return parties


def distributed_password_guessing(site: Scene) -> Parties:
    """A botnet shares the work, so that no one address stands out."""
    times, victim = attack_times(site, site.count(60, 600), site.between(0.2, 10)), site.device()
    bots = site.rng.choice(site.outsiders(site.count(10, 300)), len(times))
    _guess_by_ssh(site, site.open(times, bots, victim, 22))
    return Parties(None, victim)


def http_password_guessing(site: Scene) -> Parties:
    """Only the replies' words tell this from polling."""
    tries, parties = _tries(site, site.pick(80, 8080, site.high_port()), 0.5)
    logins = (
        base64.b64encode(f"admin:{each}{number}".encode()) for each in _GUESSES for number in np.arange(9)
    )
    head = b"GET / HTTP/1.1\r\nHost: camera\r\nAuthorization: Basic "
    tries.connect().say(*(head + login + b"\r\n\r\n" for login in logins))
    refusal = (
        b'HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"\r\nContent-Length: 0\r\n\r\n'
    )
    tries.say(refusal, back=True).close()
    return parties
