"""Benign traffic that resembles an attack. The ranges here and in `attacks` draw the line between the two."""

import numpy as np

from edge_ids.decode.packets import ACK, FIN, ICMP, RST, TCP, UDP
from selection.scenarios import everyday
from selection.scenarios.everyday import log_in_to_broker, look_up, ping
from selection.scenarios.site import MDNS_GROUP, PORT_UNREACHABLE, Site


def nat_gateway(site: Site) -> None:
    """Many people and devices behind one address."""
    address = site.device()
    for _ in range(site.count(2, 8)):
        everyday.browsing(site, address)
    count = site.count(5, 50)
    times = site.moment() + site.rng.exponential(site.between(0.2, 30), count)
    sessions = log_in_to_broker(site, site.open(times, address, site.outsider(), site.pick(1883, 8883, 443)))
    sessions.ask(site.count(20, 200), 5).at(site.throughout(site.between(1, 60), most=40)).ask(
        site.count(2, 200), 2
    )


def busy_resolver(site: Site) -> None:
    times = site.throughout(1 / site.between(2, 400), 1, most=6000)
    look_up(site, times, site.rng.choice(site.devices(site.count(1, 250)), len(times)))
    missed = times[site.rng.random(len(times)) < site.between(0.1, 0.9)]
    upstream = site.outsiders(site.count(1, 3) if site.chance(0.5) else site.count(30, 1500))
    look_up(site, missed, site.gateway, site.rng.choice(upstream, len(missed)))
    lost = missed[:: site.count(8, 100)]
    site.open(lost, site.gateway, site.rng.choice(upstream, len(lost)), 53, UDP).packet(
        payload=site.count(30, 70)
    )


def one_socket_resolver(site: Site) -> None:
    times = site.throughout(site.between(0.05, 30), 1)
    queries = site.open(times, site.device(), site.anyone(), 53, UDP, site.count(1024, 60_000))
    queries.packet(payload=site.around(site.between(28, 62), len(times), 0.2))
    queries.packet(payload=site.around(site.between(60, 400), len(times)), back=True)


def busy_broker(site: Site) -> None:
    everyday.sensors(site, site.count(20, 400))
    bridge = log_in_to_broker(site, site.open(site.moment(), site.device(), site.broker, 1883))
    messages = bridge.at(site.throughout(1 / site.between(2, 120), 1, most=8000))
    messages.send(site.around(site.between(20, 400), len(messages)), back=site.chance(0.5))


def pictures_over_mqtt(site: Site) -> None:
    camera = log_in_to_broker(site, site.open(site.moment(), site.device(), site.broker, 1883))
    pictures = camera.at(site.throughout(site.between(5, 120), 0.3, most=40))
    pictures.send(site.around(site.between(5000, 100_000), len(pictures)))


def one_shot_publisher(site: Site) -> None:
    """A sleeping sensor or a script: log in, publish, leave."""
    times = site.throughout(site.between(0.5, 300), site.between(0.005, 0.5), most=600)
    sessions = log_in_to_broker(site, site.open(times, site.device(), site.broker, 1883))
    for _ in range(site.count(1, 4)):
        sessions.send(site.around(site.between(15, 300), len(times), 0.1), acknowledge=site.chance(0.5))
    sessions.send(2).close(by_server=False)


def routine_logins(site: Site) -> None:
    """Mail checks, snapshots by FTP, scripts over SSH, and an application's database connections."""
    port = site.pick(21, 22, 22, 25, 110, 143, 445, 554, 3306, 5432)
    database, client, server = port in (3306, 5432), site.device(), site.anyone()
    period = site.between(0.2, 60) if database else site.between(30, 600)
    sessions = site.open(
        site.throughout(period, site.between(0.01, 1), most=400), client, server, port
    ).connect()
    sessions.send(site.count(20, 100), back=True)
    for _ in range(site.count(4, 20)):
        sessions.ask(
            site.count(10, 150 if database else 1500), site.around(site.between(30, 4000), len(sessions))
        )
    if port == 21:
        data = site.open(sessions.time, client, server, site.ephemeral(len(sessions))).connect()
        data.send(site.count(2000, 100_000)).close()
    sessions.close()


def passive_ftp(site: Site) -> None:
    """One file for each port."""
    times = site.ticks(site.moment(), site.count(20, 300), site.between(0.02, 3), 0.7)
    files = site.open(times, site.device(), site.anyone(), site.ephemeral(len(times))).connect()
    files.send(site.around(site.between(300, 20_000), len(times), 0.8), back=site.chance(0.5)).close()


