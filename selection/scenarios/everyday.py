"""What devices and people do on any small network."""

import numpy as np
from dpkt import dns

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ACK, ICMP, UDP
from selection.scenarios import messages
from selection.scenarios.pcap import address_of
from selection.scenarios.site import BROADCAST, ECHO_REPLY, ECHO_REQUEST, MDNS_GROUP, SSDP_GROUP, Scene
from selection.scenarios.traffic import Conversations, Values


def look_up(site: Scene, times: Array, client: Values, server: Values | None = None) -> None:
    queries = site.open(times, client, site.gateway if server is None else server, 53, UDP)
    for _ in range(site.pick(1, 1, 2)):  # A and AAAA often share a socket
        asked = np.clip(site.around(site.between(30, 60), len(queries), 0.25), 20, 110)
        queries.packet(payload=asked).packet(
            payload=asked + site.around(70, len(queries), 0.7) % 900, back=True
        )


def cloud_server(site: Scene, device: int, domain: str = "cloud.example.com") -> int:
    """An outsider that the device looks up by name as the capture begins."""
    server, queries = site.outsider(), site.open(0.05, device, site.gateway, 53, UDP)
    queries.round_trip = 0
    for kind, ipv6 in ((dns.DNS_A, False), (dns.DNS_AAAA, True)):
        answer = messages.dns_answer(domain, address_of(server, ipv6).packed, kind)
        queries.say(messages.dns_query(domain, kind)).say(answer, back=True)
    return server


def ping(
    site: Scene, times: Values, source: Values, target: Values, size: int, answered: Array | bool
) -> None:
    requests = site.open(times, source, target, ECHO_REPLY, ICMP, ECHO_REQUEST).packet(payload=size)
    requests.only(np.broadcast_to(answered, len(requests))).packet(payload=size, back=True)


def log_in_to_broker(site: Scene, sessions: Conversations) -> Conversations:
    login = messages.mqtt_connect(
        "s" * site.count(1, 60), *site.pick((), ("sensor", "x" * site.count(4, 40)))
    )
    return sessions.connect().say(login).say(messages.mqtt_connack(0), back=True).packet(ACK)


def log_in_by_ssh(site: Scene, sessions: Conversations) -> int:
    """Up to the first password or key. The sizes span old, small and post-quantum implementations.

    Returns the size of the shortest encrypted message, which depends on the cipher.
    """
    least = site.pick(28, 28, 36, 48, 68)
    share = site.pick(48, 48, 80, 272, 1208, 1232)
    sessions.connect().say(site.pick(*messages.SSH_BANNERS)).say(site.pick(*messages.SSH_BANNERS), back=True)
    sessions.ask(site.count(300, 1600), site.count(450, 1150))
    if site.chance(0.2):  # the two agree on a group
        sessions.ask(24, site.count(150, 540))
    sessions.ask(share, share + site.count(200, 850))
    if site.chance(0.6):
        sessions.send(16)
    sessions.ask(least + 16, least + 16)
    if site.chance(0.7):  # asks which methods there are
        sessions.ask(least + 40, least + 24)
    return least


def use_service(site: Scene, server: int, clients: Array) -> None:
    """What the ordinary clients of one host do: monitor it, browse it, publish to it and resolve by it."""
    for client in clients:
        times = site.throughout(site.between(1, 60), site.between(0.01, 1), most=100)
        match site.pick("ping", "check", "web", "publish", "resolve"):
            case "ping":
                ping(site, times, client, server, 56, True)
            case "check":
                site.open(times, client, server, site.pick(22, 23, 80, 443, 1883)).connect().close(False)
            case "web":
                visits = site.open(times, client, server, site.pick(80, 443, 8080)).connect()
                visits.ask(site.count(80, 900), site.count(150, 5000)).close()
            case "publish":
                log_in_to_broker(site, site.open(0, client, server, 1883)).at(times).send(site.count(15, 300))
            case _:
                look_up(site, times, client, server)


def browsing(site: Scene, client: int | None = None) -> None:
    """Pages that each open a burst of connections to many servers."""
    client = client or site.device()
    for start in site.throughout(site.between(5, 120), 1, most=site.count(1, 8)):
        servers = site.outsiders(site.count(1, 50))
        look_up(site, start + site.rng.exponential(0.7, len(servers)), client)
        count = site.count(len(servers), 3 * len(servers) + 10)
        times = start + site.rng.exponential(site.between(0.1, 3), count)
        port = site.pick(443, 443, 443, 80)
        page = site.open(times, client, site.rng.choice(servers, count), port)
        fate = site.rng.random(count)
        page.only(fate < 0.04).syn(site.count(1, 4))
        page.only((fate >= 0.04) & (fate < 0.15)).connect().wait(
            site.between(0.01, 20)
        ).close()  # speculative
        used = page.only(fate >= 0.15).connect()
        if port == 443:
            used.start_tls()
        used.ask(
            site.around(600, len(used), 0.6), site.around(4000, len(used), 1.2), site.between(0.005, 0.5)
        )
        used.wait(site.rng.exponential(site.between(0.05, 60), len(used))).close()


