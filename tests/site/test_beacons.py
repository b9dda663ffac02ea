import ssl

import pytest

from edge_ids.decode.packets import FIN
from tests.site.household import MINUTE, Household, device, remote

CAMERA, NEIGHBOUR, STRANGER = device(20), device(21), remote("185.10.10.10")
PAGE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def get(host):
    return f"GET /status HTTP/1.1\r\nHost: {host}\r\nUser-Agent: poll\r\n\r\n".encode()


def client_hello(name):
    context, written = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname, context.maximum_version = False, ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
    return written.read()


def keep_alive(
    server=STRANGER, port=8219, name=None, first=b"\x17hello", home=None, size=40, period=8, seen=True
):
    home = home or Household()
    if name:
        home.look_up(0, CAMERA, name, server.address)
    connection = home.connect(1, CAMERA, server, port) if seen else (CAMERA, server, (50_000, port))
    home.exchange(1.1, connection, first, 0)
    for number in range(1, 25):
        home.exchange(1 + period * number, connection, size, size)
    return home


def polling(request, server=STRANGER, port=80, name=None, period=8):
    home = Household()
    for number in range(25):
        home.call(1 + period * number, CAMERA, server, port, request, PAGE, name=None if number else name)
    return home


def peers():
    home = Household()
    for number in range(8):
        keep_alive(remote(f"70.{number}.0.1"), 20_001 + number, home=home)
    return home


def pool():
    home = Household()
    for _ in range(6):
        keep_alive(home=home)
    return home


def late_look_up():
    home = keep_alive()
    home.look_up(60, CAMERA, "devices.vendor.example.com", STRANGER.address)
    return home


def shell(*turns, port=9999, closed=False):
    """Turns of the client and the server, three seconds apart."""
    home = Household()
    connection = home.connect(0, CAMERA, NEIGHBOUR, port)
    for number, (said, answer) in enumerate(turns):
        home.exchange(1 + 3 * number, connection, said, answer)
    if closed:
        home.send(1.5, CAMERA, NEIGHBOUR, connection[2], flags=FIN)
    return home


CHANNELS = {
    "an address that no name led to": keep_alive,
    "connections in": lambda: polling(get(STRANGER.address)),
    "free dynamic DNS": lambda: keep_alive(name="somebody.duckdns.org", first=client_hello(None)),
    "a heartbeat and its echo": lambda: keep_alive(NEIGHBOUR, 23, size=2, period=60),
    "never a look-up": lambda: polling(get("example.com"), period=2),
    "shell commands (id, cat)": lambda: shell((0, b"id\n"), (b"root\n", b"cat /etc/secret\n"), (900, 0)),
    "Metasploit uses by default": lambda: keep_alive(NEIGHBOUR, 4444),
    "spoke as a shell": lambda: shell((b"Microsoft Windows [Version 10.0.19045]\r\n", b"x.exe\n")),
    "sent a program": lambda: shell((0, b"MZARUH" + bytes(range(200))), *[(b"\x91" * 90, b"\x85" * 70)] * 3),
}
HONEST = {
    "a named cloud": lambda: keep_alive(name="devices.vendor.example.com"),
    "a name that was cached at first": late_look_up,
    "a pool of connections": pool,
    "a usual port": lambda: keep_alive(port=8883),
    "a neighbour": lambda: keep_alive(NEIGHBOUR),
    "a connection older than the recording": lambda: keep_alive(seen=False),
    "a stream": lambda: keep_alive(size=60_000),
    "a known application": lambda: keep_alive(first=b"SSH-2.0-OpenSSH_9.2\r\n"),
    "one's own server": lambda: keep_alive(name="home.duckdns.org", first=client_hello("home.duckdns.org")),
    "a web page on a tool's port": lambda: keep_alive(NEIGHBOUR, 4444, first=get("grid.local")),
    "many peers": peers,
    "polling a named server": lambda: polling(get("example.com"), name="example.com", period=2),
    "polling with a cached name": lambda: polling(get("example.com"), period=MINUTE),
    "polling a neighbour": lambda: polling(get(NEIGHBOUR.address), NEIGHBOUR),
    "a console that echoes": lambda: shell(*[(line, line) for line in (b"id\n", b"ls -l\n", b"pwd\n")]),
    "a download of a program": lambda: shell((0, b"\x7fELF" + bytes(200)), closed=True),
}


@pytest.mark.parametrize("cause", CHANNELS)
def test_a_command_channel_is_reported_with_its_cause(sensor, cause):
    (alert,) = sensor().play(CHANNELS[cause]())
    assert (alert.attack_class, alert.src_ip) == ("c2", CAMERA.address)
    assert cause in alert.reason
    assert "secret" not in alert.reason
    assert sensor().play(CHANNELS[cause](), batch=3) == [alert]


@pytest.mark.parametrize("kind", HONEST)
def test_what_is_explained_is_not(sensor, kind):
    assert sensor().play(HONEST[kind]()) == []
