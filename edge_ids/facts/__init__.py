"""What packets say beyond their headers, one file a protocol."""

from edge_ids.decode.traffic import Traffic
from edge_ids.facts.fact import Fact


class FactReader:
    def read(self, traffic: Traffic) -> list[Fact]:
        """In time order."""
        return []

    def counters(self) -> dict[str, int]:
        return {}
