"""From what an operator types to a device, a mute or a block."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from typing import NamedTuple

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import ANOMALY, FLOOD, SPOOFING, attack_class, family
from edge_ids.settings import values
from edge_ids.site.device import Device
from edge_ids.site.store import history
from edge_ids.site.store.database import Database
from edge_ids.site.store.decisions import Block, Mute, now
from edge_ids.site.store.history import HistoryFilter, StoredIncident

NO_ADDRESS = "0.0.0.0"


class Host(NamedTuple):
    """What was typed, and the device that it stands for, if one is known."""

    address: str | None = None
    mac: str | None = None
    device: Device | None = None

    def incidents(self) -> HistoryFilter:
        """A router's MAC is on the packets of all hosts behind it, so it goes by its addresses."""
        typed, device = (self.address,) if self.address else (), self.device
        if device and (device.router or not device.mac):
            return HistoryFilter(addresses=(*typed, *device.addresses))
        return HistoryFilter(mac=device.mac if device else self.mac, addresses=typed)


def find_host(devices: Sequence[Device], typed: str) -> Host | None:
    """By MAC, address or name, in any letter case."""
    text = typed.strip()
    with suppress(ValueError):
        mac = values.mac(text).hex(":")
        return Host(mac=mac, device=next((each for each in devices if each.mac == mac), None))
    with suppress(ValueError):
        address = str(ip_address(text.strip("[]").partition("%")[0]))
        holders = [each for each in devices if address in each.addresses]
        return Host(address, device=max(holders, key=lambda each: each.last_seen, default=None))
    # A device can call itself anything, so a name from the settings comes first.
    wanted = _plain(text)
    named = [each for each in devices if _plain(each.given_name) == wanted] or [
        each for each in devices if wanted in (_plain(each.dhcp_name), _plain(each.mdns_name))
    ]
    if not wanted or not named:
        return None
    if len(named) > 1:
        keys = ", ".join(each.key for each in named[:5])
        raise EdgeIdsError(f"{len(named)} devices are called {text!r}; give one of {keys}.")
    return Host(device=named[0])


def require_host(devices: Sequence[Device], typed: str) -> Host:
    if host := find_host(devices, typed):
        return host
    raise EdgeIdsError(f"{typed!r} is no MAC, address or device name; 'edge-ids devices' lists them.")


def _plain(name: str | None) -> str:
    return (name or "").casefold().strip().removesuffix(".local")


def _is_spoofing(incident: StoredIncident) -> bool:
    """It is known by its sender's MAC alone: it crosses no router, and the addresses in it are forged."""
    return incident.attack_class == SPOOFING.name


def _has_one_source(incident: StoredIncident) -> bool:
    return not incident.background and (incident.sources <= 1 or _is_spoofing(incident))


def _own_mac(incident: StoredIncident, devices: Sequence[Device]) -> str | None:
    """The source's MAC, unless it is that of a router which only passed the packets on."""
    if _is_spoofing(incident) or not incident.src_mac:
        return incident.src_mac
    device = next((each for each in devices if each.mac == incident.src_mac), None)
    if not device or device.router:
        return None
    return device.mac if incident.src_ip in (NO_ADDRESS, *device.addresses) or not incident.outside else None


def objection_to_mute(incident: StoredIncident) -> str | None:
    if incident.background or not (_has_one_source(incident) or incident.targets <= 1):
        return (
            f"Incident {incident.short_id} sums up many sources, so a mute would hide real attackers too; "
            "write an ignore rule for the networks that you trust."
        )
    return None


def mute_of(incident: StoredIncident, devices: Sequence[Device], seconds: float | None) -> Mute:
    """As narrow as the incident: of several sources, targets or ports, only that part is left open."""
    if objection := objection_to_mute(incident):
        raise EdgeIdsError(objection)
    has_one_source = _has_one_source(incident)
    has_one_target = incident.targets <= 1 and not _is_spoofing(incident)
    mac = _own_mac(incident, devices) if has_one_source else None
    # The name lasts where a cloud changes its addresses.
    is_by_name = attack_class(incident.attack_class).outbound or incident.attack_class == ANOMALY.name
    domain = incident.domain if is_by_name else None
    return Mute(
        incident_id=incident.incident_id,
        attack_class=incident.attack_class,
        src_mac=mac,
        src_ip=incident.src_ip if has_one_source and not mac else None,
        src_name=incident.src_name if has_one_source else None,
        dest_ip=incident.dest_ip if has_one_target and not domain else None,
        domain=domain,
        dest_port=None if _is_spoofing(incident) else incident.dest_port,
        since=now(),
        until=now() + round(1000 * seconds) if seconds else None,
    )


def objection_to_block(incident: StoredIncident) -> str | None:
    if not _has_one_source(incident):
        cause = "has several sources"
    elif incident.forgeable and family(incident.attack_class) == FLOOD:
        cause = "is a flood whose source may be forged"
    else:
        return None
    sender = f"the MAC {incident.src_mac}" if incident.src_mac else "no known MAC"
    return (
        f"Incident {incident.short_id} {cause}, so it names nobody to block. Its busiest flow came from "
        f"{incident.src_ip} with {sender}; if you are sure of either, give that to 'edge-ids block'."
    )


def blocks_of(database: Database, devices: Sequence[Device], typed: str, seconds: float) -> list[Block]:
    """A device is blocked by its MAC, which lasts across leases and spares the next holder of its address."""
    new, host = partial(Block, since=now(), until=now() + round(1000 * seconds)), find_host(devices, typed)
    # A device that names itself after an incident must not draw the block on itself, or away from another.
    if (not host or not (host.address or host.mac)) and (incident := history.matching(database, typed)):
        if objection := objection_to_block(incident):
            raise EdgeIdsError(objection)
        mac = _own_mac(incident, devices)
        name = incident.src_name or (incident.src_ip if mac and incident.src_ip != NO_ADDRESS else None)
        return [
            new(
                address=None if mac else incident.src_ip, mac=mac, name=name, incident_id=incident.incident_id
            )
        ]
    if not host and "/" in typed:
        raise EdgeIdsError(f"{typed!r} is a network; give one address, or use the firewall itself.")
    if not host:
        raise EdgeIdsError(f"{typed!r} is no incident, device, address or MAC; see 'edge-ids incidents'.")
    device = host.device
    name = device.name if device else None
    if host.address or not device:
        return [new(address=host.address, mac=host.mac, name=name)]
    if device.mac:
        return [new(mac=device.mac, name=name or next(iter(device.addresses), None))]
    return [new(address=address, name=name) for address in device.addresses]
