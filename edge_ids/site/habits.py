"""How one device's contacts become habits, and when the device is held to them."""

from typing import NamedTuple

from edge_ids.decode.packets import ICMP, ICMP6, TCP, UDP
from edge_ids.incidents.classes import attack_class
from edge_ids.incidents.events import Event
from edge_ids.site.baseline import Profile
from edge_ids.site.device import ANY_SERVER, DAY_MS, FIRST_HIGH_PORT, HOUR_MS, MINUTE_MS, Contact, Device

MAX_CONTACTS = 256  # of one device
MAX_SERVERS = 32  # outside ones. A device with more is used for browsing, and never settles
LOGIN_PORTS = frozenset((21, 22, 23, 139, 445, 512, 513, 514, 2222, 2323, 3389, 5555, 5900, 5985, 5986, 8291))
# Any device may turn to these one day: in an outage, after a restart, or for an update.
_EVERYDAY = frozenset(((UDP, 53), (TCP, 53), (TCP, 853), (UDP, 123), (UDP, 3478), (ICMP, 0), (ICMP6, 0)))
_WEB = frozenset(((TCP, 80), (TCP, 443), (UDP, 443)))
_LEAST_STEADY_HOURS, _HOURS_A_DISCOVERY = 4, 2
_DAYS_TO_ADOPT = 4  # of use without an incident; the first and last may be short
_UNSETTLING_SERVERS = 8
_LEAD_MS = 2 * MINUTE_MS  # an attack begins before its first evidence
_HABIT_KEPT_MS, _NEW_CONTACT_KEPT_MS = 120 * DAY_MS, 30 * DAY_MS


class Callee(NamedTuple):
    """Whom a flow goes to."""

    server: str
    protocol: int
    port: int
    address: str
    name: str | None
    local: bool


def is_everyday(contact: Contact) -> bool:
    return (contact.protocol, contact.port) in _EVERYDAY


def is_login(contact: Contact) -> bool:
    return contact.local and contact.protocol == TCP and contact.port in LOGIN_PORTS


def find(device: Device, callee: Callee) -> Contact | None:
    """A server is the same if its domain is, or else its address, which others may look up by other names."""
    by_address, server, address = None, callee.server, callee.address
    for contact in [each for each in device.contacts if each.server == server or each.address == address]:
        if contact.port != callee.port or contact.protocol != callee.protocol:
            continue
        if contact.server == callee.server:
            contact.address, contact.name = callee.address, callee.name or contact.name
            return contact
        is_other_device = callee.local and contact.address not in (contact.server, callee.server)
        if contact.address == callee.address and not is_other_device:
            by_address = contact
    if by_address and by_address.server == callee.address:
        by_address.server, by_address.name = callee.server, callee.name
    return by_address


def is_held(device: Device, profile: Profile | None) -> bool:
    return device.settled or profile is not None


def meet(device: Device, profile: Profile | None, callee: Callee, time: int) -> Contact:
    """A contact that the device has not had before, marked for what is new about it."""
    contact = Contact(*callee[:4], time, time, callee.name, callee.local)
    if is_held(device, profile):
        _mark_novelty(device, profile, contact)
    if contact.is_habit:
        device.steady_hours = max(device.steady_hours - _HOURS_A_DISCOVERY, 0)
    if len(device.contacts) >= MAX_CONTACTS:
        spare = [each for each in device.contacts if not each.is_habit] if is_held(device, profile) else []
        if not spare:
            device.roams = device.roams or not device.settled
            return contact
        device.contacts.remove(min(spare, key=lambda each: (each.reported, each.last_seen)))
    device.contacts.append(contact)
    if not contact.local and not device.roams and (contact.new_server or len(device.contacts) > MAX_SERVERS):
        _review_servers(device)
    return contact


def use(contact: Contact, time: int) -> None:
    if time // DAY_MS != contact.last_seen // DAY_MS:
        contact.days += 1
        if contact.days >= _DAYS_TO_ADOPT and not contact.reported:
            contact.new_service = contact.new_server = False
    contact.last_seen = time


