"""Which MAC holds which address, and how that came to be known."""

from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.memory import LONG_AGO, CappedTable
from edge_ids.facts.dhcp import Lease
from edge_ids.facts.fact import Headers, Mac, is_unicast
from edge_ids.facts.neighbours import ANNOUNCING, ASKING, AddressProbe, Claim, RouterAdvertisement
from edge_ids.facts.sightings import Sighting

TENURE_MS = 3_600_000  # an address that was not used for so long is free
_ANSWER_MS = 3_000  # a sleeping radio answers late
_MAX_STATIONS, _MAX_ADDRESSES = 8192, 8192
_MAX_TENURES, MAX_HOLDERS = 16, 8  # of one station, and of one address
_HEARD_AT = attrgetter("heard_at")
_ROUTERS_END_IN = (1, 254)


class Act(StrEnum):
    SEARCH = "search"  # a request to all, as every host makes
    CHECK = "check"  # a request to one MAC
    ANSWER = "answer"
    PUSH = "push"  # a reply to one host, which had not asked
    ANNOUNCEMENT = "announcement"


SEARCH, CHECK, ANSWER, PUSH, ANNOUNCEMENT = Act  # reading a member from its class is slow
ORDINARY_ACTS = (SEARCH, ANSWER)


@dataclass(slots=True, eq=False)
class Tenure:
    """One station's hold on one address."""

    station: "Station"
    since: int
    heard_at: int
    founded: bool = False  # it began as a real host's does, not with an unasked claim
    used: bool = False  # the station has searched from it, or probed for it
    leased: bool = False
    forged: bool = False
    pushed_at: int = LONG_AGO
    announced_at: int = LONG_AGO
    answered_at: int = LONG_AGO
    active_at: int = LONG_AGO  # when it last did anything but announce


@dataclass(slots=True, eq=False)
class Station:
    mac: Mac
    since: int
    heard_at: int
    tenures: dict[Address, Tenure] = field(default_factory=dict)
    routes_since: int | None = None
    serves_leases: bool = False
    searched_at: int = LONG_AGO

    def routed_before(self, time: int) -> bool:
        """A forger relays what it draws to itself, so only what it did before counts."""
        return self.routes_since is not None and self.routes_since < time

    def has_other(self, address: Address) -> bool:
        """Whether it has an address of its own beside this one, and of the same sort."""
        return any(
            own != address and own.version == address.version and own.is_link_local == address.is_link_local
            for own, tenure in self.tenures.items()
            if tenure.founded or tenure.used
        )


class Entry(NamedTuple):
    """A claim, with what the ledger made of it."""

    claim: Claim
    act: Act
    tenure: Tenure
    rivals: list[Tenure]  # other stations' holds on the address


