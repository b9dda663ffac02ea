"""Password guessing, from logins that were refused.

What tells a guesser from a device with a stale password is that its passwords differ. Where they cannot be
seen, the pace has to tell, and whether software is known to retry that kind of login by itself.
"""

from collections import deque
from collections.abc import Hashable, Sequence
from ipaddress import ip_address
from typing import Literal, NamedTuple

import msgspec

from edge_ids.batch.addresses import Address
from edge_ids.detectors.base import Setup
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Case, FactDetector
from edge_ids.facts.logins import Login
from edge_ids.facts.logins.dialogue import HIDDEN
from edge_ids.incidents.classes import BRUTEFORCE
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.wording import counted
from edge_ids.site.knowledge import Site

_MINUTE, _HOURS = 60_000, 6 * 3_600_000
_Limits = Sequence[tuple[int, int]]  # each a count, and the milliseconds within which it must be reached
_NEW_CREDENTIALS: _Limits = ((8, 2 * _MINUTE), (20, _HOURS))
_BY_HAND: _Limits = ((10, 2 * _MINUTE), (15, 10 * _MINUTE), (30, _HOURS))
_HIDDEN_RETRIES: _Limits = ((15, 30_000),)
_HIDDEN_DEVICE_RETRIES: _Limits = ((15, 10_000), (40, _MINUTE))
_SAME_RETRIES: _Limits = ((30, 10_000),)
_UNJUDGED: _Limits = ((10, _MINUTE), (30, 10 * _MINUTE))
_CROWD_TRIES, _CROWD_SOURCES, _CROWD_MS = 30, 8, 10 * _MINUTE
_TYPED_BY_HAND = ("SSH", "Telnet", "RDP", "VNC")
_RETRIED_BY_DEVICES = ("HTTP", "RTSP", "SIP", "MQTT")
_WORDING = {False: "refused {} login", None: "new {} password", True: "parallel {} login"}
_FORGIVEN, _MAX_TRIES = 3, 96
_BURST, _BURST_MS = 8, 5_000
_STILL_GUESSING_MS = 10_000


class _Try(NamedTuple):
    time: int
    server: int  # a number for its address and port
    refused: bool  # or else there was no verdict
    user: int
    credential: int
    counts_slowly: bool  # nothing honest would repeat it for hours


class _Memory(msgspec.Struct):
    version: Literal[1]
    clients: list[tuple[int, str, list[_Try]]]


