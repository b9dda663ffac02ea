"""Blocks as elements of nftables sets. The kernel lets them expire, so no crash leaves a host cut off."""

import json
from collections.abc import Iterable
from ipaddress import ip_address
from typing import Any

from edge_ids.errors import EdgeIdsError
from edge_ids.response.system import run
from edge_ids.settings import values
from edge_ids.site.store.decisions import MAX_BLOCKS, Block, now

Line = tuple[str, str]  # of a command: what comes before the table, and what after

TABLE = "edge_ids"
_SETS = {
    "macs": "ether_addr",
    "ipv4": "ipv4_addr",
    "ipv6": "ipv6_addr",
    "ipv4_pairs": "ether_addr . ipv4_addr",
    "ipv6_pairs": "ether_addr . ipv6_addr",
}
_FROM = (
    "ether saddr @macs",
    "ip saddr @ipv4",
    "ip6 saddr @ipv6",
    "ether saddr . ip saddr @ipv4_pairs",
    "ether saddr . ip6 saddr @ipv6_pairs",
)
_TO = ("ip daddr @ipv4", "ip6 daddr @ipv6")
# Senders are dropped before connection tracking, and receivers after NAT has given them their address.
# A drop is final, whatever another table accepts.
_CHAINS: dict[str, dict[tuple[str, int], tuple[str, ...]]] = {
    "inet": {("prerouting", -310): _FROM, ("postrouting", 0): _TO},
    "bridge": {("prerouting", -310): (*_FROM, *_TO, "ether daddr @macs")},
    "arp": {("input", 0): _FROM[:1]},
}


def place(blocks: Iterable[Block]) -> None:
    """In one transaction. A block that stands already gets its new time."""
    _change([line for block in blocks for line in _lines(block, max(block.until - now(), 1))])


def lift(blocks: Iterable[Block]) -> None:
    _change([line for block in blocks for line in _lines(block, 0)])


def empty() -> None:
    _change([("flush set", name) for name in _SETS])


def in_force() -> list[Block]:
    """What the kernel has. After a restart, or with a failing disk, the store may say otherwise."""
    blocks = []
    for each in _listed_sets():
        for element in each.get("elem", ()):
            timed = element.get("elem") if isinstance(element, dict) else None
            if not timed:  # with no time, so someone else put it there
                continue
            mac, address = _mac_and_address(each["name"], timed["val"])
            until = now() + 1000 * timed.get("expires", 0)
            blocks.append(
                Block(address=address, mac=mac, since=until - 1000 * timed.get("timeout", 0), until=until)
            )
    return blocks


def _mac_and_address(set_name: str, value: Any) -> tuple[str | None, str | None]:
    if set_name.endswith("pairs"):
        return value["concat"][0], value["concat"][1]
    return (value, None) if set_name == "macs" else (None, value)


def is_set_up() -> bool:
    return bool(_listed_sets())


def _listed_sets() -> list[dict[str, Any]]:
    entries = json.loads(run("nft", "--json", "list", "sets", "inet"))["nftables"]
    return [entry["set"] for entry in entries if entry.get("set", {}).get("table") == TABLE]


def _change(changes: list[Line]) -> None:
    try:
        run("nft", "--file", "-", script=_script(_CHAINS, changes))
    except EdgeIdsError:
        # A small kernel may have only the inet family, which is enough where nothing is bridged.
        if any(json.loads(run("ip", "--json", "link", "show", "type", "bridge"))):
            raise
        run("nft", "--file", "-", script=_script(["inet"], changes))


def _script(families: Iterable[str], changes: list[Line]) -> str:
    lines = []
    for family in families:
        lines += _table(family) + [f"{verb} {family} {TABLE} {rest}" for verb, rest in changes]
    return "\n".join(lines) + "\n"


def _lines(block: Block, ms: int) -> list[Line]:
    name, element = _element(block)
    # Deleting what is not there fails, and adding what is there leaves its time as it was.
    lines = [(verb, f"{name} {{ {element} }}") for verb in ("add element", "delete element")]
    days, seconds = divmod(-(-ms // 1000), 86_400)  # nft takes no number above eight digits
    return [*lines, ("add element", f"{name} {{ {element} timeout {days}d{seconds}s }}")] if ms else lines


def _table(family: str) -> list[str]:
    table = f"{family} {TABLE}"
    lines = [f"add table {table}"]
    for name, kind in _SETS.items():
        lines.append(f"add set {table} {name} {{ type {kind}; flags timeout; size {4 * MAX_BLOCKS}; }}")
    for (hook, priority), matches in _CHAINS[family].items():
        lines.append(f"add chain {table} {hook} {{ type filter hook {hook} priority {priority}; }}")
        lines.append(f"flush chain {table} {hook}")
        lines += [f"add rule {table} {hook} {match} drop" for match in matches]
    return lines


def _element(block: Block) -> tuple[str, str]:
    """Its set, and its text. That is written anew from the parsed bytes, so nothing else reaches nft."""
    mac = values.mac(block.mac).hex(":") if block.mac else None
    if not block.address:
        return "macs", str(mac)
    address = ip_address(ip_address(block.address).packed)
    if mac:
        return f"ipv{address.version}_pairs", f"{mac} . {address}"
    return f"ipv{address.version}", str(address)
