"""What a detector is given, and what it may do."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import Evidence
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from edge_ids.observer import Observation as Observation
from edge_ids.site.baseline import Baseline
from edge_ids.site.knowledge import Site


class Setup(NamedTuple):
    """What the settings name: the arguments of `Pipeline` and of its `reconfigure`."""

    model: Model
    policy: Policy
    baseline: Baseline | None


class Detector:
    """It knows no other detector, no sink and no clock. It is not called while there is nothing to see."""

    def __init__(self, setup: Setup, site: Site) -> None:
        self.setup, self.site = setup, site

    def inspect(self, seen: Observation) -> Iterable[Evidence]:
        """Evidence dated within the observation. The policy's sensitivity divides a finding's thresholds."""
        raise NotImplementedError

    def reconfigure(self, setup: Setup) -> None:
        self.setup = setup

    def hear(self, events: Sequence[Event]) -> None:
        """Incidents of any detector, as they start, go on and end."""

    def counters(self) -> dict[str, int]:
        """Totals since the start, added to those of the same name from other detectors."""
        return {}

    def remember(self) -> bytes | None:
        """What should survive a restart. Hashes do not: they are keyed anew in each process."""
        return None

    def recall(self, memory: bytes) -> None:
        """Take back what `remember` gave, before any observation. Raises ValueError if it is unreadable."""
