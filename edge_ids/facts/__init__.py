"""What packets say beyond their headers, one file a protocol.

A reader picks its packets with array masks, asks its budget which of them to parse, and returns facts.
Facts hold no payload, and do not depend on how the packets were batched.
"""

from operator import attrgetter

from edge_ids.decode.traffic import Traffic
from edge_ids.facts.dhcp import DhcpReader
from edge_ids.facts.dns import DnsReader
from edge_ids.facts.fact import Fact
from edge_ids.facts.icmp import IcmpReader
from edge_ids.facts.logins import LoginReader
from edge_ids.facts.neighbours import NeighbourReader
from edge_ids.facts.publishes import PublishReader
from edge_ids.facts.reader import FrameColumns, ProtocolReader
from edge_ids.facts.shells import ShellReader
from edge_ids.facts.sightings import SightingReader

_BATCH_FRAMES = 50_000  # within what a budget can group at once


class FactReader:
    def __init__(self) -> None:
        self._frames = 0
        self._readers: tuple[ProtocolReader, ...] = (
            NeighbourReader(),
            DhcpReader(),
            DnsReader(),
            IcmpReader(),
            LoginReader(),
            PublishReader(),
            ShellReader(),
            SightingReader(),
        )

    def read(self, traffic: Traffic) -> list[Fact]:
        """In the order of their frames."""
        facts: list[Fact] = []
        for start in range(0, len(traffic), _BATCH_FRAMES):
            batch = FrameColumns(traffic.take(slice(start, start + _BATCH_FRAMES)), self._frames + start)
            for reader in self._readers:
                facts += reader.read(batch)
        self._frames += len(traffic)
        facts.sort(key=attrgetter("headers.number"))
        return facts

    def counters(self) -> dict[str, int]:
        return {"unparsed_packets": sum(reader.skipped for reader in self._readers)}
