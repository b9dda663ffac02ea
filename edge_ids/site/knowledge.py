"""What the pipeline has learned about the site, in memory."""

import ipaddress
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from edge_ids.batch.addresses import Address, address_of, mac_numbers
from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address
from edge_ids.batch.slots import ABSENT
from edge_ids.facts.dhcp import Lease, LeaseRequest
from edge_ids.facts.dns import DnsAnswer, HostName
from edge_ids.facts.domains import registered_domain
from edge_ids.facts.fact import Fact, is_unicast
from edge_ids.facts.neighbours import ASKING, Claim, RouterAdvertisement
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.clues import Clues
from edge_ids.incidents.policy import Policy
from edge_ids.site.baseline import Baseline
from edge_ids.site.calls import NO_CALLS, NOBODY, Calls
from edge_ids.site.census import ROUTED_TTL, Census
from edge_ids.site.columns import mac_text, text_of
from edge_ids.site.device import Device
from edge_ids.site.devices import Devices
from edge_ids.site.home import Home, is_no_host
from edge_ids.site.names import Named, Names
from edge_ids.site.roles import client_first, roles_of

_STRANGERS_AT_ONCE = 16
_LONGEST_NAME = 100  # of a longer one, which only a tunnel or a flood has, the domain is kept


class Site:
    def __init__(self, policy: Policy, baseline: Baseline | None) -> None:
        self.home, self.names = Home(), Names()
        self.devices = Devices(self._take_in)
        self.calls = NO_CALLS  # of the latest observation
        self._census = Census(self.devices, self.home)
        self.configure(policy, baseline)

    def configure(self, policy: Policy, baseline: Baseline | None) -> None:
        self.baseline = baseline
        self.home.configure(policy.home_networks)
        self.devices.site_is_known |= baseline is not None
        self.devices.give_names(
            {
                key.hex(":") if isinstance(key, bytes) else str(key.network_address): name
                for key, name in policy.device_names
            }
        )

    def observe(self, flows: Flows, facts: Sequence[Fact], now: int) -> None:
        """Called before the detectors see the same snapshots and facts."""
        facts = self._hear(facts) if facts else facts
        if not len(flows):
            self.calls = NO_CALLS
            self._census.hear(facts)
            return
        flows = np.ascontiguousarray(flows)
        src_local, dst_local = self.is_local(flows, "src_ip"), self.is_local(flows, "dst_ip")
        to_host = ~is_no_host(flows, "dst_ip") & (mac_numbers(flows, "dst_mac") & np.uint64(1) == 0)
        self._census.find_routers(flows, src_local & ~dst_local & to_host)
        if self._find_home(flows, ~(src_local | dst_local) & to_host):
            src_local, dst_local = self.is_local(flows, "src_ip"), self.is_local(flows, "dst_ip")
        backwards, sure, stray = roles_of(flows, src_local, dst_local)
        # An ICMP error from a private address is often from a provider's router.
        ends = self._census.observe(flows, facts, src_local & ~stray, dst_local)
        flows = client_first(flows, backwards)
        is_call = to_host & ~stray & (flows["new_src_packets"] > 0)
        self.calls = Calls(
            flows,
            is_call,
            sure,
            client_local=np.where(backwards, dst_local, src_local),
            server_local=np.where(backwards, src_local, dst_local),
            name_slots=self.names.slots(flows),
            callers=np.where(is_call, np.where(backwards, ends.targets, ends.sources), NOBODY),
            callees=np.where(backwards, ends.sources, ends.targets),
            devices=ends.devices,
        )

    def is_local(self, rows: Array, field: str) -> Array:
        """Whether the `src_ip` or `dst_ip` of each packet, flow or clue is in the home network."""
        return self.home.holds(rows, field)

    def resolved(self, flows: Flows) -> Array:
        """Whether a DNS answer had named each flow's target by then."""
        slots = self.calls.name_slots if flows is self.calls.flows else self.names.slots(flows)
        return np.asarray(slots != ABSENT)

    def name_of(self, address: Address, mac: str | None, vlan: int) -> str | None:
        """Of a device."""
        device = (
            self.devices.find(text_of(address), mac)
            if address in self.home or address.is_unspecified
            else None
        )
        return device.name if device else self.devices.given_names.get(text_of(address))

    def domain_of(self, address: Address) -> str | None:
        """The name that was last looked up for a server."""
        return self.names.of(address)

    def is_usual(self, clues: Clues, attack_class: str) -> Array:
        """Whether each clue is of traffic that `learn` found to go on all the time."""
        return self.baseline.is_routine(clues, attack_class) if self.baseline else np.zeros(len(clues), bool)

    def counters(self) -> dict[str, int]:
        return {
            "devices": len(self.devices),
            "refused_devices": self.devices.refused + self._census.skipped,
        }

    def _hear(self, facts: Sequence[Fact]) -> list[Fact]:
        """Takes in names, networks and routers, and returns the facts that may be about devices."""
        namings: list[Named] = []
        rest: list[Fact] = []
        for fact in facts:
            if type(fact) is DnsAnswer:
                name = fact.name if len(fact.name) <= _LONGEST_NAME else registered_domain(fact.name)
                for address in fact.addresses:
                    namings.append((address, name, fact.headers.time))
            elif type(fact) is Claim:
                if self._census.is_news(fact):
                    rest.append(fact)
                    if fact.manner is ASKING:
                        self.home.include(fact.address)
            elif type(fact) in (Lease, LeaseRequest, HostName):
                rest.append(fact)
                if type(fact) is Lease and fact.granted and fact.address:
                    self.home.include(fact.address)
            elif type(fact) is RouterAdvertisement:
                self._hear_router(fact)
        self.names.learn(namings)
        return rest

    def _hear_router(self, advertisement: RouterAdvertisement) -> None:
        if advertisement.lifetime and is_unicast(mac := advertisement.headers.src_mac):
            self.devices.mark_router(mac.hex(":"))
        for prefix in advertisement.prefixes:
            self.home.include(prefix.network_address)

    def _find_home(self, flows: Flows, between_strangers: Array) -> bool:
        """Of flows with no local end: two hosts of one IPv6 /64, or a host that sends to a router."""
        if not len(rows := np.flatnonzero(between_strangers)):
            return False
        flows = flows.take(rows)
        on_link = (flows["ip_version"] == 6) & (flows["src_ip"][:, 0] == flows["dst_ip"][:, 0])
        chosen = (on_link | (flows["dst_payload"] > 0)) & ~ROUTED_TTL.take(flows["ttl"])
        if not len(rows := np.flatnonzero(chosen)):
            return False
        groups, found = group(hash_address(flows, "src_ip").take(rows)), False
        macs = mac_numbers(flows, "src_mac"), mac_numbers(flows, "dst_mac")
        for row in np.sort(rows[groups.order[groups.runs.first]])[:_STRANGERS_AT_ONCE].tolist():
            mac, hop = (mac_text(int(column[row])) for column in macs)
            if on_link[row] or (mac and self.devices.is_router(hop) and not self.devices.is_router(mac)):
                self.home.include(address_of(flows[row], "src_ip"))
                found = True
        return found

    def _take_in(self, restored: Iterable[Device]) -> None:
        """What stored devices tell of the home network and of servers' names."""
        namings = []
        for device in restored:
            with suppress(ValueError):  # of a record that was edited
                for address in device.addresses:
                    self.home.include(ipaddress.ip_address(address))
                named = (each for each in device.contacts if each.name and not each.local)
                namings += [(ipaddress.ip_address(each.address).packed, each.name or "", 0) for each in named]
        self.names.learn(namings)
