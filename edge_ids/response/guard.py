"""Who must never be cut off: the gateway, whatever it depends on, and those that the settings name."""

import json
import re
import socket
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edge_ids.batch.addresses import Network
from edge_ids.response.system import run
from edge_ids.settings import Settings, values
from edge_ids.site.store.decisions import Block

# The later files name the real servers where the first names only a cache on this machine.
RESOLVER_FILES = (
    "/etc/resolv.conf",
    "/run/systemd/resolve/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/dnsmasq/resolv.conf",
)
_GATEWAY, _ROUTER = "this gateway", "a router of this gateway"
_NO_HOST = ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "::ffff:0:0/96", "ff00::/8")


def _ip(*arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(run("ip", "--json", *arguments)))


def _network(address: str) -> Network:
    return ip_network(address.partition("%")[0], strict=False)


def spared_by(settings: Settings) -> dict[str, str]:
    """The role of each network, MAC or host name that the settings protect."""
    roles = dict.fromkeys(settings.trusted_server, "a trusted_server")
    roles |= dict.fromkeys(settings.never_block, "listed in never_block")
    spared = {host.hex(":") if isinstance(host, bytes) else str(host): role for host, role in roles.items()}
    return spared | ({settings.mqtt.host: "the broker"} if settings.mqtt else {})


class Guard:
    """Asks the kernel when it is made, so make a new one for each decision."""

    def __init__(self, spared: Mapping[str, str], watched: Collection[str] = ()) -> None:
        self._roles: dict[Network | bytes, str] = {}
        self._watched_networks: list[Network] = []
        self._unknown_broker: str | None = None
        self._protect(map(_network, _NO_HOST), "no single host")
        self._read_routes(watched)
        self._protect(_resolvers(), "the gateway's resolver")
        for host, role in spared.items():
            self._spare(host, role)
        self._read_neighbours()

    def passes_on(self, mac: str) -> bool:
        """Whether this MAC is on other hosts' packets too."""
        return self._roles.get(values.mac(mac)) in (_GATEWAY, _ROUTER)

    def aimed(self, block: Block) -> Block:
        """The frames of a host on another link carry a router's MAC, so only its address names it.

        A host on a watched link is seen with its own MAC, so there a router's MAC is forged.
        """
        if block.address and block.mac and self.passes_on(block.mac):
            address = ip_address(block.address)
            if not any(address in network for network in self._watched_networks):
                return replace(block, mac=None)
        return block

    def objection(self, block: Block) -> str | None:
        if block.address and (role := self._role_of(block.address)):
            return f"{block.address} is {role}"
        if block.mac:
            mac = values.mac(block.mac)
            if role := "no single host" if mac[0] & 1 or not any(mac) else self._roles.get(mac):
                return f"{block.mac} is {role}"
        if block.automatic and self._unknown_broker:
            return f"it might be the broker, as {self._unknown_broker} cannot be looked up"
        return None

    def _protect(self, hosts: Iterable[Network | bytes], role: str) -> None:
        for host in hosts:
            self._roles.setdefault(host, role)

    def _spare(self, host: str, role: str) -> None:
        try:
            self._protect([values.network_or_mac(host)], role)
        except ValueError:
            try:
                found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
                self._protect((_network(str(entry[4][0])) for entry in found), role)
            except (OSError, UnicodeError):
                self._unknown_broker = host

    def _role_of(self, text: str) -> str | None:
        address = ip_address(text)
        roles = self._roles.items()
        return next((role for host, role in roles if not isinstance(host, bytes) and address in host), None)

    def _read_routes(self, watched: Collection[str]) -> None:
        links = _ip("address", "show")
        in_view = _in_view(watched, links)
        for link in links:
            own = [_network(each["local"]) for each in link.get("addr_info", ()) if "local" in each]
            self._protect([*own, *_macs(link.get("address"))], _GATEWAY)
        for route in _ip("route", "show", "table", "all"):
            hops = [
                hop.get("gateway") or hop.get("via", {}).get("host") for hop in route.get("nexthops", [route])
            ]
            self._protect(map(_network, filter(None, hops)), _ROUTER)
            if route.get("type") == "broadcast":
                self._protect([_network(route["dst"])], "no single host")
            elif not any(hops) and route["dst"] != "default" and route.get("dev") in in_view:
                self._watched_networks.append(_network(route["dst"]))

    def _read_neighbours(self) -> None:
        """A protected host is protected under its MAC, and under every address that this MAC answers for."""
        neighbours = [
            (each["dst"], mac) for each in _ip("neighbour", "show") for mac in _macs(each.get("lladdr"))
        ]
        for address, mac in neighbours:
            if role := self._role_of(address):
                self._protect([mac], role)
        for address, mac in neighbours:
            if role := self._roles.get(mac):
                self._protect([_network(address)], role)


def _in_view(watched: Collection[str], links: list[dict[str, Any]]) -> set[str]:
    """The watched interfaces with the bridges and VLANs on top of them, or all if they are not known."""
    names, found = {link["ifname"] for link in links}, set(watched)
    if not found or not found <= names:  # such as "any"
        return names
    for _ in links:
        found |= {link["master"] for link in links if link["ifname"] in found and "master" in link}
        found |= {link["ifname"] for link in links if link.get("link") in found}
    return found


def _macs(text: str | None) -> list[bytes]:
    return [values.mac(text)] if text and re.fullmatch(r"(\w\w:){5}\w\w", text) else []


def _resolvers() -> list[Network]:
    found = []
    for path in RESOLVER_FILES:
        with suppress(OSError):
            for address in re.findall(r"(?m)^\s*nameserver\s+(\S+)", Path(path).read_text(errors="replace")):
                with suppress(ValueError):
                    found.append(_network(address))
    return found
