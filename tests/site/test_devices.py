import random
from functools import partial
from ipaddress import ip_address, ip_network

import msgspec
import numpy as np
import pytest

from edge_ids.site.device import Device
from edge_ids.site.devices import MAX_DEVICES, Devices
from edge_ids.site.vendors import vendor_of
from tests.builders import chatter, detect
from tests.site.household import DAY, HOUR, ROUTER, START, Household, Node, device, remote

PLUG, LAMP, CLOUD = device(20), device(21), remote("52.1.1.1")


def inventory(sensor):
    return {each.key: each.addresses for each in sensor.devices}


def test_a_device_keeps_its_identity_across_leases_and_privacy_addresses(sensor):
    home, watching = Household(), sensor()
    home.lease(0, PLUG, "kitchen-plug")
    home.call(1, PLUG, CLOUD)
    home.lease(100, moved := device(20, "192.168.1.99"))
    home.call(101, moved, CLOUD)
    for time, address in ((200, "2a02:1:2:3::aa"), (300, "2a02:1:2:3::bb")):
        home.call(time, device(20, address), remote("2600:1::1"))
    home.call(400, device(21, PLUG.address), CLOUD)
    watching.play(home)
    assert inventory(watching)[PLUG.mac] == ["2a02:1:2:3::bb", "2a02:1:2:3::aa", "192.168.1.99"]
    assert inventory(watching)[LAMP.mac] == [PLUG.address]
    plug = watching.devices.get(PLUG.mac)
    assert (plug.name, plug.first_seen // 1000 - START, plug.last_seen // 1000 - START) == (
        "kitchen-plug",
        0,
        300,
    )


@pytest.mark.parametrize("ttl", [63, 64])
def test_a_routers_mac_is_not_the_hosts_behind_it(sensor, ttl):
    home, watching = Household(), sensor()
    home.arp(0, ROUTER, PLUG)
    for number in (5, 6):
        home.call(number, Node(f"192.168.2.{number}", ROUTER.mac, ttl), PLUG, 80)
    home.call(10, PLUG, CLOUD)
    home.call(20, Node("192.168.2.5", ROUTER.mac, ttl), PLUG, 80)
    home.call(21, Node("192.168.2.6", ROUTER.mac, ttl), PLUG, 80)
    watching.play(home)
    assert inventory(watching) == {
        ROUTER.mac: [ROUTER.address],
        PLUG.mac: [PLUG.address],
        "192.168.2.5": ["192.168.2.5"],
        "192.168.2.6": ["192.168.2.6"],
    }


def test_a_forged_arp_reply_moves_no_address(sensor):
    home, watching = Household(), sensor()
    home.call(0, PLUG, CLOUD)
    home.arp(600, LAMP._replace(address=PLUG.address), ROUTER, answering=True)
    home.call(601, device(22), PLUG._replace(mac=LAMP.mac), 80)
    watching.play(home)
    assert watching.devices.holder(PLUG.address).mac == PLUG.mac


def test_a_flood_of_forged_macs_pushes_out_no_device_and_keeps_out_none(sensor):
    home, watching = Household(), sensor()
    home.call(0, PLUG, CLOUD)
    for number in range(3 * MAX_DEVICES):
        forged = Node(
            f"10.9.{number >> 8}.{number & 255}", f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}"
        )
        home.send(2 * HOUR + number / 200, forged, PLUG, (5000, 80), flags=2)
    home.call(2 * HOUR + 50, LAMP, CLOUD)
    watching.play(home)
    assert {PLUG.mac, LAMP.mac} < set(inventory(watching))
    assert len(watching.devices) <= MAX_DEVICES
    assert watching.pipeline.counters()["refused_devices"] > MAX_DEVICES
    announced = [each.mac for each in watching.devices.take_announcements(int)]
    assert LAMP.mac in announced
    assert len(announced) < 70 > len(watching.devices.take_changes(int).devices)


@pytest.mark.parametrize("batch", [1, 10**6])
def test_a_device_is_announced_once_the_site_is_known(sensor, batch):
    home, watching = Household(), sensor()
    for number, time in ((20, 0), (21, 1800), (22, 4000), (23, 3 * HOUR), (24, DAY)):
        home.lease(time, device(number), f"plug-{number}")
        home.call(time + 1, device(number), CLOUD)
    watching.play(home, batch)
    announced = watching.devices.take_announcements(int)
    assert [(each.name, each.addresses) for each in announced] == [
        ("plug-23", ["192.168.1.23"]),
        ("plug-24", ["192.168.1.24"]),
    ]
    assert watching.devices.take_announcements(int) == []


