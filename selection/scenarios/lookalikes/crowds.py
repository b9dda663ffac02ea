"""Busy servers and eager clients, which resemble floods of connections."""

import numpy as np

from edge_ids.decode.packets import ACK, RST, UDP
from selection.scenarios import everyday
from selection.scenarios.everyday import log_in_to_broker, look_up
from selection.scenarios.site import (
    Scene,
)


def nat_gateway(site: Scene) -> None:
    """Many people and devices behind one address."""
    address = site.device()
    for _ in range(site.count(2, 8)):
        everyday.browsing(site, address)
    count = site.count(5, 50)
    times = site.moment() + site.rng.exponential(site.between(0.2, 30), count)
    sessions = log_in_to_broker(
        site, site.open(times, address, everyday.cloud_server(site, address), site.pick(1883, 8883, 443))
    )
    sessions.ask(site.count(20, 200), 5).at(site.throughout(site.between(1, 60), most=40)).ask(
        site.count(2, 200), 2
    )


def busy_resolver(site: Scene) -> None:
    times = site.throughout(1 / site.up_to(2, 400), 1, most=4000)
    look_up(site, times, site.rng.choice(site.devices(site.count(1, 250)), len(times)))
    missed = times[site.rng.random(len(times)) < site.between(0.1, 0.9)]
    upstream = site.outsiders(site.count(1, 3) if site.chance(0.5) else site.count(30, 1500))
    look_up(site, missed, site.gateway, site.rng.choice(upstream, len(missed)))
    lost = missed[:: site.count(8, 100)]
    site.open(lost, site.gateway, site.rng.choice(upstream, len(lost)), 53, UDP).packet(
        payload=site.count(30, 70)
    )


def one_socket_resolver(site: Scene) -> None:
    times = site.throughout(site.between(0.05, 30), 1)
    queries = site.open(times, site.device(), site.anyone(), 53, UDP, site.high_port())
    queries.packet(payload=site.around(site.between(28, 62), len(times), 0.2))
    queries.packet(payload=site.around(site.between(60, 400), len(times)), back=True)


def busy_broker(site: Scene) -> None:
    everyday.sensors(site, site.count(20, 400))
    bridge = log_in_to_broker(site, site.open(site.moment(), site.device(), site.broker, 1883))
    messages = bridge.at(site.throughout(1 / site.between(2, 120), 1, most=8000))
    messages.send(site.around(site.between(20, 400), len(messages)), back=site.chance(0.5))


def busy_server(site: Scene) -> None:
    times = site.throughout(1 / site.up_to(0.5, 50), 1, most=1500)
    visitors = site.rng.choice(site.outsiders(site.count(5, 1000)), len(times))
    visits = site.open(times, visitors, site.device(), site.pick(80, 443, 8080)).connect()
    visits.ask(site.around(400, len(times)), site.around(site.between(300, 8000), len(times), 0.8))
    visits.wait(site.between(0.01, 30)).close()


def time_server(site: Scene) -> None:
    """A member of a public pool: many strangers ask once, and are answered."""
    times = site.throughout(1 / site.up_to(2, 300), 1, most=3000)
    asked = site.open(times, site.outsiders(len(times)), site.device(), 123, UDP).packet(payload=48)
    asked.only(site.rng.random(len(times)) < 0.97).packet(payload=48, back=True)


def telemetry_collector(site: Scene) -> None:
    """Syslog, StatsD and NetFlow, often from a new socket each time, which nothing answers."""
    senders = site.devices(site.pick(1, site.count(2, 150)))
    times = site.throughout(1 / site.up_to(0.5, 15 * len(senders) ** 0.3), 1, most=3000)
    port = site.pick(162, 514, 2055, 8125, site.high_port())
    notes = site.open(times, site.rng.choice(senders, len(times)), site.anyone(), port, UDP)
    notes.packet(payload=np.minimum(site.around(site.between(20, 900), len(times)), 1472))


def mass_reconnect(site: Scene) -> None:
    """Power returns, and every device looks up the broker and logs in; the broker may be a moment late."""
    devices = site.devices(site.count(20, 500))
    times = site.moment() + site.rng.exponential(site.between(0.1, 20), len(devices))
    look_up(site, times, devices)
    clocks = site.open(times, devices, site.gateway, 123, UDP)
    clocks.packet(payload=48).packet(payload=48, back=True)
    if len(devices) < 150 and site.chance(0.5):
        site.open(times, devices, site.broker, 1883).syn().refuse()
    sessions = log_in_to_broker(site, site.open(times + 3, devices, site.broker, site.pick(1883, 8883)))
    sessions.ask(site.count(15, 200), 5).send(site.count(15, 1500))
    sessions.at(site.throughout(site.between(10, 60), most=5)).ask(2, 2)