class Ledger:
    def __init__(self) -> None:
        self._stations: CappedTable[tuple[int, Mac], Station] = CappedTable(_MAX_STATIONS)
        self._holders: CappedTable[tuple[int, Address], dict[Mac, Tenure]] = CappedTable(_MAX_ADDRESSES)
        self._asked_at: CappedTable[tuple[int, Address, Address | None], int] = CappedTable(_MAX_ADDRESSES)
        self._gateways: CappedTable[tuple[int, Address], bool] = CappedTable(256)
        self._routed: set[int] = set()  # the VLANs on which a router was seen

    @property
    def evicted(self) -> int:
        return self._stations.evicted + self._holders.evicted

    def station(self, vlan: int, mac: Mac) -> Station | None:
        return self._stations.get((vlan, mac))

    def holders(self, vlan: int, address: Address, time: int) -> list[Tenure]:
        tenures = self._holders.get((vlan, address)) or {}
        return [tenure for tenure in tenures.values() if time - tenure.heard_at <= TENURE_MS]

    def is_held(self, vlan: int, address: Address, time: int) -> bool:
        tenures = self._holders.get((vlan, address))
        return tenures is not None and time - max(map(_HEARD_AT, tenures.values())) <= TENURE_MS

    def has_router(self, vlan: int) -> bool:
        return vlan in self._routed

    def is_gateway(self, vlan: int, address: Address, holders: list[Tenure]) -> bool:
        """Until a router has been seen at work, it is taken to have the first or last address of a /24."""
        if self._gateways.get((vlan, address)) or any(
            each.station.routes_since is not None for each in holders
        ):
            return True
        return vlan not in self._routed and _looks_like_router(address)

    def own_address(self, headers: Headers, mac: Mac, version: int) -> Address | None:
        """The best known of those that the station did not take from another, at the time of `headers`."""
        station, merits = self.station(headers.vlan_id, mac), {}
        for address, tenure in station.tenures.items() if station else ():
            holders = self.holders(headers.vlan_id, address, headers.time)
            is_first = all(each.since >= tenure.since or each.forged for each in holders)
            is_real = tenure.used or (tenure.founded and tenure.pushed_at == LONG_AGO)
            if address.version == version and not tenure.forged and (tenure.leased or (is_real and is_first)):
                merits[address] = tenure.leased, tenure.used, not address.is_link_local, -tenure.since
        return max(merits, key=merits.__getitem__, default=None)

    def enter_claim(self, claim: Claim) -> Entry:
        headers, address = claim.headers, claim.address
        vlan, time, act = headers.vlan_id, headers.time, self._act(claim)
        author = claim.mac if claim.mac == headers.src_mac else self._author(claim)
        tenure = self._tenure(vlan, author, address, time, act in ORDINARY_ACTS)
        if act is ANNOUNCEMENT:
            tenure.announced_at = time
        elif act is ANSWER:
            tenure.active_at = tenure.answered_at = time
        elif act is PUSH:
            tenure.active_at = tenure.pushed_at = time
        else:
            tenure.active_at = time
            self._asked_at.add((vlan, claim.peer, address), time)
            if act is SEARCH:
                self._note_search(vlan, tenure, time)
        is_shared = len(self._holders.get((vlan, address)) or ()) > 1
        rivals = (
            [each for each in self.holders(vlan, address, time) if each is not tenure] if is_shared else []
        )
        return Entry(claim, act, tenure, rivals)

    def _note_search(self, vlan: int, tenure: Tenure, time: int) -> None:
        station = tenure.station
        station.searched_at = time
        if not tenure.used:
            tenure.used = True
            if sum(each.used and _looks_like_router(own) for own, each in station.tenures.items()) > 1:
                self._note_router(vlan, station, time)

    def _act(self, claim: Claim) -> Act:
        headers, peer = claim.headers, claim.peer
        if claim.manner is ASKING:
            return CHECK if is_unicast(headers.dst_mac) else SEARCH
        if claim.manner is ANNOUNCING:
            return ANNOUNCEMENT
        asked_at = self._asked_at.get((headers.vlan_id, claim.address, peer if int(peer) else None))
        if asked_at is not None and headers.time - asked_at <= _ANSWER_MS:
            return ANSWER
        is_to_all = not int(peer) or (peer.version == 4 and peer.packed[3] == 255)
        return ANNOUNCEMENT if is_to_all and not is_unicast(headers.dst_mac) else PUSH

    def _author(self, claim: Claim) -> Mac:
        """The frame's sender, unless that is missing or is itself forged to be the address's real holder."""
        sender = claim.headers.src_mac
        if not is_unicast(sender):
            return claim.mac
        holder = (self._holders.get((claim.headers.vlan_id, claim.address)) or {}).get(sender)
        return claim.mac if holder and holder.founded and not holder.forged else sender

    def enter_probe(self, probe: AddressProbe) -> None:
        self._asked_at.add((probe.headers.vlan_id, probe.address, None), probe.time)

    def enter_sighting(self, sighting: Sighting) -> None:
        headers = sighting.headers
        vlan, station = headers.vlan_id, self._station(headers.vlan_id, headers.src_mac, headers.time)
        if sighting.is_private and not sighting.is_relayed:
            self._tenure(vlan, station.mac, headers.src_ip, headers.time, True).active_at = headers.time
        elif headers.src_ip not in station.tenures and (sighting.is_relayed or headers.src_ip.version == 4):
            self._note_router(vlan, station, headers.time)  # a public IPv6 address may be the host's own

    def enter_lease(self, lease: Lease) -> None:
        headers, vlan = lease.headers, lease.headers.vlan_id
        server = self._station(vlan, headers.src_mac, lease.time)
        server.serves_leases = True
        if own := server.tenures.get(headers.src_ip):
            own.heard_at = own.active_at = lease.time
        if lease.router and lease.router != lease.server:
            self._gateways.add((vlan, lease.router), True)
        if lease.granted and lease.address and is_unicast(lease.mac):
            tenure = self._tenure(vlan, lease.mac, lease.address, lease.time, True)
            tenure.leased = True
            self._holders.add((vlan, lease.address), {lease.mac: tenure})  # whoever had it before, has left

    def enter_advertisement(self, advertisement: RouterAdvertisement) -> None:
        headers = advertisement.headers
        tenure = self._tenure(headers.vlan_id, headers.src_mac, advertisement.router, headers.time, True)
        tenure.active_at = headers.time
        if advertisement.lifetime:
            self._gateways.add((headers.vlan_id, advertisement.router), True)

    def _note_router(self, vlan: int, station: Station, time: int) -> None:
        self._routed.add(vlan)
        if station.routes_since is None:
            station.routes_since = time

    def _station(self, vlan: int, mac: Mac, time: int) -> Station:
        station = self._stations.use((vlan, mac)) or self._stations.add((vlan, mac), Station(mac, time, time))
        station.heard_at = time
        return station

    def _tenure(self, vlan: int, mac: Mac, address: Address, time: int, founded: bool) -> Tenure:
        station = self._station(vlan, mac, time)
        holders = self._holders.use((vlan, address)) or self._holders.add((vlan, address), {})
        tenure = holders.get(mac)
        if tenure is None or time - tenure.heard_at > TENURE_MS:
            tenure = holders[mac] = Tenure(station, time, time, founded)
            _trim(holders, MAX_HOLDERS)
        tenure.station, tenure.heard_at = station, time
        station.tenures[address] = tenure
        if len(station.tenures) > _MAX_TENURES:
            _trim(station.tenures, _MAX_TENURES)
        return tenure


def _looks_like_router(address: Address) -> bool:
    return address.version == 4 and address.packed[3] in _ROUTERS_END_IN


def _trim(tenures: dict[Address, Tenure] | dict[Mac, Tenure], room: int) -> None:
    """Those that were really used stay the longest."""
    if len(tenures) > room:
        key, _ = min(
            list(tenures.items())[:-1], key=lambda item: (item[1].used or item[1].leased, item[1].heard_at)
        )
        del tenures[key]  # type: ignore[arg-type]