class GuessingDetector(FactDetector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self.rules = {Login: (self._hear,)}
        self._clients: CappedTable[tuple[int, Address], deque[_Try]] = CappedTable(2048)
        self._crowds: CappedTable[Hashable, tuple[RecentKeys[int], RecentKeys[Address]]] = CappedTable(256)
        self._entries: CappedTable[Hashable, RecentKeys[int]] = CappedTable(256)
        self._ends: CappedTable[Hashable, tuple[RecentKeys[Address], RecentKeys[Address]]] = CappedTable(256)

    def counters(self) -> dict[str, int]:
        return {"forgotten_keys": self._clients.evicted}

    def remember(self) -> bytes:
        clients = [
            (vlan, str(client), _renumbered(tries)) for (vlan, client), tries in self._clients if tries
        ]
        return msgspec.msgpack.encode(_Memory(1, clients))

    def recall(self, memory: bytes) -> None:
        for vlan, client, tries in msgspec.msgpack.decode(memory, type=_Memory).clients:
            self._clients.add((vlan, ip_address(client)), deque(tries, _MAX_TRIES))

    def _hear(self, login: Login) -> None:
        headers = login.headers
        is_home = self.reports.is_home(headers.src_ip)
        key = headers.vlan_id, _client(headers.src_ip, headers.dst_ip, is_home)
        server = (int(headers.dst_ip) << 16 | headers.dst_port) % ((1 << 61) - 1)
        tries = self._clients.use(key)
        if login.accepted:
            _forgive(tries or deque(), server, login)
            if login.application == "Telnet":
                self._note_entry(key, server, login)
            return
        counts_slowly = login.application in _TYPED_BY_HAND or not is_home
        this = _Try(login.time, server, login.accepted is False, login.user, login.credential, counts_slowly)
        tries = tries or self._clients.add(key, deque(maxlen=_MAX_TRIES))
        is_repeat = this.credential != HIDDEN and any(each.credential == this.credential for each in tries)
        tries.append(this)
        in_crowd = this.refused and counts_slowly and not is_repeat and self._is_one_of_many(login, key[1])
        if in_crowd and not is_home:
            return
        if self.reports.is_open(key, login.time, _STILL_GUESSING_MS) and not is_repeat:
            self._accuse(key, login, [this])
        elif proof := self._proof(tries, login, in_crowd):
            self._accuse(key, login, proof)

    def _note_entry(self, key: Hashable, server: int, login: Login) -> None:
        """A bot tries many passwords at once, and more than one of them may work."""
        entries = self._entries.use((key, server)) or self._entries.add(
            (key, server), RecentKeys(_BURST_MS, 32)
        )
        entries.add(login.headers.number, login.time)
        if self.reports.reaches(len(entries), _BURST) and (
            case := self.reports.charge(key, login.headers, len(entries), entries.since)
        ):
            self._tell(case, login, Scope.SOURCE, 1, 1)

    def _proof(self, tries: Sequence[_Try], login: Login, in_crowd: bool) -> Sequence[_Try]:
        """The tries that show guessing, if some do. The last try is the login's."""
        here = [each for each in tries if each.server == tries[-1].server]
        if login.accepted is None:
            return self._enough(_distinct(here), _UNJUDGED, login.time)
        if login.credential != HIDDEN:
            retries = _SAME_RETRIES
        else:
            retries = _HIDDEN_DEVICE_RETRIES if login.application in _RETRIED_BY_DEVICES else _HIDDEN_RETRIES
        refused = [each for each in tries if each.refused]
        slow = [each for each in refused if each.credential == HIDDEN and each.counts_slowly]
        limits = slice(1 if in_crowd else None)  # in a crowd, only the quick stand out
        return (
            self._enough([each for each in here if each.refused], retries, login.time)
            or self._enough(_distinct(refused), _NEW_CREDENTIALS[limits], login.time)
            or self._enough(slow, _BY_HAND[limits], login.time)
        )

    def _enough(self, tries: Sequence[_Try], limits: _Limits, now: int) -> Sequence[_Try]:
        if tries and tries[-1].time == now:
            for count, span_ms in limits:
                recent = [each for each in tries if 0 <= now - each.time <= span_ms]
                if self.reports.reaches(len(recent), count):
                    return recent
        return ()

    def _accuse(self, key: Hashable, login: Login, proof: Sequence[_Try]) -> None:
        headers = login.headers
        ends = self._ends.use(key) or self._ends.add(key, (RecentKeys(_HOURS, 256), RecentKeys(_HOURS, 256)))
        sources, servers = ends
        sources.add(headers.src_ip, login.time)
        servers.add(headers.dst_ip, login.time)
        if case := self.reports.charge(key, headers, len(proof), proof[0].time):
            targets = max(len(servers), len({each.server for each in proof}))
            scope = Scope.SOURCE if key == (headers.vlan_id, headers.src_ip) else Scope.SOURCE_NETWORK
            self._tell(case, login, scope, len(sources), targets)

    def _is_one_of_many(self, login: Login, client: Address) -> bool:
        """Guessers that share a server are one incident, and each may try too few to be noticed alone."""
        headers = login.headers
        key = headers.vlan_id, headers.dst_ip, headers.dst_port
        crowd = self._crowds.use(key) or self._crowds.add(
            key, (RecentKeys(_CROWD_MS, 256), RecentKeys(_CROWD_MS, 256))
        )
        tries, sources = crowd
        tries.add(headers.number, login.time)
        sources.add(client, login.time)
        if len(sources) < _CROWD_SOURCES or not self.reports.reaches(len(tries), _CROWD_TRIES):
            return False
        if case := self.reports.charge(key, headers, len(tries), tries.since):
            self._tell(case, login, Scope.TARGET, len(sources), 1)
        return True

    def _tell(self, case: Case, login: Login, scope: Scope, sources: int, targets: int) -> None:
        what = _WORDING[login.accepted].format(login.application)
        reason = f"{counted(case.total, what)} in {case.span}"
        reason += f" from {sources:,} addresses" * (sources > 1) + f" on {targets:,} servers" * (targets > 1)
        pause_seconds = (case.latest - case.since) / case.total / 1000
        finding = Finding(
            reason=reason,
            scope=scope,
            count=case.total,
            sources=sources,
            targets=targets,
            app=login.application,
            quiet_seconds=5 * pause_seconds,
        )
        self.reports.tell(BRUTEFORCE, case, login.headers, finding)


def _client(source: Address, server: Address, is_home: bool) -> Address:
    """A host elsewhere can take any address of its IPv6 /64. The server's own /64 holds many hosts."""
    network = int(source) >> 64
    if source.version == 4 or is_home or network == int(server) >> 64:
        return source
    return ip_address((network << 64).to_bytes(16))


def _distinct(tries: Sequence[_Try]) -> list[_Try]:
    """The first try of each credential, or of each user where passwords are hidden."""
    first: dict[int, _Try] = {}
    for each in tries:
        first.setdefault(each.credential or each.user, each)
    return list(first.values())


def _forgive(tries: deque[_Try], server: int, login: Login) -> None:
    """A success shows that the refusals just before it were challenges or slips."""
    slips = [
        each
        for each in tries
        if each.server == server and login.time - each.time <= _MINUTE and each.user in (HIDDEN, login.user)
    ]
    for each in slips[-_FORGIVEN:]:
        tries.remove(each)


def _renumbered(tries: Sequence[_Try]) -> list[_Try]:
    """Not even a digest of a password is written down: only which tries were alike."""
    numbers = {HIDDEN: HIDDEN}
    return [
        each._replace(
            user=numbers.setdefault(each.user, len(numbers)),
            credential=numbers.setdefault(each.credential, len(numbers)),
        )
        for each in tries
    ]
