"""Data that travels in pings: payloads that keep changing, and replies that are no echo."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from edge_ids.detectors.base import Setup
from edge_ids.detectors.protocols.memory import CappedTable, Fading
from edge_ids.detectors.protocols.reports import FactDetector
from edge_ids.facts.icmp import Content, Echo
from edge_ids.incidents.classes import EXFILTRATION
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.wording import counted
from edge_ids.site.knowledge import Site

# How many pings of each sort make a tunnel. Some monitors fill each ping with new random bytes.
_TEXT, _FALSE_ECHO, _UNEVEN, _LARGE, _FEW_LETTERS, _RANDOM = 3, 5, 8, 20, 20, 300
_ENOUGH = 0.9  # a little has always faded
_FEW_BYTES, _LARGE_BYTES = 12, 200
_MEMORY_MS, _RANDOM_MEMORY_MS = 1_800_000, 60_000


@dataclass(slots=True)
class _Exchange:
    since: int
    pings: int = 0  # that carried something new
    suspicion: Fading = field(default_factory=lambda: Fading(_MEMORY_MS))
    haste: Fading = field(default_factory=lambda: Fading(_RANDOM_MEMORY_MS))
    requests: deque[int] = field(default_factory=lambda: deque(maxlen=128))  # checksums
    pieces: deque[int] = field(default_factory=lambda: deque(maxlen=64))
    sizes: deque[int] = field(default_factory=lambda: deque(maxlen=6))


class IcmpTunnelDetector(FactDetector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self.rules = {Echo: (self._hear,)}
        self._exchanges: CappedTable[Hashable, _Exchange] = CappedTable(1024)

    def counters(self) -> dict[str, int]:
        return {"forgotten_keys": self._exchanges.evicted}

    def _hear(self, echo: Echo) -> None:
        headers = echo.headers
        ends = (headers.dst_ip, headers.src_ip) if echo.is_reply else (headers.src_ip, headers.dst_ip)
        key = headers.vlan_id, *ends
        exchange = self._exchanges.use(key) or self._exchanges.add(key, _Exchange(echo.time))
        if not echo.is_reply:
            exchange.requests.append(echo.start_checksum)
        if echo.content is Content.FILLER or (echo.is_reply and echo.start_checksum in exchange.requests):
            return
        repeated = sum(piece in exchange.pieces for piece in echo.piece_checksums)
        if 2 * repeated >= len(echo.piece_checksums):
            return
        exchange.pieces += echo.piece_checksums
        exchange.sizes.append(headers.payload_size)
        is_inbound = self.reports.is_home(ends[1]) and not self.reports.is_home(ends[0])
        if is_inbound and not echo.is_reply and echo.content is Content.OPAQUE:
            return  # what anybody sends to a device is not the device's doing
        self._weigh(exchange, echo)
        if self.reports.reaches(exchange.suspicion.value + exchange.haste.value, _ENOUGH) and (
            case := self.reports.charge(key, headers, exchange.pings, exchange.since)
        ):
            reason = f"{counted(case.total, 'ping')} in {case.span} carried ever new data"
            outbound = headers if echo.is_reply == is_inbound else headers.reversed()
            finding = Finding(reason=reason, count=case.total, app="ICMP", quiet_seconds=300)
            self.reports.tell(EXFILTRATION, case, outbound, finding)

    def _weigh(self, exchange: _Exchange, echo: Echo) -> None:
        if exchange.suspicion.add(0, echo.time) + exchange.haste.add(0, echo.time) < 1 / (2 * _RANDOM):
            exchange.since, exchange.pings = echo.time, 0
        exchange.pings += 1
        size, is_text = echo.headers.payload_size, echo.content is Content.MESSAGE
        if is_text and size > _FEW_BYTES:
            needed = _TEXT
        elif echo.is_reply and exchange.requests:
            needed = _FALSE_ECHO
        elif len(set(exchange.sizes)) > 2:
            needed = _UNEVEN
        elif is_text or size >= _LARGE_BYTES:
            needed = _FEW_LETTERS if is_text else _LARGE
        else:
            exchange.haste.add(1 / _RANDOM, echo.time)
            return
        exchange.suspicion.add(1 / needed, echo.time)
