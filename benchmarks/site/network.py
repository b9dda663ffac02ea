"""Hosts and cables. All of it lives inside the namespaces of one recording, and ends with them.

    hosts of the LAN -- bridge `lan` -- gateway -- bridge `wan` -- internet, and other outside hosts

The capture is taken on `lan`, as from a mirror port. The only routes lead to these hosts.
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

FOLDER = Path("/run/site")
NETWORKS = {"lan": ("192.168.60.", "fd00:60::"), "wan": ("198.51.100.", "2001:db8:100::")}
CLOUD = ("203.0.113.", "2001:db8:113::")  # the internet host answers at every address of these
DEAD = ("192.0.2.", "2001:db8:2::")  # and drops what is sent to these
_LONGEST_COMMAND_SECONDS = 300


def shell(script: str) -> None:
    subprocess.run(["bash", "-ec", script], check=True, stdout=subprocess.DEVNULL)


class Process:
    def __init__(self, host: "LabHost", script: str) -> None:
        self._script = script
        with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                ["nsenter", f"--net=/run/netns/{host.name}", "bash", "-c", script],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=FOLDER,
            )

    def wait(self, expect: str, times: int = 1) -> None:
        """A label is only true if the program did its job, which its output must show."""
        self._process.wait(_LONGEST_COMMAND_SECONDS)
        output = self._log.read_text(errors="replace")
        if (found := len(re.findall(expect, output, re.MULTILINE))) < times:
            raise RuntimeError(
                f"{self._script}\nprinted {expect!r} {found} of {times} times:\n{output[-900:]}"
            )

    def ready(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 60
        while not is_ready():
            if self._process.poll() or time.monotonic() > deadline:
                raise RuntimeError(f"{self._script}\ndid not start:\n{self._log.read_text()[-900:]}")
            time.sleep(0.3)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()


class LabHost:
    def __init__(self, bridge: str, number: int, version: int) -> None:
        self.name = f"{bridge}{number}"
        self.mac = _mac(bridge, number)
        self.ipv4, self.ipv6 = (f"{prefix}{number}" for prefix in NETWORKS[bridge])
        self.link_local = f"fe80::ff:fe00:{self.mac[-5:].replace(':', '')}"
        self.ip = self.ipv6 if version == 6 else self.ipv4  # the one that the situation uses
        self.url = bracketed(self.ip)
        shell(f"ip netns add {self.name}")
        self.do("ip link set lo up; echo 0 > /proc/sys/net/ipv6/conf/default/autoconf")
        self.plug("eth0", bridge, number)
        if number != 1:
            self.do("; ".join(f"ip route add default via {prefix}1 metric 9" for prefix in NETWORKS[bridge]))

    @property
    def addresses(self) -> str:
        return f"{self.ipv4} {self.ipv6} {self.link_local}"

    def plug(self, interface: str, bridge: str, number: int) -> None:
        port, (ipv4, ipv6) = f"to-{bridge}{number}", NETWORKS[bridge]
        shell(
            f"ip link add name {port} up master {bridge} type veth "
            f"peer name {interface} address {_mac(bridge, number)} netns {self.name}"
        )
        # Without offloads, frames have the sizes and checksums that a cable would carry.
        self.do(
            f"ethtool -K {interface} tx off tso off gso off; ip link set {interface} up;"
            f"ip address add {ipv4}{number}/24 dev {interface};"
            f"ip address add {ipv6}{number}/64 dev {interface} nodad"
        )

    def start(self, script: str) -> Process:
        return Process(self, script)

    def run(self, script: str, expect: str, times: int = 1) -> None:
        self.start(script).wait(expect, times)

    def do(self, script: str) -> None:
        self.run(f"set -e; {script}; echo finished", "finished$")

    def serve(self, command: str, port: int) -> Process:
        """Start a server, and wait until it listens."""
        process = self.start(f"exec {command}")
        ask = ["nsenter", f"--net=/run/netns/{self.name}", "ss", "-Hltun", f"sport = {port}"]
        process.ready(lambda: bool(subprocess.check_output(ask)))
        return process


def make_bridges() -> None:
    """And keep what the programs write, accounts included, away from the real machine."""
    shell(f"""
        mount -t tmpfs site /run; mount -t tmpfs site /tmp; mkdir -p {FOLDER}
        for name in etc var; do
            mkdir /run/$name.new /run/$name.work
            mount -t overlay site -o lowerdir=/$name,upperdir=/run/$name.new,workdir=/run/$name.work /$name
        done
        rm -f /etc/resolv.conf; echo nameserver {NETWORKS["lan"][0]}1 > /etc/resolv.conf
        echo 127.0.0.1 localhost $(hostname) > /etc/hosts
        echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
        for bridge in lan wan; do ip link add name $bridge up type bridge mcast_snooping 0; done
    """)


def bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def _mac(bridge: str, number: int) -> str:
    return f"02:00:00:00:{60 if bridge == 'lan' else 10}:{number:02x}"