def one_way_stream(site: Site) -> None:
    """RTP video or audio, telemetry, syslog."""
    rate = site.between(5, 1200)
    target = MDNS_GROUP + 1000 if site.chance(0.2) else site.anyone()
    port = site.pick(514, 5004, site.count(1024, 60_000), site.count(1024, 60_000))
    stream = site.open(site.moment(), site.anyone(), target, port, UDP)
    frames = stream.at(site.throughout(1 / rate, 1, most=25_000))
    size = site.between(900, 1400) if rate > 200 else site.between(40, 1400)
    frames.packet(payload=np.minimum(site.around(size, len(frames), site.between(0.001, 0.4)), 1472))
    if site.chance(0.4):
        stream.at(site.throughout(site.between(0.05, 5), most=200)).packet(
            payload=site.count(20, 120), back=True
        )


def call(site: Site) -> None:
    """Voice, games and VPNs: a steady exchange of datagrams."""
    link = site.open(
        site.moment(),
        site.device(),
        site.outsider(),
        site.pick(443, 3478, 4500, site.count(1024, 60_000)),
        UDP,
    )
    rate = site.between(20, 1000)
    for back in (False, True):
        frames = link.at(site.throughout(1 / (rate * site.between(0.5, 2)), 0.5, most=10_000))
        frames.packet(payload=np.minimum(site.around(site.between(40, 1200), len(frames)), 1400), back=back)


def video(site: Site) -> None:
    """Segments fetched every few seconds, over one connection or a new one each."""
    times = site.throughout(site.between(1, 10), 0.1, most=site.count(10, 80))
    viewer, server = site.device(), site.outsider()
    if site.chance(0.4):
        fetches = site.open(times, viewer, server, 443).connect().start_tls()
    else:
        fetches = site.open(0, viewer, server, site.pick(443, 80, 554)).connect().at(times)
    fetches.ask(site.count(300, 1500), site.around(site.between(60_000, 300_000), len(times)))


