"""What every output offers. `sinks.py` lists them."""

from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from edge_ids.outputs.eve import Record
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.own_traffic import OwnTraffic
from edge_ids.settings import Settings

Plan = TypeVar("Plan")


@dataclass(frozen=True)
class Run:
    """How the command was started."""

    live: bool
    as_json: bool = False
    flags: frozenset[str] = frozenset()
    own_traffic: OwnTraffic = field(default_factory=OwnTraffic)

    def asks_for(self, flag: str) -> bool:
        """A recording's alerts go only where the command line says, never where the daemon's go."""
        return self.live or flag in self.flags


class Sink(Generic[Plan]):
    """In the daemon each has a thread of its own, so it may wait for a disk or a reader."""

    subject: ClassVar[str]  # its name in health
    counted: ClassVar[tuple[str, ...]] = ()  # its counters, which are zero while it is off

    @staticmethod
    def plan(settings: Settings, run: Run) -> Plan | None:
        """Check its settings and change nothing. None turns it off; a changed plan reopens it."""
        raise NotImplementedError

    def __init__(self, plan: Plan, run: Run) -> None:
        self._plan = plan

    def send(self, records: list[Record]) -> None:
        """Records of every `event_type` come here. After an EdgeIdsError the daemon offers them again."""

    def review(self, report: Report) -> None:
        """The daemon's health, about once a second."""

    def problems(self) -> dict[str, str]:
        """A sentence by subject. This and `counters` run on the capture thread, and must not wait."""
        return {}

    def counters(self) -> dict[str, int]:
        return {}

    def close(self) -> None:
        pass
