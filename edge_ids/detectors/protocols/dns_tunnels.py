"""Data that travels in DNS: what one device sends in new names under one domain, and what comes back."""

import re
import zlib
from collections.abc import Hashable
from ipaddress import ip_address, ip_network
from typing import Literal

import msgspec

from edge_ids.batch.addresses import Address
from edge_ids.detectors.base import Setup
from edge_ids.detectors.protocols.known_carriers import KNOWN_CARRIERS
from edge_ids.detectors.protocols.memory import CappedTable, Fading
from edge_ids.detectors.protocols.reports import FactDetector
from edge_ids.facts.dns import DnsAnswer, DnsQuestion
from edge_ids.facts.domains import has_public_suffix, registered_domain
from edge_ids.facts.fact import Headers
from edge_ids.incidents.classes import EXFILTRATION
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.wording import counted
from edge_ids.site.knowledge import Site

# A, NS, SOA, PTR, AAAA, NAPTR, DS, DNSKEY, SVCB and HTTPS: what hosts and resolvers ask for all day.
_EVERYDAY_TYPES = frozenset((1, 2, 6, 12, 28, 35, 43, 48, 64, 65))
_FREE_FORM_TYPES = (10, 16)  # NULL and TXT
# Characters in a name's new labels.
_SHORT_HEX, _LONGISH, _LONG, _VERY_LONG = 12, 28, 48, 100
# How many new names of each sort make a tunnel.
_PLAIN_CARGO, _LONG_CARGO, _LIKELY_CARGO, _POSSIBLE_CARGO = 6, 10, 15, 30
_ENOUGH = 0.9  # a little has always faded
_RESOLVED_SHARE, _LASTING_SHARE = 0.3, 0.25
_SHORT_MEMORY_MS, _LONG_MEMORY_MS = 600_000, 6 * 3_600_000
_LEAST_ANSWER_BYTES = 40
_MAX_LABELS, _MAX_AWAITED, _LONGEST_DOMAIN, _LONGEST_PRIVATE_DOMAIN = 32, 16, 48, 24
_HEX = re.compile(r"[0-9a-f.-]+")
_NOT_CARGO = re.compile(
    r"(?:^|\.)_[a-z][a-z0-9-]{1,20}\."  # a service
    r"|\.arpa$|^(?:\d{1,3}\.){4}"  # an address
    r"|^\d+(?:-ms-\d+\.|\.sig-)"  # the key for a signed update, from Windows or nsupdate
    r"|^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.local$"  # a browser in a call
)
_WHOLE_NAME = re.compile(r"\.(?:com|net|org)\.")
_PROVIDERS_DOTS = 3  # a suffix of so many labels is a cloud's, which gives its customers long names
_LISTED, _LOCALHOST = ip_network("127.0.0.0/8"), ip_address("127.0.0.1")


class _Channel(msgspec.Struct, array_like=True):
    since: int
    names: int = 0
    characters: int = 0
    lately: Fading = msgspec.field(default_factory=lambda: Fading(_SHORT_MEMORY_MS))
    lasting: Fading = msgspec.field(default_factory=lambda: Fading(_LONG_MEMORY_MS))
    labels: list[int] = []  # checksums, the latest last
    awaited: dict[int, tuple[float, float]] = {}  # what unanswered names added to the two sums


class _Memory(msgspec.Struct):
    version: Literal[1]
    channels: list[tuple[int, str, str, _Channel]]


