"""The record of a device. The store keeps it as it is, so a new field needs a default."""

from collections.abc import Callable
from typing import Self

import msgspec
from msgspec.structs import replace

from edge_ids.decode.packets import ICMP, ICMP6, TCP, UDP

MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
ANY_SERVER = "*"  # stands for all outside servers of a device that has too many to list
_PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}
FIRST_HIGH_PORT = 32_768  # ports from here on are handed out by chance, and count as one

Calendar = Callable[[int], int]  # from the pipeline's time to the calendar's


class Contact(msgspec.Struct, omit_defaults=True, gc=False):
    """One service of one server that a device calls."""

    server: str  # a domain, an outside address, the key of a local device, or ANY_SERVER
    protocol: int
    port: int
    address: str  # where the server was last reached
    first_seen: int
    last_seen: int
    name: str | None = None  # the server's full name
    local: bool = False
    days: int = 1  # on how many it was used
    new_service: bool = False  # these two are set for what a settled device had never done
    new_server: bool = False
    reported: bool = False  # part of an incident, and so never a habit

    @property
    def is_habit(self) -> bool:
        return not (self.new_service or self.new_server or self.reported)

    @property
    def service(self) -> str:
        """Such as `tcp/443`."""
        protocol = _PROTOCOLS.get(self.protocol, f"ip/{self.protocol}")
        if self.protocol not in (TCP, UDP):
            return protocol
        return f"{protocol}/{self.port}{'+' if self.port == FIRST_HIGH_PORT else ''}"


class Volume(msgspec.Struct, omit_defaults=True, gc=False):
    """What a device sends as a client. Its days are counted from when it was first seen."""

    day_began: int = 0
    today: int = 0  # bytes of payload
    carried: int = 0  # the part of `today` that is from the day before
    earlier_days: tuple[int, ...] = ()  # oldest first
    tainted: bool = False  # today saw an incident, and will not be remembered


class Device(msgspec.Struct, omit_defaults=True):
    """Times are milliseconds. Names come from packets, so they may hold any text."""

    key: str  # the MAC where the link shows it, or else the address
    first_seen: int
    last_seen: int
    mac: str | None = None
    addresses: list[str] = []  # newest first
    given_name: str | None = None  # in the settings
    dhcp_name: str | None = None
    mdns_name: str | None = None
    router: bool = False
    proven: bool = False  # it has exchanged data or come back, which a forged address rarely does
    settled: bool = False  # it is held to its habits
    settled_at: int = 0
    roams: bool = False  # it calls too many servers ever to settle
    steady_hours: int = 0  # hours of activity, less two for each new contact
    contacts: list[Contact] = []
    volume: Volume = msgspec.field(default_factory=Volume)

    @property
    def name(self) -> str | None:
        return self.given_name or self.dhcp_name or self.mdns_name

    @property
    def habits(self) -> str:
        """How far they are learned, in a word."""
        return "settled" if self.settled else "changing" if self.roams or self.router else "learning"

    def dated(self, calendar: Calendar) -> Self:
        """A copy that shares nothing with this record, with its times on the calendar."""
        contacts = [
            replace(each, first_seen=calendar(each.first_seen), last_seen=calendar(each.last_seen))
            for each in self.contacts
        ]
        return replace(
            self,
            first_seen=calendar(self.first_seen),
            last_seen=calendar(self.last_seen),
            settled_at=calendar(self.settled_at),
            addresses=list(self.addresses),
            contacts=contacts,
            volume=replace(self.volume, day_began=calendar(self.volume.day_began)),
        )