def local_polling(site: Scene) -> None:
    """A hub that opens a new connection for each poll; some of its devices are unplugged."""
    devices = site.devices(site.pick(1, site.count(1, 60)))
    rounds = site.throughout(
        site.between(0.04 * len(devices), 60), site.between(0.005, 0.3), most=1500 // len(devices)
    )
    times = (rounds[:, None] + site.rng.uniform(0, site.between(0.01, 2), len(devices))).ravel()
    port = site.pick(80, 80, 8080, 502, 9999, 49_153, site.high_port())
    polls = site.open(times, site.device(), np.tile(devices, len(rounds)), port)
    unplugged = np.tile(site.rng.random(len(devices)) < site.between(0.01, 0.3), len(rounds))
    polls.only(unplugged).syn(site.count(1, 3))
    polls.only(~unplugged).connect().ask(
        site.count(12, 600), site.count(10, 4000), site.between(0.001, 0.3)
    ).close()


def eager_client(site: Scene) -> None:
    """Any small exchange on a new connection each time: many a second for good, or hundreds at once."""
    if site.chance(0.6):
        times = site.throughout(1 / site.up_to(1, 25), site.between(0.005, 1), most=1500)
    else:
        times = site.ticks(site.moment(), int(site.up_to(30, 300)), site.between(0.0002, 0.05), 1)
    ends, spread = (times, site.device(), site.anyone()), site.pick(0, 0.1, 0.5)
    asked, told = (site.around(site.between(8, most), len(times), spread) for most in (1000, 3000))
    if site.chance(0.3):
        port = site.pick(53, 53, 53, 88, 161, 5683, site.high_port())
        site.open(*ends, port, UDP).packet(payload=asked.clip(max=250)).packet(
            payload=told.clip(max=1200), back=True
        )
        return
    calls = site.open(
        *ends, site.pick(80, 80, 443, 502, 8080, site.count(1, 1024), site.high_port())
    ).connect()
    if site.chance(0.25):
        calls.start_tls()
    calls.ask(asked, told, site.between(0.0002, 0.5)).close()


def device_page(site: Scene) -> None:
    """A browser loads a small server's page, with a connection for each item, and may drop a spare one."""
    client, server, port = site.device(), site.anyone(), site.pick(80, 80, 8080, 443)
    for start in site.throughout(site.between(10, 300), 1, most=site.count(1, 6)):
        times = site.ticks(start, site.count(5, 150), site.between(0.005, 0.3), 1)
        items = site.open(times, client, server, port).connect()
        asked, told = (
            site.around(site.between(100, 900), len(times), 0.1),
            site.around(site.between(150, 8000), len(times), 1),
        )
        items.ask(asked, told).close()
    if site.chance(0.4):
        site.open(site.moment(), client, server, port).syn().accept().packet(RST, options=0)


def load_balancer(site: Scene) -> None:
    """Checks that break the handshake off, beside real requests."""
    balancer, server, port = site.device(), site.device(), site.pick(80, 443, 8080, 1883, 3306)
    checks = site.open(site.throughout(site.between(1, 15), most=600), balancer, server, port).syn().accept()
    checks.packet(RST | ACK, options=0)
    times = site.throughout(1 / site.between(0.1, 20), 1, most=1200)
    requests = site.open(times, balancer, server, site.pick(80, 443, 8080)).connect()
    requests.ask(site.around(400, len(times)), site.around(site.between(200, 4000), len(times), 0.8)).close()


def web_proxy(site: Scene) -> None:
    """A browser sends everything through one proxy or VPN server, and keeps connections open a while."""
    client, proxy, port = (
        site.device(),
        site.anyone(),
        site.pick(443, 443, 1080, 3128, 8080, site.high_port()),
    )
    for start in site.throughout(site.between(10, 200), 1, most=site.count(1, 5)):
        count = site.count(15, 150)
        links = site.open(start + site.rng.exponential(site.between(0.3, 5), count), client, proxy, port)
        links.connect().start_tls().ask(site.around(700, count, 0.6), site.around(3000, count, 1))
        links.wait(site.rng.exponential(site.between(0.5, 90), count)).close()


def connection_pool(site: Scene) -> None:
    """A hub or an application opens some dozens of connections at once, and keeps them."""
    times = site.ticks(site.moment(), int(site.up_to(5, 55)), site.between(0.001, 1), 1)
    port = site.pick(80, 443, 1883, 3306, 5432, 6379, site.high_port())
    links = site.open(times, site.device(), site.anyone(), port).connect()
    if site.chance(0.8):
        links.ask(site.count(15, 500), site.count(4, 2000))
    links.at(site.throughout(site.between(2, 60), most=20)).ask(site.count(2, 300), site.count(2, 1000))


BEHAVIOURS = (
    nat_gateway,
    busy_resolver,
    one_socket_resolver,
    busy_broker,
    busy_server,
    time_server,
    telemetry_collector,
    mass_reconnect,
    local_polling,
    eager_client,
    device_page,
    load_balancer,
    web_proxy,
    connection_pool,
)
