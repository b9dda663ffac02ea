"""Traffic and time in, events out. No I/O and no clock, so live capture and replay share it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edge_ids.batch.addresses import address_of
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.detectors import DETECTORS
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.clues import Clues
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import Evidence, combined
from edge_ids.incidents.ignore import Screen
from edge_ids.incidents.policy import IgnoreRule, Policy
from edge_ids.incidents.tracker import Tracker
from edge_ids.model.file import Model
from edge_ids.observer import Observer
from edge_ids.site.baseline import Baseline
from edge_ids.site.knowledge import Site

# Is shown each observation, with the evidence that the detectors found in it.
Witness = Callable[[Observation, Sequence[Evidence]], None]
_DEFAULT_POLICY = Policy()
_NAMED_OUTSIDERS = 8
_ALWAYS_COUNTED = ("flagged_flows", "evicted_hosts")


class Pipeline:
    def __init__(
        self,
        model: Model,
        policy: Policy = _DEFAULT_POLICY,
        baseline: Baseline | None = None,
        *,
        detectors: Sequence[type[Detector]] = DETECTORS,
        witness: Witness | None = None,
        wall_time: Callable[[int], int] = int,
        hurried: bool = False,
    ) -> None:
        """`wall_time` gives the calendar's time for the packets', for rules that expire.

        A `hurried` one, as on a live link, does not wait for the dissector, and outlives a detector's bug.
        """
        self._setup = Setup(model, policy, baseline)
        self.site = Site(policy, baseline)
        self._observer = Observer(model.info.timeouts, self.site, hurried=hurried)
        self._detectors = [detector(self._setup, self.site) for detector in detectors]
        self._remembering: list[Observer | Detector] = [self._observer, *self._detectors]
        self._tracker = Tracker(self._origin, self._named, policy.sensitivity)
        self._screen, self._witness = Screen(wall_time, self._domain_of), witness
        self._mutes: tuple[IgnoreRule, ...] = ()
        self._screen.use(policy.ignore)
        self._usual = 0

    def reconfigure(self, model: Model, policy: Policy, baseline: Baseline | None) -> None:
        """Keeps flows, incidents and what was learned. If it raises, nothing has changed."""
        if model.info.timeouts != self._setup.model.info.timeouts:
            raise EdgeIdsError(f"{model.name} was trained with other flow timeouts: restart to use it.")
        setup = Setup(model, policy, baseline)
        for detector in self._detectors:  # only the first, the model's, can refuse
            detector.reconfigure(setup)
        self._setup, self._tracker.sensitivity = setup, policy.sensitivity
        self.site.configure(policy, baseline)
        self._screen.use((*self._mutes, *policy.ignore))

    def mute(self, rules: Iterable[IgnoreRule]) -> None:
        """Ignore rules beside the policy's, in the place of the last ones given. What they cover ends now."""
        earlier, self._mutes = set(self._mutes), tuple(rules)
        self._screen.use((*self._mutes, *self._setup.policy.ignore))
        added = [rule for rule in self._mutes if rule not in earlier]
        self._tracker.dismiss(
            lambda event, clue: any(
                self._screen.covers(rule, clue, event.attack_class, event.domain)[0] for rule in added
            ),
            self._observer.now,
        )

    @property
    def hidden(self) -> Mapping[IgnoreRule, int]:
        """How many flagged flows and findings each rule has covered since it was given."""
        return self._screen.hidden

    def feed(self, traffic: Traffic, now: int, urgent: bool = True) -> list[Event]:
        """`now` is in milliseconds, and promises that no later packet will be older.

        Unless `urgent`, the same events may come from a later call, as large batches are cheaper to judge.
        """
        events = []
        for seen in self._observer.feed(traffic, now, urgent):
            evidence: list[Evidence] = []
            for detector in self._detectors:
                with self._observer.guard:
                    evidence += (each for each in detector.inspect(seen) if len(each.clues))
            if self._witness:
                self._witness(seen, evidence)
            self._tracker.observe([self._screened(each) for each in combined(evidence)])
            events += self._told(self._tracker.advance(seen.now))
            del seen, evidence  # before the next are made
        return events + self._told(self._tracker.advance(self._observer.complete_until))

    def finish(self) -> list[Event]:
        """Judge the flows that are still waiting, and end the open incidents."""
        end = self._observer.now
        events = self.feed(NO_TRAFFIC, self._observer.all_due_by)
        events += self._told(self._tracker.finish(self._observer.now))
        return [replace(event, time=min(event.time, end)) for event in events]

    def remember(self) -> dict[str, bytes]:
        """The detectors' long memory, for `recall` after a restart."""
        memories = {type(part).__name__: part.remember() for part in self._remembering}
        return {name: memory for name, memory in memories.items() if memory is not None}

    def recall(self, memories: Mapping[str, bytes]) -> None:
        for part in self._remembering:
            with suppress(KeyError, ValueError, EOFError):  # hours of memory are not worth a failed start
                part.recall(memories[type(part).__name__])

    def counters(self) -> dict[str, int]:
        counters = Counter(dict.fromkeys(_ALWAYS_COUNTED, 0))
        counters.update(self._observer.counters() | self.site.counters())
        for detector in self._detectors:
            counters.update(detector.counters())
        return dict(counters) | {
            "ignored_flows": self._screen.total,
            "usual_flows": self._usual,
            "shed_evidence": self._tracker.shed,
            "alerts": self._tracker.alerts,
            "open_incidents": self._tracker.open_incidents,
        }

    def _screened(self, evidence: Evidence) -> Evidence:
        if self._screen.rules:
            domain = evidence.finding.domain if evidence.finding else None
            evidence = evidence.take(self._screen.passes(evidence.clues, evidence.attack_class, domain))
        if self._setup.baseline:
            usual = self.site.is_usual(evidence.clues, evidence.attack_class)
            self._usual += int(usual.sum())
            evidence = evidence.take(~usual)
        return evidence

    def _origin(self, clue: Clues) -> tuple[bool, int]:
        """An operator who names the home network has said that outsiders are of no interest one by one."""
        outside = bool(clue["src_ip"].any()) and not self.site.is_local(clue, "src_ip")[0]
        return outside, 0 if self._setup.policy.home_networks else _NAMED_OUTSIDERS

    def _told(self, events: list[Event]) -> list[Event]:
        for detector in self._detectors if events else ():
            with self._observer.guard:
                detector.hear(events)
        return events

    def _domain_of(self, clue: np.void) -> str | None:
        return self._observer.labels.of(clue).server_name or self.site.domain_of(address_of(clue, "dst_ip"))

    def _named(self, event: Event, example: Clues) -> Event:
        clue, one_target = example[0], event.targets == 1
        application = self._observer.labels.of(clue).application if one_target and event.ports == 1 else None
        return replace(
            event,
            src_name=self.site.name_of(address_of(clue, "src_ip"), event.src_mac, event.vlan),
            dest_name=self.site.name_of(address_of(clue, "dst_ip"), event.dest_mac, event.vlan),
            app=event.app or application or None,
            domain=event.domain or (self._domain_of(clue) if one_target else None),
        )
