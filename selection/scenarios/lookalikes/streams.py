"""Heavy or one-way flows, which resemble floods of packets."""

import numpy as np

from edge_ids.decode.packets import TCP, UDP
from selection.scenarios.everyday import log_in_to_broker, ping
from selection.scenarios.site import (
    MDNS_GROUP,
    Scene,
)
from selection.scenarios.traffic import Values

_ESP = 50  # IPsec


def pictures_over_mqtt(site: Scene) -> None:
    camera = log_in_to_broker(site, site.open(site.moment(), site.device(), site.broker, 1883))
    pictures = camera.at(site.throughout(site.between(5, 120), 0.3, most=40))
    pictures.send(site.around(site.between(5000, 100_000), len(pictures)))


def one_way_stream(site: Scene, senders: Values | None = None, target: int | None = None) -> None:
    """Video, whose packets vary in size, or audio, telemetry and broadcast television, where they do not."""
    to_group = target is None and site.chance(0.25)
    target = MDNS_GROUP + 1000 if to_group else target or site.anyone()
    senders = site.anyone() if senders is None else senders
    video, count = site.chance(0.6), np.size(senders)
    rate = site.up_to(5, 4000 if video or to_group else 900)
    ports = site.pick(514, 2222, 5004, site.high_port(), site.high_port()) + 2 * np.arange(count)
    streams = site.open(site.moment() + site.rng.random(count), senders, target, ports, UDP)
    frames = streams.at(site.throughout(1 / rate, 1, most=12_000 // count))
    size = site.between(900, 1400) if video and rate > 200 else site.between(20, 1400)
    spread = site.between(0.02, 0.4) if video else 0
    frames.packet(payload=np.minimum(site.around(size, len(frames), spread), 1472))
    if site.chance(0.25):
        reports = streams.at(site.throughout(site.between(0.05, 5), most=200 // count + 1))
        reports.packet(payload=site.count(20, 120), back=True)


def cameras_and_recorder(site: Scene) -> None:
    cameras, recorder = site.devices(site.count(4, 64)), site.device()
    control = site.open(site.rng.random(len(cameras)), recorder, cameras, 554).connect()
    for _ in range(site.count(3, 7)):
        control.ask(site.count(100, 400), site.count(100, 900))
    one_way_stream(site, cameras, recorder)


def call(site: Scene) -> None:
    """Voice, games and VPNs: a steady exchange of datagrams."""
    link = site.open(
        site.moment(),
        site.device(),
        site.outsider(),
        site.pick(443, 3478, 4500, site.high_port()),
        site.pick(UDP, UDP, UDP, _ESP),
    )
    rate = site.between(20, 1000)
    for back in (False, True):
        frames = link.at(site.throughout(1 / (rate * site.between(0.5, 2)), 0.5, most=5000))
        frames.packet(payload=np.minimum(site.around(site.between(40, 1200), len(frames)), 1400), back=back)


def video(site: Scene) -> None:
    """Segments fetched every few seconds, over one connection or a new one each."""
    times = site.throughout(site.between(1, 10), 0.1, most=site.count(10, 80))
    viewer, server = site.device(), site.outsider()
    if site.chance(0.4):
        fetches = site.open(times, viewer, server, 443).connect().start_tls()
    else:
        fetches = site.open(0, viewer, server, site.pick(443, 80, 554)).connect().at(times)
    fetches.ask(site.count(300, 1500), site.around(site.between(60_000, 300_000), len(times)))


def bulk_transfer(site: Scene) -> None:
    """Firmware downloads, backups and camera uploads, perhaps picked up midway."""
    quic = site.chance(0.25)
    port = (
        site.pick(443, 443, 1194, 4500, 51_820)
        if quic
        else site.pick(80, 443, 443, 22, 445, 554, 1935, site.high_port())
    )
    clients = site.devices(site.count(2, 30) if site.chance(0.2) else 1)
    times = site.moment() + site.rng.uniform(0, 5, len(clients))
    link = site.open(times, clients, site.anyone(), port, UDP if quic else TCP)
    link.bytes_a_second = site.between(5e4, 1e8)
    if site.chance(0.7):
        (link if quic else link.connect()).start_tls()
    link.send(site.count(300, 12_000) * min(link.segment, 1460) // len(clients), back=site.chance(0.5))
    if not quic:
        link.close()


def speed_test(site: Scene) -> None:
    """Times a list of servers, some of them gone, and fills the link to the nearest."""
    client, servers, start = site.device(), site.outsiders(site.count(3, 40)), site.moment()
    times = site.ticks(start, len(servers), site.between(0.001, 0.5), 1)
    up, port = (
        site.rng.random(len(servers)) < site.rng.uniform(0.3, 1),
        site.pick(8080, 443, site.high_port()),
    )
    if site.chance(0.5):
        probes = site.open(times, client, servers, site.high_port(), UDP)
        rounds, size = site.ticks(0, site.count(1, 20), site.between(0.05, 20)), site.count(8, 200)
        probes.at(rounds).packet(payload=size)
        probes.only(up).at(rounds + 0.05).packet(payload=size, back=True)
    else:
        probes = site.open(times, client, servers, port)
        probes.only(~up).syn(2)
        probes.only(up).connect().ask(site.count(10, 500), site.count(10, 500)).close()
    if site.chance(0.4):  # iperf's UDP test says hello first
        link = site.open(times[-1] + 1, client, servers[0], 5201, UDP).ask(4, 4)
        link.at(site.ticks(0, 8000, 1 / site.between(100, 80_000))).packet(payload=site.count(500, 1460))
    else:
        links = site.open(site.ticks(times[-1] + 1, site.count(2, 32), 0.02), client, servers[0], port)
        links.connect().send(8000 * min(links.segment, 1460) // len(links), back=site.chance(0.5)).close()


def modbus_polling(site: Scene) -> None:
    controllers = site.devices(site.count(1, 40))
    port, master = site.pick(502, 502, 102, 20_000, 44_818), site.device()
    rounds = site.throughout(site.between(0.005, 5), 0.05, most=8000 // len(controllers))
    links = site.open(site.rng.uniform(0, 0.5, len(controllers)), master, controllers, port)
    if site.chance(0.6):
        links.connect()
    links.at(rounds).ask(site.count(12, 40), site.count(9, 260))


def chatty_connection(site: Scene) -> None:
    """File shares, databases, SNMP walks and remote desktops ask again as soon as they are answered."""
    protocol = site.pick(TCP, TCP, TCP, UDP)
    port = site.pick(22, 80, 102, 161, 443, 445, 1883, 2049, 3306, 3389, 4840, 6379, site.high_port())
    rate = site.up_to(20, {80: 300, 443: 400, 1883: 150}.get(port, 10_000))
    link = site.open(site.moment(), site.device(), site.anyone(), port, protocol)
    link.round_trip = 0.5 / rate
    if protocol == TCP and site.chance(0.7):
        link.connect()
    turns = link.at(site.ticks(0, site.count(500, 3000), 1 / rate, 0.5))
    turns.ask(*(site.around(site.between(10, 700), len(turns), site.pick(0, 0.4)) for _ in range(2)))


def pinging(site: Scene) -> None:
    """Someone watches a link with up to ten pings a second, or times it with a short burst."""
    burst = site.chance(0.3)
    count, period = (
        (site.count(10, 100), site.between(0.001, 0.1)) if burst else (1500, 1 / site.up_to(0.5, 10))
    )
    times = site.ticks(site.moment(), count, period)
    ping(site, times, site.device(), site.anyone(), site.count(8, 1472), site.chance(0.7))


BEHAVIOURS = (
    pictures_over_mqtt,
    one_way_stream,
    cameras_and_recorder,
    call,
    video,
    bulk_transfer,
    speed_test,
    modbus_polling,
    chatty_connection,
    pinging,
)