class DnsTunnelDetector(FactDetector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self.rules = {DnsQuestion: (self._hear_question,), DnsAnswer: (self._hear_answer,)}
        self._channels: CappedTable[tuple[int, Address, str], _Channel] = CappedTable(2048)
        # Of all clients, so that a resolver which passes a name on is not taken for its author.
        self._heard: CappedTable[Hashable, bool] = CappedTable(16_384)

    def counters(self) -> dict[str, int]:
        return {"forgotten_keys": self._channels.evicted}

    def remember(self) -> bytes:
        channels = [(vlan, str(client), domain, each) for (vlan, client, domain), each in self._channels]
        return msgspec.msgpack.encode(_Memory(1, [each for each in channels if each[3].lasting.value > 0.1]))

    def recall(self, memory: bytes) -> None:
        for vlan, client, domain, channel in msgspec.msgpack.decode(memory, type=_Memory).channels:
            self._channels.add((vlan, ip_address(client), domain), channel)

    def _is_new(self, key: Hashable) -> bool:
        return not self._heard.use(hash(key)) and self._heard.add(hash(key), True)

    def _hear_question(self, question: DnsQuestion) -> None:
        name, is_everyday = question.name, question.record_type in _EVERYDAY_TYPES
        if question.record_type in _FREE_FORM_TYPES:
            self._is_new((name, question.headers.src_ip))
        if (is_everyday and len(name) <= _SHORT_HEX + 4) or not self._is_new(name):
            return
        domain = _carrier(name)
        if domain is None or (is_everyday and not _may_be_cargo(name.removesuffix(domain))):
            return
        if is_everyday and _has_search_domain(name, domain):
            return
        channel = self._channel(question.headers, domain)
        cargo = _new_labels(channel, name.removesuffix(domain))
        if not cargo or (is_everyday and not _may_be_cargo(cargo)):
            return
        if len(cargo) >= (_VERY_LONG if is_everyday else _LONG):
            lately = lasting = 1 / _PLAIN_CARGO
        elif len(cargo) >= _LONG or not is_everyday:
            lately = lasting = 1 / (_LONG_CARGO if is_everyday else _LIKELY_CARGO)
        else:
            lately, lasting = 1 / _POSSIBLE_CARGO, _LASTING_SHARE / _POSSIBLE_CARGO
        self._add(channel, question.headers, domain, len(cargo), lately, lasting)
        if is_everyday and len(cargo) < _VERY_LONG:
            channel.awaited[zlib.crc32(name.encode())] = lately, lasting
            if len(channel.awaited) > _MAX_AWAITED:
                del channel.awaited[next(iter(channel.awaited))]

    def _hear_answer(self, answer: DnsAnswer) -> None:
        if answer.addresses and self._heard.get(hash(answer.name)):
            self._excuse(answer)
        elif answer.record_type in _FREE_FORM_TYPES and answer.data_size >= _LEAST_ANSWER_BYTES:
            self._compare(answer)

    def _compare(self, answer: DnsAnswer) -> None:
        """A new name was counted when it was asked for. Here, one name keeps bringing new data."""
        if not self._heard.get(hash((answer.name, answer.headers.dst_ip))):
            return  # nobody asked, so it is a reflected flood
        is_first = self._is_new((answer.name, None))
        is_new_data = self._is_new((answer.name, answer.data_checksum))
        if is_new_data and not is_first and (domain := _carrier(answer.name)) is not None:
            headers, weight = answer.headers.reversed(), 1 / _LIKELY_CARGO
            channel = self._channel(headers, domain)
            self._add(channel, headers, domain, answer.data_size, weight, _LASTING_SHARE * weight)

    def _excuse(self, answer: DnsAnswer) -> None:
        """A name that leads to a server is probably its name. An address like 127.0.0.2 is a verdict."""
        key = answer.headers.vlan_id, answer.headers.dst_ip, _carrier(answer.name) or ""
        channel, address = self._channels.get(key), ip_address(answer.addresses[0])
        if not channel or not (added := channel.awaited.pop(zlib.crc32(answer.name.encode()), None)):
            return
        if address in _LISTED and address != _LOCALHOST:
            channel.lately.add(-added[0], answer.time)
        elif address.is_unspecified or address.is_loopback or self.reports.is_home(address):
            return
        else:
            channel.lately.add(-added[0] * (1 - _RESOLVED_SHARE), answer.time)
        channel.lasting.add(-added[1], answer.time)

    def _channel(self, headers: Headers, domain: str) -> _Channel:
        key = headers.vlan_id, headers.src_ip, domain
        return self._channels.use(key) or self._channels.add(key, _Channel(headers.time))

    def _add(
        self, channel: _Channel, headers: Headers, domain: str, characters: int, lately: float, lasting: float
    ) -> None:
        """Judged by the earlier names, whose answers have come."""
        suspicion = max(
            channel.lately.add(lately, headers.time) - lately,
            channel.lasting.add(lasting, headers.time) - lasting,
        )
        if suspicion < 0.1 / _POSSIBLE_CARGO:
            channel.since, channel.names, channel.characters = headers.time, 0, 0
        channel.names += headers.count
        channel.characters += characters * headers.count
        key = headers.vlan_id, headers.src_ip, domain
        if self.reports.reaches(suspicion, _ENOUGH) and (
            case := self.reports.charge(key, headers, channel.names, channel.since)
        ):
            where = f"under {domain}" if domain else "under no real domain"
            reason = f"{counted(case.total, 'DNS look-up')} {where} in {case.span}"
            reason += f" carried {channel.characters:,} bytes of new data"
            finding = Finding(
                reason=reason, count=case.total, domain=domain or None, app="DNS", quiet_seconds=900
            )
            self.reports.tell(EXFILTRATION, case, headers, finding)


def _carrier(name: str) -> str | None:
    """The domain that a name would carry data to: empty for a tunnel that talks straight to its server."""
    domain = registered_domain(name)
    if domain in KNOWN_CARRIERS or (len(name) < _VERY_LONG and _NOT_CARGO.search(name)):
        return None
    is_data = (len(domain) > _LONGEST_DOMAIN and domain.count(".") < _PROVIDERS_DOTS) or (
        len(domain) > _LONGEST_PRIVATE_DOMAIN and not has_public_suffix(domain)
    )
    return "" if is_data else domain


def _has_search_domain(name: str, domain: str) -> bool:
    """A tunnel's names may have one too, but its look-ups of addresses are then also made without it."""
    end = len(name) - len(domain) + len("com.")  # the suffix may seem to be part of the domain
    return len(name) < _VERY_LONG and bool(_WHOLE_NAME.search(name, 0, end))


def _may_be_cargo(labels: str) -> bool:
    return len(labels) >= _LONGISH or any(
        len(each) >= _SHORT_HEX and _HEX.fullmatch(each) for each in labels.split(".")
    )


def _new_labels(channel: _Channel, labels: str) -> str:
    """Those that the channel's last names did not have."""
    new = []
    for label in filter(None, labels.split(".")):
        checksum = zlib.crc32(label.encode())
        if checksum in channel.labels:
            channel.labels.remove(checksum)
        else:
            new.append(label)
        channel.labels.append(checksum)
    del channel.labels[:-_MAX_LABELS]
    return ".".join(new)