def bulk_transfer(site: Site) -> None:
    """Firmware downloads, backups and camera uploads, perhaps picked up midway."""
    quic = site.chance(0.25)
    port = (
        site.pick(443, 443, 51_820)
        if quic
        else site.pick(80, 443, 443, 22, 445, 554, 1935, site.count(1024, 60_000))
    )
    clients = site.devices(site.count(2, 30) if site.chance(0.2) else 1)
    times = site.moment() + site.rng.uniform(0, 5, len(clients))
    link = site.open(times, clients, site.anyone(), port, UDP if quic else TCP)
    link.bytes_a_second = site.between(5e4, 1e8)
    if site.chance(0.7):
        (link if quic else link.connect()).start_tls()
    link.send(site.count(300, 25_000) * min(link.segment, 1460) // len(clients), back=site.chance(0.5))
    if not quic:
        link.close()


def modbus_polling(site: Site) -> None:
    controllers = site.devices(site.count(1, 40))
    port, master = site.pick(502, 502, 102, 20_000, 44_818), site.device()
    rounds = site.throughout(site.between(0.005, 5), 0.05, most=8000 // len(controllers))
    links = site.open(site.rng.uniform(0, 0.5, len(controllers)), master, controllers, port)
    if site.chance(0.6):
        links.connect()
    links.at(rounds).ask(site.count(12, 40), site.count(9, 260))


def local_polling(site: Site) -> None:
    """A hub that opens a new connection for each poll; some of its devices are unplugged."""
    devices = site.devices(site.count(1, 40))
    rounds = site.throughout(site.between(0.2, 60), site.between(0.005, 0.3), most=1500 // len(devices))
    times = (rounds[:, None] + site.rng.uniform(0, site.between(0.01, 2), len(devices))).ravel()
    port = site.pick(80, 80, 8080, 502, 9999, 49_153, site.count(1024, 60_000))
    polls = site.open(times, site.device(), np.tile(devices, len(rounds)), port)
    unplugged = np.tile(site.rng.random(len(devices)) < site.between(0.01, 0.2), len(rounds))
    polls.only(unplugged).syn(site.count(1, 3))
    polls.only(~unplugged).connect().ask(
        site.count(12, 600), site.count(10, 4000), site.between(0.001, 0.3)
    ).close()


def device_page(site: Site) -> None:
    """A browser loads a small server's page, with a connection for each item, and may drop a spare one."""
    client, server, port = site.device(), site.anyone(), site.pick(80, 80, 8080, 443)
    for start in site.throughout(site.between(10, 300), 1, most=site.count(1, 6)):
        times = site.ticks(start, site.count(5, 60), site.between(0.01, 0.3), 1)
        items = site.open(times, client, server, port).connect()
        asked, told = (
            site.around(site.between(100, 900), len(times), 0.1),
            site.around(site.between(150, 8000), len(times), 1),
        )
        items.ask(asked, told).close()
    if site.chance(0.4):
        site.open(site.moment(), client, server, port).syn().accept().packet(RST, options=0)


def monitoring(site: Site) -> None:
    """Pings, SNMP and bare connection checks of hosts that are mostly up."""
    hosts, monitor = site.devices(site.count(1, 40)), site.device()
    rounds = site.throughout(site.between(1, 120), most=2000 // len(hosts))
    times = (rounds[:, None] + site.rng.uniform(0, site.between(0.01, 10), len(hosts))).ravel()
    targets, up = np.tile(hosts, len(rounds)), np.tile(site.rng.random(len(hosts)) < 0.9, len(rounds))
    if site.chance(0.4):
        ping(site, times, monitor, targets, site.count(8, 64), up)
    elif site.chance(0.5):
        queries = site.open(times, monitor, targets, site.pick(161, 5683, 47_808), UDP)
        queries.packet(payload=site.count(10, 120)).only(up).packet(payload=site.count(20, 500), back=True)
    else:
        checks = site.open(times, monitor, targets, site.pick(22, 80, 443, 1883))
        checks.only(~up).syn(2)
        checks.only(up).connect().close(by_server=False)


def busy_server(site: Site) -> None:
    times = site.throughout(1 / site.between(0.5, 20), 1, most=1500)
    visitors = site.rng.choice(site.outsiders(site.count(5, 1000)), len(times))
    visits = site.open(times, visitors, site.device(), site.pick(80, 443, 8080)).connect()
    visits.ask(site.around(400, len(times)), site.around(site.between(300, 8000), len(times), 0.8))
    visits.wait(site.between(0.01, 30)).close()


def dead_server(site: Site) -> None:
    """Devices that keep trying a few servers that are down or refuse them."""
    devices = site.devices(1 if site.chance(0.6) else site.count(2, 40))
    rounds = site.throughout(
        site.between(0.2, 60) * len(devices) ** 0.7, site.between(0.01, 0.6), most=2000 // len(devices)
    )
    times = (rounds[:, None] + site.rng.uniform(0, 3, len(devices))).ravel()
    servers = site.rng.choice(site.outsiders(site.count(1, 5)), len(times))
    clients = np.tile(devices, len(rounds))
    if site.chance(0.3):
        port = site.pick(53, 123, 514, site.count(1024, 60_000))
        tries = site.open(times, clients, servers, port, UDP).packet(payload=site.count(28, 62))
        if site.chance(0.5):
            site.open(tries.time, servers, clients, 0, ICMP, PORT_UNREACHABLE).packet(
                payload=site.count(28, 90)
            )
        return
    ports = [site.pick(1883, 8883, 443, 80, 22, site.count(1024, 60_000)) for _ in range(site.count(1, 3))]
    tries = site.open(times, clients, servers, site.rng.choice(ports, len(times)))
    if site.chance(0.5):
        tries.syn().refuse()
    else:
        tries.syn(site.count(1, 6), site.between(0.5, 3))


def outage(site: Site) -> None:
    """The uplink is down, and a computer keeps trying the servers that it knows."""
    times = site.throughout(site.between(0.3, 10), 1, most=500)
    servers, client = site.outsiders(site.count(3, 40)), site.device()
    site.open(times, client, site.rng.choice(servers, len(times)), 443).syn(
        site.count(3, 7), site.between(0.25, 1)
    )
    site.open(times, client, site.gateway, 53, UDP).packet(payload=site.around(40, len(times), 0.2))


def offline_devices(site: Site) -> None:
    """With no way out, each device goes round its own few cloud servers, clocks and resolvers."""
    for device in site.devices(site.count(1, 6)):
        count = site.count(2, 7)
        ports = site.rng.choice([80, 80, 443, 8883, site.count(1024, 60_000)], count)
        servers, times = site.outsiders(count), site.throughout(site.between(0.3, 20), 0.7, most=300)
        turn = np.arange(len(times)) % count
        site.open(times, device, servers[turn], ports[turn]).syn(site.count(1, 6), site.between(0.5, 3))
        for port in (53, 123):
            helpers = site.rng.choice(site.outsiders(site.count(1, 4)), len(times))
            site.open(times + 0.1, device, helpers, port, UDP).packet(payload=site.count(30, 50))


def mass_reconnect(site: Site) -> None:
    """Power returns, and every device looks up the broker and logs in; the broker may be a moment late."""
    devices = site.devices(site.count(20, 500))
    times = site.moment() + site.rng.exponential(site.between(0.1, 20), len(devices))
    look_up(site, times, devices)
    clocks = site.open(times, devices, site.gateway, 123, UDP)
    clocks.packet(payload=48).packet(payload=48, back=True)
    if len(devices) < 60 and site.chance(0.5):
        site.open(times, devices, site.broker, 1883).syn().refuse()
    sessions = log_in_to_broker(site, site.open(times + 3, devices, site.broker, site.pick(1883, 8883)))
    sessions.ask(site.count(15, 200), 5).send(site.count(15, 1500))
    sessions.at(site.throughout(site.between(10, 60), most=5)).ask(2, 2)


def peer_to_peer(site: Site) -> None:
    """Many peers on arbitrary ports, of which a good part have left."""
    times = site.throughout(1 / site.between(0.3, 20), 1, most=1500)
    peers, ports = site.outsiders(len(times)), site.rng.integers(1024, 65_535, len(times))
    alive, client = site.rng.random(len(times)) < site.rng.uniform(0.35, 0.9), site.device()
    queries = site.open(times, client, peers, ports, UDP, 6881).packet(
        payload=site.around(100, len(times), 0.15)
    )
    queries.only(alive).packet(payload=site.around(300, int(alive.sum())), back=True)
    chosen = site.rng.random(len(times)) < site.between(0.02, 0.5)
    links = site.open(times + 1, client, peers, ports)
    links.only(chosen & ~alive).syn(3)
    links.only(chosen & alive).connect().ask(68, site.count(68, 20_000))


def crowded_discovery(site: Site) -> None:
    everyday.discovery(site, site.count(10, 60))


def finding_a_port(site: Site) -> None:
    """Apps try a handful of ports until a device answers, and calls try a few to get through NAT."""
    client, first = site.device(), site.count(1024, 60_000)
    ports, hosts = first + np.arange(site.count(2, 10)), site.devices(site.count(1, 3))
    for start in site.throughout(site.between(5, 200), 0.5, most=20):
        times = site.ticks(start, len(ports) * len(hosts), site.between(0.001, 1), 1)
        ends = times, client, hosts.repeat(len(ports)), np.tile(ports, len(hosts))
        if first % 2:
            site.open(*ends).syn().refuse()
        else:
            site.open(*ends, UDP, first).at(site.ticks(0, site.count(1, 8), 0.3)).packet(
                payload=site.count(20, 130)
            )


def stale_connections(site: Site) -> None:
    """After a sleep or a restart, connections that the meter never saw open are closed at once."""
    count, client = site.count(5, 60), site.device()
    times = site.moment() + site.rng.exponential(site.between(0.01, 20), count)
    old = site.open(
        times, client, site.rng.choice(site.outsiders(site.count(1, count)), count), site.pick(443, 443, 80)
    )
    back = site.chance(0.4)
    if site.chance(0.4):
        old.send(site.count(24, 80), back, acknowledge=False)
    old.packet(site.pick(FIN | ACK, FIN | ACK, RST, RST | ACK), back=back)
    if site.chance(0.6):
        old.packet(site.pick(RST, ACK, FIN | ACK), back=not back)


def internet_noise(site: Site) -> None:
    """Stray probes that reach any public address, each from another sender."""
    times = site.throughout(site.between(4, 60), 1)
    ports = site.rng.choice([22, 23, 80, 443, 445, 3389, *site.rng.integers(1, 65_535, 20)], len(times))
    probes = site.open(times, site.outsiders(len(times)), site.gateway, ports).syn()
    if site.chance(0.4):
        probes.refuse()


LOOKALIKES = (
    *(nat_gateway, busy_resolver, one_socket_resolver, busy_broker, pictures_over_mqtt, one_shot_publisher),
    *(routine_logins, passive_ftp, one_way_stream, call, video, bulk_transfer, modbus_polling, local_polling),
    device_page,
    *(
        monitoring,
        busy_server,
        dead_server,
        outage,
        offline_devices,
        mass_reconnect,
        peer_to_peer,
        crowded_discovery,
    ),
    *(finding_a_port, stale_connections, internet_noise),
)
