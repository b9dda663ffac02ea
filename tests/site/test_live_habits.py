"""The real daemon, dnsmasq and udhcpc, in network namespaces."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from tests.site.household import DAY, HOUR, ROUTER, Household, device, remote
from tests.support.daemon import COMMAND, Daemon
from tests.support.network import Host
from tests.support.waiting import until

PLUG, HEIR, CLOUD = device(20), device(21), remote("52.1.0.7")
NEW_LEASE, NEW_IPV6, ROUTER_IPV6 = "192.168.1.99", "2a02:1:2:3::77", "2a02:1:2:3::1"


@pytest.fixture
def stack():
    if not all(map(shutil.which, ("ip", "dnsmasq", "busybox"))):
        pytest.skip("needs iproute2, dnsmasq and busybox")
    with ExitStack() as made:
        yield made


def knock(host, address, port):
    with host.entered(), suppress(ConnectionRefusedError):
        socket.create_connection((address, port), 5).close()


def become(host, node, name):
    """Takes the node's MAC, and the address that the router leases to it."""
    host.ip("address flush dev eth0", f"link set eth0 address {node.mac}")
    with host.entered():
        client = f"busybox udhcpc -fqn -i eth0 -s /bin/true -x hostname:{name}"
        subprocess.run(client.split(), check=True, capture_output=True, timeout=30)
    host.ip(f"address add {node.address}/24 dev eth0")


def test_habits_follow_a_device_through_new_addresses_and_a_crash(stack, tmp_path):
    def stored(mac):
        listing = subprocess.run([COMMAND, "devices", "--json", "--state-dir", state], capture_output=True)
        return {each["mac"]: each for each in map(json.loads, listing.stdout.splitlines())}.get(mac, {})

    def start():
        daemon = Daemon(gateway, tmp_path, "-i", "eth0")
        stack.callback(daemon.kill)
        daemon.report()
        return daemon

    state, past = tmp_path / "state", Household(int(time.time()) - 2 * DAY - HOUR)
    for moment in range(0, 2 * DAY, HOUR):
        past.call(moment, PLUG, CLOUD)
    subprocess.run([COMMAND, "replay", past.write(tmp_path / "past.pcap"), "--keep", state], check=True)

    gateway, plug = (stack.enter_context(closing(Host(node.address))) for node in (ROUTER, PLUG))
    gateway.cable(plug)
    for host in (gateway, plug):
        with host.entered():
            Path("/proc/sys/net/ipv6/conf/eth0/disable_ipv6").write_text("0")
    gateway.ip(f"link set eth0 address {ROUTER.mac}", f"address add {ROUTER_IPV6}/64 dev eth0 nodad")
    options = "--no-daemon --conf-file=/dev/null --port=0 --leasefile-ro --dhcp-range=192.168.1.0,static"
    leases = f"--dhcp-host={PLUG.mac},{NEW_LEASE} --dhcp-host={HEIR.mac},{PLUG.address}"
    with gateway.entered():
        server = stack.enter_context(
            subprocess.Popen(f"dnsmasq {options} {leases}".split(), stderr=subprocess.DEVNULL)
        )
    stack.callback(server.kill)

    daemon = start()
    become(plug, PLUG._replace(address=NEW_LEASE), "kitchen-plug")
    until(lambda: NEW_LEASE in stored(PLUG.mac)["addresses"])
    daemon.kill()

    daemon = start()
    become(plug, HEIR._replace(address=PLUG.address), "new-lamp")
    knock(plug, ROUTER.address, 23)
    until(lambda: PLUG.address in stored(HEIR.mac).get("addresses", ()))
    plug.ip(
        "address flush dev eth0",
        f"link set eth0 address {PLUG.mac}",
        f"address add {NEW_IPV6}/64 dev eth0 nodad",
    )
    knock(plug, ROUTER_IPV6, 22)
    until(daemon.records)
    daemon.stop()

    (alert,) = daemon.records()
    metadata = alert["alert"]["metadata"]
    assert (alert["src_ip"], metadata["class"], metadata["src_name"]) == (
        NEW_IPV6,
        ["anomaly"],
        ["kitchen-plug"],
    )
    assert (stored(PLUG.mac)["habits"], stored(HEIR.mac)["habits"]) == ("settled", "learning")
    assert {NEW_LEASE, NEW_IPV6} <= set(stored(PLUG.mac)["addresses"]) - {PLUG.address}
