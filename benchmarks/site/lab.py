"""The site that a situation plays on, and the list of situations."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.site import services
from benchmarks.site.network import CLOUD, DEAD, NETWORKS, LabHost
from benchmarks.site.services import PASSWORD, USER, VENDOR


class Attack(NamedTuple):
    """A row of the manifest. For a beacon or a tunnel, the victim is the device that runs it."""

    label: str
    attackers: str
    victims: str
    attacker_macs: str = ""


class Lab:
    """A gateway, a server with a website and a broker, the internet, and five devices that use them."""

    def __init__(self, version: int, dhcp: bool) -> None:
        self.version = version
        self.gateway, self.server, self.laptop = self.host(1), self.host(10), self.host(66)
        self.gateway.plug("eth1", "wan", 1)
        self.internet = self.outsider(2)
        self.gateway.do(
            "echo 1 | tee /proc/sys/net/ipv4/ip_forward > /proc/sys/net/ipv6/conf/all/forwarding;"
            f"ip route add default via {self.internet.ipv4}; ip route add default via {self.internet.ipv6}"
        )
        self.internet.do(
            f"ip route add local {CLOUD[0]}0/24 dev lo; ip route add local {CLOUD[1]}/64 dev lo;"
            f"ip address add {CLOUD[1]}10 dev lo; echo 1 > /proc/sys/net/ipv6/ip_nonlocal_bind;"
            f"ip route add blackhole {DEAD[0]}0/24; ip route add blackhole {DEAD[1]}/64"
        )
        services.make_account()
        services.gateway_services(self.gateway, self.internet, dhcp)
        services.web(self.internet)
        services.web(self.server)
        self.broker = services.mqtt(self.server)
        self.login = f"-h {self.server.ip} -u {USER} -P {PASSWORD}"  # for Mosquitto's clients
        self.devices = [self.host(number) for number in range(21, 26)]
        time.sleep(2)  # IPv6 checks that its addresses are free

    def host(self, number: int) -> LabHost:
        return LabHost("lan", number, self.version)

    def outsider(self, number: int) -> LabHost:
        return LabHost("wan", number, self.version)

    def lan(self, number: object) -> str:
        return f"{NETWORKS['lan'][self.version == 6]}{number}"

    def cloud(self, number: object) -> str:
        return f"{CLOUD[self.version == 6]}{number}"

    def dead(self, number: object) -> str:
        return f"{DEAD[self.version == 6]}{number}"

    def by_laptop(self, label: str, victims: str | None = None) -> Attack:
        return Attack(label, self.laptop.addresses, victims or self.server.addresses, self.laptop.mac)

    def start_devices(self) -> None:
        server, cloud = self.server, f"curl -sk{self.version}o /dev/null"
        habits = {
            "plug": f"while echo $RANDOM; do sleep 3; done | mosquitto_pub {self.login} -t plug/power -l",
            "panel": forever(f"busybox wget -qO /dev/null http://{server.url}/", "$((2 + RANDOM % 5))"),
            "monitor": f"ping -qi 2 {server.ip} & "
            + forever(f"for port in 22 23 80 1883; do : </dev/tcp/{server.ip}/$port; done", "10"),
            "speaker": forever(f"{cloud} https://cdn$((RANDOM % 4)).{VENDOR}/", "$((4 + RANDOM % 12))"),
            "hub": f"mosquitto_sub {self.login} -k 20 -t plug/power & "
            + forever(f"{cloud} https://api.{VENDOR}/status", "30"),
        }
        for device, (name, habit) in zip(self.devices, habits.items(), strict=True):
            device.start(f"{lease(name, device.ipv4)} & {habit}")


def lease(name: str, address: str = "", interface: str = "eth0") -> str:
    """A DHCP exchange that leaves the host's address as it is."""
    return f"busybox udhcpc -fqn -i {interface} -s /bin/true -x hostname:{name} {address and '-r ' + address}"


def forever(command: str, pause: str) -> str:
    return f"while true; do {command}; sleep {pause}; done"


def repeat(count: int, command: str, pause: object = 0) -> str:
    """The command can use $n, which counts from 1."""
    return f"for n in $(seq {count}); do {command}; sleep {pause}; done; wait"


Play = Callable[[Lab], Attack | None]


@dataclass(frozen=True)
class Situation:
    play: Play  # its docstring is the manifest's detail
    version: int  # of IP
    snap_length: int
    dhcp: bool  # whether the gateway serves it
    slow: bool  # takes minutes, so it starts first


SITUATIONS: dict[str, Situation] = {}


def situation(
    *versions: int, snap_length: int = 2000, dhcp: bool = True, slow: bool = False
) -> Callable[[Play], Play]:
    def register(play: Play) -> Play:
        for version in versions:
            SITUATIONS[f"{play.__name__}_v{version}"] = Situation(play, version, snap_length, dhcp, slow)
        return play

    return register
