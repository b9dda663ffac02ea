"""Words for the store's records. Names in them come from packets, so whoever shows them escapes them."""

from collections.abc import Mapping
from datetime import UTC, datetime

from edge_ids.incidents import wording
from edge_ids.site.device import ANY_SERVER, Contact, Device
from edge_ids.site.store.decisions import Block, Decided, Mute
from edge_ids.site.store.history import StoredIncident

SEVERITIES = {1: "high", 2: "medium", 3: "low"}
_DNS_PORT = 53
_LAST_SECOND = 253_402_128_000  # near the end of the year 9999; a damaged capture can claim any time


def milliseconds(timestamp: str) -> int:
    return round(1000 * datetime.fromisoformat(timestamp).timestamp())


def local(time: int | str) -> datetime:
    ms = milliseconds(time) if isinstance(time, str) else time
    return datetime.fromtimestamp(min(max(ms // 1000, 0), _LAST_SECOND), UTC).astimezone()


def moment(time: int | str) -> str:
    return f"{local(time):%Y-%m-%d %H:%M:%S}"


def lasted(incident: StoredIncident) -> str:
    return wording.span(milliseconds(incident.last_seen) - milliseconds(incident.first_seen))


def _named(address: str, name: str | None) -> str:
    return f"{address} ({name})" if name else address


def source(incident: StoredIncident) -> str:
    if incident.sources > 1:
        return f"{incident.src_ip} +{incident.sources - 1:,}"
    is_unknown = incident.src_ip == "0.0.0.0" and incident.src_mac
    return _named(str(incident.src_mac) if is_unknown else incident.src_ip, incident.src_name)


def target(incident: StoredIncident) -> str:
    if incident.targets > 1:
        return incident.dest_network or f"{incident.dest_ip} +{incident.targets - 1:,}"
    # In a DNS tunnel the domain is what was asked for, and not the resolver's name.
    domain = None if incident.dest_port == _DNS_PORT else incident.domain
    return _named(incident.dest_ip, incident.dest_name or domain)


def marks(incident: StoredIncident, decided: Decided) -> list[str]:
    """What stands against it now."""
    standing = {"blocked": decided.block_of(incident), "muted": decided.mute_of(incident)}
    return [word for word, decision in standing.items() if decision]


def state(incident: StoredIncident, decided: Decided) -> str:
    return ", ".join([incident.state, *marks(incident, decided)])


def facts(incident: StoredIncident) -> list[tuple[str, str]]:
    """What is known of it beyond its parties and its reason."""
    proof = "its address may be forged" if incident.forgeable else "it proved its address by a TCP handshake"
    counts = wording.counted(incident.flows, "flow"), wording.counted(incident.packets, "packet")
    rows = {
        "sender": f"MAC {incident.src_mac}; {proof}" if incident.src_mac else proof,
        "service": ", ".join(filter(None, (incident.service, incident.app))),
        "domain": incident.domain,
        "began": f"{moment(incident.first_seen)}, and was seen for {lasted(incident)}",
        "traffic": f"{', '.join(counts)}, {wording.size(incident.bytes)}" if incident.bytes else None,
        "ATT&CK": incident.technique,
    }
    return [(label, text) for label, text in rows.items() if text]


def label(device: Device) -> str:
    return device.name or next(iter(device.addresses), device.key)


def server(contact: Contact, devices: Mapping[str, Device]) -> str:
    if contact.server == ANY_SERVER:
        return "many servers"
    if contact.local:
        return label(devices[contact.server]) if contact.server in devices else contact.address
    return contact.name or contact.server


def standing(contact: Contact) -> str:
    return "reported" if contact.reported else "usual" if contact.is_habit else "new"


def muted(mute: Mute) -> str:
    sender = _named(mute.src_mac or mute.src_ip or "any source", mute.src_name)
    port = f", port {mute.dest_port}" if mute.dest_port is not None else ""
    return f"{mute.attack_class} from {sender} to {mute.domain or mute.dest_ip or 'any host'}{port}"


def blocked(block: Block) -> str:
    return _named(block.host, block.name)


def until(time: int | None) -> str:
    return "for good" if time is None else f"until {moment(time)}"


def device_order(device: Device) -> tuple[bool, list[int], str]:
    """By IPv4 address, as a router lists its clients."""
    address = next((each for each in device.addresses if ":" not in each), None)
    return address is None, [int(part) for part in address.split(".")] if address else [], device.key
