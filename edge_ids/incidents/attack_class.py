"""All that the tracker and the outputs know about one kind of attack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from edge_ids.incidents import wording
from edge_ids.incidents.clues import Clues
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.tally import Tally
from edge_ids.incidents.techniques import Technique


class Signature(NamedTuple):
    number: int
    title: str
    category: str  # from Suricata's classification.config
    severity: int  # 1 is worst
    technique: Technique | None = None


class Shape(NamedTuple):
    """One form of an attack: clues that agree in `scope` are an incident if they weigh enough and `fit`."""

    scope: Scope
    fits: Callable[[Clues], bool] = lambda _: True


def describe_flows(tally: Tally) -> str:
    flows, sent = wording.counted(tally.flows, "flow"), wording.size(tally.volumes["src_bytes"])
    origin = f" from {tally.hosts(tally.sources, 'source')}" if len(tally.sources) > 1 else ""
    targets = f" on {tally.hosts(tally.targets, 'host')}" if len(tally.targets) > 1 else ""
    return f"{flows}{origin} sending {sent} to {tally.ports}{targets} in {tally.span}{tally.failures}"


@dataclass(frozen=True)
class AttackClass:
    name: str
    signature: Signature
    shapes: tuple[Shape, ...] = (Shape(Scope.PAIR),)  # tried in this order
    describe: Callable[[Tally], str] = describe_flows
    # Given the figures and whether the source is outside the site: a technique other than the signature's.
    technique: Callable[[Tally, bool], Technique | None] = lambda _tally, _outside: None
    quiet_seconds: int = 300  # an incident ends after this long without evidence
    distributed: "AttackClass | None" = None  # what it is called when many sources take part
    # Classes that say better what one host is doing to another: while one is open, this stays silent.
    explained_by: tuple[str, ...] = ()
    outbound: bool = False  # the source is the compromised device, and the target its server
    internet_noise: bool = False  # outsiders do this all day, so they share one incident