def sensors(site: Scene, count: int | None = None) -> None:
    """MQTT clients that stay connected; the capture may have missed their logins."""
    clients = site.devices(count or site.count(1, 8))
    period = site.between(0.1, 120)
    starts = site.rng.uniform(0, min(period, 20), len(clients))
    sessions = site.open(starts, clients, site.broker, site.pick(1883, 1883, 8883))
    if site.chance(0.6):
        log_in_to_broker(site, sessions)
    messages = sessions.at(site.throughout(period, site.between(0.01, 1), most=6000 // len(clients)))
    size = site.around(site.between(10, 600), len(messages))
    if site.chance(0.5):
        messages.ask(size, 4)
    else:
        messages.send(size, back=site.chance(0.2))


def keep_alives(site: Scene) -> None:
    device = site.device()
    link = site.open(
        0.1, device, cloud_server(site, device), site.pick(443, 8883, 1883, 5223, 22, site.high_port())
    )
    if site.chance(0.5):
        link.connect().start_tls()
    beats = link.at(site.throughout(site.between(2, 300)))
    if site.chance(0.3):
        beats.send(site.pick(0, 1), back=site.chance(0.5))
    else:
        beats.ask(site.count(2, 200), site.count(2, 200))


def udp_heartbeats(site: Scene) -> None:
    port, device = site.high_port(), site.device()
    server = cloud_server(site, device)
    fixed = site.high_port() if site.chance(0.6) else None
    beats = site.open(site.throughout(site.between(1, 120)), device, server, port, UDP, fixed)
    beats.packet(payload=site.count(4, 400))
    if site.chance(0.6):
        beats.packet(payload=site.count(4, 400), back=True)


def cloud_reports(site: Scene) -> None:
    device, times = site.device(), site.throughout(site.between(8, 600), site.between(0.005, 1))
    look_up(site, times, device)
    reports = site.open(
        times + 0.1, device, cloud_server(site, device), site.pick(443, 443, 80, 8443)
    ).connect()
    if site.chance(0.8):
        reports.start_tls()
    reports.ask(site.around(site.between(100, 20_000), len(times), 0.1), site.count(100, 5000)).close()


def housekeeping(site: Scene) -> None:
    """DHCP, NTP and checks that the Internet is there."""
    device = site.device()
    site.open(site.moment(), 0, BROADCAST, 67, UDP, 68).at(site.ticks(0, site.count(1, 6), 2)).packet(
        payload=300
    )
    servers = site.outsiders(site.count(1, 8))
    clocks = site.open(site.moment(), device, servers, 123, UDP, 123 if site.chance(0.5) else None)
    clocks.at(site.throughout(site.between(2, 1024), most=30)).packet(payload=48).packet(
        payload=48, back=True
    )
    checks = site.throughout(site.between(1, 300))
    ping(site, checks, device, site.pick(site.gateway, site.outsider()), site.count(8, 64), site.chance(0.8))
    look_up(site, site.throughout(site.between(1, 300), site.between(0.01, 1)), device)


def discovery(site: Scene, count: int | None = None) -> None:
    """mDNS, SSDP and vendors' broadcasts. Each answer to a search is a flow that nobody answers."""
    devices = site.devices(count or site.count(1, 8))
    for group, port in ((MDNS_GROUP, 5353), (SSDP_GROUP, 1900), (BROADCAST, site.count(137, 60_000))):
        rounds = site.throughout(site.between(1, 120), 0.3, most=max(1000 // len(devices), 1))
        times = (rounds[:, None] + site.rng.uniform(0, 5, len(devices))).ravel()
        notices = site.open(
            times, np.tile(devices, len(rounds)), group, port, UDP, port if site.chance(0.6) else None
        )
        notices.at(site.ticks(0, site.count(1, 12), 0.02)).packet(payload=site.count(40, 500))
    seeker = site.device()
    for start in site.throughout(site.between(5, 200), most=25):
        port = int(site.ephemeral(1)[0])
        site.open(start, seeker, SSDP_GROUP, 1900, UDP, port).packet(payload=site.count(90, 170))
        answers = site.open(start + site.rng.random(len(devices)), devices, seeker, port, UDP)
        answers.at(site.ticks(0, site.count(1, 6), 0.05)).packet(payload=site.count(200, 450))


BEHAVIOURS = (browsing, sensors, keep_alives, udp_heartbeats, cloud_reports, housekeeping, discovery)


def background(site: Scene, behaviours: int) -> None:
    for index in site.rng.integers(len(BEHAVIOURS), size=behaviours):
        BEHAVIOURS[index](site)
