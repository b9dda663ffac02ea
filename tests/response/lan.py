"""A gateway that bridges two devices, and routes them to an upstream host."""

import socket
import threading
from contextlib import ExitStack, closing, suppress

from tests.support.network import Host

WEB_PORT = 80
GATEWAY_MAC, UPSTREAM_MAC = "02:00:00:00:00:01", "02:00:00:00:01:02"


class Lan(ExitStack):
    def __init__(self, bridged=True):
        """Unless `bridged`, the suspect alone is on a plain interface, which keeps the name br0."""
        super().__init__()
        addresses = "10.77.0.1", "10.77.0.2", "10.77.0.3", "10.78.0.2"
        self.hosts = [self.enter_context(closing(Host(address))) for address in addresses]
        self.gateway, self.suspect, self.neighbour, self.upstream = self.hosts
        self.suspect.mac, self.neighbour.mac = "02:00:00:00:00:02", "02:00:00:00:00:03"
        gateway = self.gateway
        if bridged:
            gateway.ip("link add br0 type bridge")
        for port, host in (
            {"lan1": self.suspect, "lan2": self.neighbour}.items() if bridged else [("br0", self.suspect)]
        ):
            self._plug(port, host, host.mac, "10.77.0.1")
            gateway.ip(*[f"link set {port} master br0"] * bridged)
        gateway.ip(f"link set br0 address {GATEWAY_MAC} up", "address add 10.77.0.1/24 dev br0")
        self._plug("wan", self.upstream, UPSTREAM_MAC, "10.78.0.1")
        gateway.ip("address add 10.78.0.1/24 dev wan", "route add default via 10.78.0.2")
        # A server on the Internet, as seen from the site.
        self.upstream.ip("address add 198.51.100.7/32 dev lo")
        self.set(gateway, "ipv4/ip_forward", 1)
        for host in self.hosts:
            self._serve(host)

    def _plug(self, port, host, mac, router):
        self.gateway.ip(f"link add {port} type veth peer name eth0 netns {host.path}", f"link set {port} up")
        host.ip(
            f"link set eth0 address {mac} up",
            f"address add {host.address}/24 dev eth0",
            f"route add default via {router}",
        )

    @staticmethod
    def set(host, name, value):
        with host.entered(), open(f"/proc/sys/net/{name}", "w") as file:  # noqa: PTH123
            file.write(str(value))

    def _serve(self, host):
        """A web server that refuses every login."""
        with host.entered():
            server = socket.create_server(("", WEB_PORT), family=socket.AF_INET6, dualstack_ipv6=True)
        self.enter_context(server)
        self.callback(server.shutdown, socket.SHUT_RDWR)

        def refuse():
            with suppress(OSError):
                while True:
                    with server.accept()[0] as caller, suppress(OSError):
                        caller.settimeout(1)
                        caller.recv(1000)
                        caller.sendall(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")

        threading.Thread(target=refuse, daemon=True).start()

    def reaches(self, host, address, seconds=10):
        with host.entered(), suppress(OSError), socket.create_connection((address, WEB_PORT), seconds):
            return True
        return False

    def is_cut_off(self, host, address):
        return not self.reaches(host, address, 0.2)

    def guess(self, host, address, password="guess", tries=60):
        with host.entered(), suppress(OSError):
            for number in range(tries):
                with socket.create_connection((address, WEB_PORT), 2) as login:
                    headers = f"Authorization: Basic YTpi{number:04}\r\nHost: camera"
                    login.sendall(f"GET /?password={password}{number} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
                    login.recv(1000)