def begin_hour(device: Device, time: int) -> bool:
    """For each hour in which the device calls or answers. Returns whether it has settled now."""
    if device.steady_hours % 24 == 0:
        device.contacts = [
            each
            for each in device.contacts
            if time - each.last_seen < (_HABIT_KEPT_MS if each.is_habit else _NEW_CONTACT_KEPT_MS)
        ]
    device.steady_hours += 1
    if device.settled or device.roams or device.router or time - device.first_seen < DAY_MS:
        return False
    # The more a device does, the longer it must go without doing anything new.
    if device.steady_hours <= max(_LEAST_STEADY_HOURS, min(len(device.contacts), 2 * MAX_SERVERS)):
        return False
    device.settled, device.settled_at = True, time
    return True


def has_moved(device: Device, contact: Contact, midway: bool) -> bool:
    """Whether a lasting connection only takes the place of an old one, where one of the two has no name.

    That is a cloud whose look-up the sensor missed, as it was not running yet or not running then.
    """
    alike = (
        each for each in device.contacts if (each.protocol, each.port) == (contact.protocol, contact.port)
    )
    old = [each for each in alike if each.is_habit and not each.local]
    if (
        not old
        or (latest := max(old, key=lambda each: each.last_seen)).last_seen > contact.first_seen + MINUTE_MS
    ):
        return False
    return (midway and not contact.name) or (
        not latest.name and contact.first_seen - latest.last_seen < HOUR_MS
    )


def forget_attack(device: Device, event: Event) -> None:
    """A command channel is kept, and marked. Of other attacks, what began with them is dropped."""
    since, until = event.first_seen - _LEAD_MS, event.last_seen + 1000
    begun = [each for each in device.contacts if each.first_seen >= since]
    if attack_class(event.attack_class).outbound:
        for contact in begun:
            contact.reported |= contact.address == event.dest_ip and not is_everyday(contact)
        return
    target = event.dest_ip, event.protocol, min(event.dest_port, FIRST_HIGH_PORT)
    dropped = {
        id(each)
        for each in begun
        if each.last_seen <= until
        or each.server == ANY_SERVER
        or (each.address, each.protocol, each.port) == target
    }
    if dropped:
        device.contacts = [each for each in device.contacts if id(each) not in dropped]
        device.roams = any(each.server == ANY_SERVER for each in device.contacts)


def _mark_novelty(device: Device, profile: Profile | None, contact: Contact) -> None:
    """New is what neither the device's own habits nor its profile have, where at least one is binding."""
    service, habits = (contact.protocol, contact.port), [each for each in device.contacts if each.is_habit]
    services = profile.services if profile else None
    servers = (profile.peers if contact.local else profile.servers) if profile else None
    in_services = services is not None and service in services
    in_servers = servers is not None and (contact.server in servers or contact.address in servers)
    if (device.settled or services is not None) and not in_services:
        is_harmless = is_everyday(contact) or (service in _WEB and contact.name is not None)
        contact.new_service = not is_harmless and all(
            (each.protocol, each.port) != service for each in habits
        )
    if (device.settled or servers is not None) and not in_servers and contact.server != ANY_SERVER:
        # A login to a neighbour is new even if the device calls that neighbour for something else.
        contact.new_server = is_login(contact) or all(
            contact.server != each.server and (contact.local or contact.address != each.address)
            for each in habits
        )


def _review_servers(device: Device) -> None:
    outside = [each for each in device.contacts if not each.local and not each.reported]
    # Many new names at once are a person at the device, or new software. Malware's few do not hide so.
    if len({each.server for each in outside if each.new_server and each.name}) >= _UNSETTLING_SERVERS:
        device.settled, device.steady_hours = False, 0
        for each in outside:
            each.new_server = False
    if len(outside) > MAX_SERVERS and len({each.server for each in outside if each.is_habit}) > MAX_SERVERS:
        device.roams, device.settled = True, False
