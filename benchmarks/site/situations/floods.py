"""Floods of bounded size, and honest traffic that is heavy, fast or insistent."""

import time

from benchmarks.site import services
from benchmarks.site.lab import Attack, Lab, repeat, situation
from benchmarks.site.network import bracketed
from benchmarks.site.services import VENDOR

HEADERS = 128  # a snap length for traffic whose payloads are filler


@situation(4)
def syn_flood(site: Lab) -> Attack:
    """hping3 sends 15,000 SYNs to the website"""
    site.laptop.run(f"hping3 -q -S -p 80 -i u500 -c 15000 {site.server.ip}", "packets transmitted")
    return site.by_laptop("dos")


@situation(4)
def spoofed_syn_flood(site: Lab) -> Attack:
    """hping3 sends 15,000 SYNs from the internet, with random sources"""
    site.outsider(66).run(
        f"hping3 -q -S -p 443 --rand-source -i u500 -c 15000 {site.server.ip}", "transmitted"
    )
    return Attack("ddos", "", site.server.addresses)


@situation(4, 6, snap_length=HEADERS)
def ping_flood(site: Lab) -> Attack:
    """ping sends 20,000 requests of 1,000 bytes, 2,000 a second"""
    site.laptop.run(
        repeat(100, f"ping -qf -c 200 -s 1000 {site.server.ip}", 0.1), "200 packets transmitted", 100
    )
    return site.by_laptop("dos")


@situation(4, 6, snap_length=HEADERS)
def outbound_udp_flood(site: Lab) -> Attack:
    """a device sends 30,000 datagrams of 1,000 bytes to a silent host on the internet"""
    send = f"socat -u -b 1000 /dev/urandom,readbytes=300000 UDP:{bracketed(site.dead(7))}:80 && echo sent"
    site.laptop.run(repeat(100, send, 0.1), "sent", 100)
    return site.by_laptop("dos", site.dead(7))


@situation(4, 6, snap_length=HEADERS * 2)
def http_flood(site: Lab) -> Attack:
    """ApacheBench makes 6,000 requests, a connection each and 50 at a time"""
    site.laptop.run(repeat(20, f"ab -q -n 300 -c 50 http://{site.server.url}/status", 0.5), "Complete", 20)
    return site.by_laptop("dos")


@situation(4, slow=True)
def slow_headers(site: Lab) -> Attack:
    """slowhttptest opens 400 connections, 8 a second, and never ends their headers"""
    site.laptop.run(f"slowhttptest -H -c 400 -r 8 -i 10 -l 70 -u http://{site.server.url}/", "Test ended")
    return site.by_laptop("dos")


@situation(4, 6, snap_length=HEADERS * 2)
def mqtt_publish_flood(site: Lab) -> Attack:
    """one client publishes 40,000 messages, 2,000 a second"""
    lines = repeat(200, "seq -f %0100g 200", 0.1)
    site.laptop.run(f"({lines}) | mosquitto_pub {site.login} -t junk -l && echo sent", "sent")
    return site.by_laptop("dos")


@situation(4, 6, snap_length=HEADERS * 2)
def iperf(site: Lab) -> None:
    """iperf3 by TCP in 4 streams, in reverse, and by UDP, each at 30 Mbit/s for 6 s"""
    site.server.serve("iperf3 --server", 5201)
    for way in ("-P 4 -b 7.5M", "-R -b 30M", "-u -b 30M"):
        site.laptop.run(f"sleep 1; iperf3 -c {site.server.ip} -t 6 --repeating-payload {way}", "receiver")


@situation(4, snap_length=HEADERS * 4)
def firmware_downloads(site: Lab) -> None:
    """five devices fetch 12 MB each by HTTPS at once"""
    fetch = f"curl -sk4 --limit-rate 1M -w %{{http_code}} -o /dev/null https://updates.{VENDOR}/firmware"
    for download in [device.start(fetch) for device in site.devices]:
        download.wait("200")


@situation(4, 6)
def fast_polling(site: Lab) -> None:
    """HTTP and Modbus are each polled ten times a second, a connection each"""
    services.echo(site.server, 502)
    modbus = site.host(30).start(repeat(250, f"mbpoll -1 -r 7 {site.server.ip} $n", 0.07))
    site.laptop.run(repeat(300, f"busybox wget -qO- http://{site.server.url}/status", 0.1), "power", 300)
    modbus.wait("Written 1", 250)


@situation(4, 6)
def broker_restart(site: Lab) -> None:
    """40 devices retry each second while the broker is down for 25 s, and all reconnect"""
    clients = [site.host(number) for number in range(100, 140)]
    time.sleep(2)
    waiting = [client.start(f"mosquitto_sub {site.login} -t news -C 1 -W 120") for client in clients]
    time.sleep(10)
    site.broker.stop()
    time.sleep(25)
    services.mqtt(site.server)
    site.laptop.do(f"sleep 4; mosquitto_pub {site.login} -t news -r -m back")
    for client in waiting:
        client.wait("back")


@situation(4, snap_length=HEADERS)
def cameras_to_a_recorder(site: Lab) -> None:
    """16 cameras each stream 1 Mbit/s of UDP to one recorder, which sends nothing back"""
    site.server.serve("socat -u UDP-RECV:5004 /dev/null", 5004)
    stream = f"hping3 -q --udp --keep -s 5004 -p 5004 -d 1200 -i u10000 -c 2000 {site.server.ip}"
    for camera in [site.host(number).start(stream) for number in range(100, 116)]:
        camera.wait("2000 packets transmitted")


@situation(4, 6)
def retries_of_dead_servers(site: Lab) -> None:
    """an app tries four silent servers, and a device a refusing port, for 40 s"""
    urls = " ".join(f"https://{bracketed(site.dead(number))}/" for number in range(1, 5))
    refused = site.host(30).start(repeat(80, f": </dev/tcp/{site.server.ip}/502", 0.5))
    site.laptop.run(repeat(10, f"curl -sSZ --connect-timeout 4 {urls}"), r"\(28\)", 40)
    refused.wait("refused", 80)