def test_a_given_name_comes_before_dhcp_and_that_before_mdns(sensor):
    home, camera = Household(), device(22)
    for node in (PLUG, LAMP, camera):
        home.announce_name(0, node, "by-mdns")
    for node in (PLUG, LAMP):
        home.lease(1, node, "by-dhcp")
    watching = sensor(device_names=((ip_network(PLUG.address), "Front door"),))
    watching.play(home)
    names = [
        watching.pipeline.site.name_of(ip_address(each.address), each.mac, 0) for each in (PLUG, LAMP, camera)
    ]
    assert names == ["Front door", "by-dhcp", "by-mdns"]


def test_the_home_network_is_found_unless_it_is_set(sensor):
    home = Household()
    home.arp(0, public := device(30, "147.32.80.37"), ROUTER)
    home.call(1, device(31, "2a02:1:2:3::31"), device(32, "2a02:1:2:3::32"), 22)
    home.call(2, remote("2600:1::1"), device(32, "2a02:1:2:3::32"), 22)
    home.call(3, public, CLOUD)
    addresses = [
        ip_address(each)
        for each in (public.address, "2a02:1:2:3::77", "10.0.0.1", "2600:1::1", CLOUD.address)
    ]
    for given, expected in (((), [1, 1, 1, 0, 0]), ((ip_network("192.168.1.0/24"),), [0, 1, 0, 0, 0])):
        watching = sensor(home_networks=given)
        watching.play(home)
        assert [each in watching.pipeline.site.home for each in addresses] == expected


def test_records_come_back_whole_with_the_names_and_networks_in_them(sensor):
    home, first, second = Household().routine(PLUG), sensor(), sensor()
    home.call(5, device(20, "2a02:1:2:3::aa"), device(21, "2a02:1:2:3::bb"), 80)
    first.play(home)
    stored = msgspec.json.encode(first.devices.take_changes(int).devices)
    assert first.devices.take_changes(int) == ([], [])
    second.devices.restore(msgspec.json.decode(stored, type=list[Device]))
    assert {each.key: each for each in second.devices} == {each.key: each for each in first.devices}
    assert ip_address("2a02:1:2:3::1") in second.pipeline.site.home
    assert second.pipeline.site.domain_of(ip_address("52.1.47.7")) == "eu.api.vendor.example.com"


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_claimed_an_address_has_one_holder_and_the_store_keeps_up(seed):
    rng, devices, store, time = random.Random(seed), Devices(), {}, 10**12
    addresses = [f"10.0.{n % 2}.{n}" for n in range(8)] + [f"fd00::{n}" for n in range(12)]
    for _ in range(400):
        time += rng.choice([0, 10, 5000, 10**6, 10**9])
        address, mac = rng.choice(addresses), f"02:00:00:00:00:0{rng.randrange(6)}"
        rng.choices(
            [
                partial(devices.sight, address, rng.choice([mac, mac, None]), time, rng.random() < 0.5),
                partial(devices.claim, rng.choice([address, None]), mac, time, rng.random() < 0.3),
                partial(devices.mark_router, mac),
                partial(
                    devices.restore,
                    msgspec.json.decode(msgspec.json.encode([*store.values()]), type=list[Device]),
                ),
            ],
            [50, 30, 1, 1],
        )[0]()
        changes = devices.take_changes(int)
        store = {key: each for key, each in store.items() if key not in changes.removed}
        store |= {each.key: each for each in changes.devices}
        assert all(devices.holder(address) is each for each in devices for address in each.addresses)
        assert {key: each.addresses for key, each in store.items()} == {
            each.key: each.addresses for each in devices
        }


@pytest.mark.parametrize("seed", range(3))
def test_random_packets_over_days_raise_no_error(sensor, seed):
    stream = chatter(seed, 4000)
    stream["time"] += np.arange(4000) // 100 * 3 * 3_600_000
    stream["dst_port"] = np.random.default_rng(seed).choice([22, 53, 443, 9999, 50_000], 4000)
    watching = sensor()
    detect(watching.pipeline, stream, batch=500)
    assert any(each.settled for each in watching.devices)


def test_the_vendor_is_known_for_a_registered_mac_only():
    assert "Espressif" in vendor_of(PLUG.mac)
    assert vendor_of("26:6f:28:00:00:01") is vendor_of(None) is None
