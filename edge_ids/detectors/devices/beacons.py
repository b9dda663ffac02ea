"""Reports regular calls over TCP to a server that nothing explains, with no need of learned habits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.decode.packets import TCP
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.detectors.devices.conclusion import REPEAT_MS, Conclusion, beacon
from edge_ids.detectors.devices.explanations import IS_USUAL_PORT, IS_WEB_PORT, Naming, Server, describe
from edge_ids.detectors.devices.rhythm import Beat, Rhythm, Step, steps_of
from edge_ids.flows.dissection.categories import Category
from edge_ids.flows.dissection.labels import Label, Labels
from edge_ids.incidents import wording
from edge_ids.incidents.evidence import Evidence
from edge_ids.site.calls import NO_LABEL
from edge_ids.site.census import ROUTED_TTL
from edge_ids.site.columns import address_text
from edge_ids.site.device import MINUTE_MS
from edge_ids.site.knowledge import Site

MAX_CLIENTS, _MAX_WATCHES = 512, 12  # of one client on web ports, and as many on others
_POOL = 4
_CROWD = 5  # nameless servers of one client on unusual ports are its peers
_KEPT_MS, _KEPT_NAMED_MS = 80 * MINUTE_MS, 3 * MINUTE_MS
_MOST_SENT, _MOST_RECEIVED = 2000, 3000  # bytes a second
_HEARTBEAT_BYTES, _CHECK_IN_BYTES = 4, 64
_LEAST_HEARTBEAT_MS, _EAGER_MS = 15_000, 5000
_STEADY = 0.1  # jitter


@dataclass(slots=True)
class _Watch:
    server: Server
    far: bool
    port: int
    last: int
    rhythm: Rhythm = field(default_factory=Rhythm)
    only_heartbeats: bool = True
    reported_at: int = 0
    opened_in_a_row: int = 0  # connections, each within a few seconds of the one before
    opened_at: int = 0

    def add(self, step: Step, is_tiny: bool) -> Beat | None:
        self.last = step.time
        self.only_heartbeats &= is_tiny
        if step.opened and step.fresh:
            in_a_row = self.opened_in_a_row if step.first_seen - self.opened_at < _EAGER_MS else 0
            self.opened_in_a_row, self.opened_at = in_a_row + 1, step.first_seen
        beat = self.rhythm.add(step)
        # An application that opens a pool of connections and keeps them alive is no bot.
        return None if beat and not beat.connections and self.opened_in_a_row >= _POOL else beat

    @property
    def is_nameless(self) -> bool:
        return self.far and self.server.naming in (Naming.NONE, Naming.FREE)

    @property
    def kept_until(self) -> int:
        return self.last + (_KEPT_MS if self.is_nameless or self.reported_at else _KEPT_NAMED_MS)


_Watches = dict[int, _Watch]  # of one client


class BeaconDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._clients: dict[int, _Watches] = {}
        self._swept_at = self._skipped = 0

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        calls = self.site.calls
        if not len(rows := self._candidates(seen)):
            return
        flows = calls.flows.take(rows)
        ports = flows["dst_port"]
        clients = mix(hash_address(flows, "src_ip"), IS_WEB_PORT.take(ports))
        keys = mix(hash_address(flows, "dst_ip", ports), clients)
        tiny = (flows["src_max_payload"] <= _CHECK_IN_BYTES) & (flows["dst_max_payload"] <= _HEARTBEAT_BYTES)
        labels = calls.labels_by_row(rows.compress(~calls.midway.take(rows)), seen.labels)
        columns = (clients.tolist(), keys.tolist(), tiny.tolist())
        for step, client_key, key, is_tiny in zip(steps_of(calls, rows), *columns, strict=True):
            if step.time // MINUTE_MS != self._swept_at:
                self._sweep(step.time)
            client = self._clients.get(client_key)
            watch = (client and client.get(key)) or self._open(client_key, key, step, labels)
            if not watch:
                continue
            beat = watch.add(step, is_tiny)
            if beat and (
                conclusion := self._judge(self._clients[client_key], watch, beat, step, seen.labels)
            ):
                yield conclusion.evidence(calls, step)

    def counters(self) -> dict[str, int]:
        return {"unwatched_flows": self._skipped}

    def _candidates(self, seen: Observation) -> Array:
        calls = self.site.calls
        flows = calls.flows
        ports, category = flows["dst_port"], flows["category"]
        is_web, is_unknown = IS_WEB_PORT.take(ports), category == Category.UNKNOWN
        speaks_web = category == Category.WEB
        unusual = ~is_web & ~IS_USUAL_PORT.take(ports) & (is_unknown | speaks_web)
        rows = np.flatnonzero((unusual | (is_web & speaks_web & (calls.name_slots < 0))) & calls.is_call)
        if not len(rows):
            return rows
        flows, is_local = flows.take(rows), calls.server_local.take(rows)
        is_talk = (flows["protocol"] == TCP) & (flows["src_messages"] > 0)
        # Without a home network, the client must at least be on this link.
        is_ours = calls.client_local.take(rows) | (~is_local & ~ROUTED_TTL.take(flows["ttl"]))
        is_tiny = flows["dst_max_payload"] <= _HEARTBEAT_BYTES
        return rows.compress(is_talk & is_ours & (~is_local | (is_tiny & is_unknown.take(rows))))

    def _sweep(self, time: int) -> None:
        self._swept_at = time // MINUTE_MS
        kept = (
            (client, {key: each for key, each in watches.items() if time < each.kept_until})
            for client, watches in self._clients.items()
        )
        self._clients = {client: watches for client, watches in kept if watches}

    def _open(self, client_key: int, key: int, step: Step, labels: dict[int, Label]) -> _Watch | None:
        """Only for a connection whose opening was seen, as only then would its look-up have been."""
        if not step.opened:
            return None
        client = self._clients.get(client_key)
        if len(client) >= _MAX_WATCHES if client else len(self._clients) >= MAX_CLIENTS:
            self._skipped += 1
            return None
        calls = self.site.calls
        flow = calls.flows[step.row]
        is_far = not calls.server_local[step.row] and not _is_next_door(flow)
        server = self._describe(step.row, labels.get(step.row, NO_LABEL))
        watch = _Watch(server, is_far, int(flow["dst_port"]), step.time)
        self._clients.setdefault(client_key, {})[key] = watch
        return watch

    def _describe(self, row: int, label: Label) -> Server:
        calls = self.site.calls
        return describe(calls.server_name(row, label, self.site.names), calls.name_slots[row] >= 0, label)

    def _judge(
        self, client: _Watches, watch: _Watch, beat: Beat, step: Step, labels: Labels
    ) -> Conclusion | None:
        sensitivity, flow = self.setup.policy.sensitivity, self.site.calls.flows[step.row]
        if abs(step.time - watch.reported_at) < REPEAT_MS or not _suspicion(watch, beat, step, sensitivity):
            return None
        if not watch.reported_at:
            if not IS_WEB_PORT[watch.port] and sum(each.is_nameless for each in client.values()) >= _CROWD:
                return None
            # A name or a label may have come since the first snapshot.
            watch.server = self._describe(step.row, labels.of(flow) if flow["category"] else NO_LABEL)
        if not (remark := _suspicion(watch, beat, step, sensitivity)):
            return None
        watch.reported_at = step.time
        whom = f"{watch.server.name or address_text(flow, 'dst_ip')} on {wording.service(TCP, watch.port)}"
        return beacon(beat, f"{beat}, to {whom}, {remark}", watch.server.name)


def _is_next_door(flow: np.void) -> bool:
    """In one IPv4 /16 or IPv6 /48, as the hosts of a plant or a campus with public addresses are."""
    length = 2 if flow["ip_version"] == 4 else 6
    return bool(flow["src_ip"].tobytes()[:length] == flow["dst_ip"].tobytes()[:length])


def _suspicion(watch: _Watch, beat: Beat, step: Step, sensitivity: float) -> str | None:
    """Why the beat is a command channel's, if it is."""

    def lasts(calls: int, seconds: int, jitter: float = 1) -> bool:
        return (
            beat.calls * sensitivity >= calls
            and beat.span * sensitivity >= 1000 * seconds
            and beat.jitter <= jitter
        )

    server = watch.server
    if server.is_known or beat.sent > _MOST_SENT or beat.received > _MOST_RECEIVED:
        return None
    is_echo = 0 < step.sent == step.received <= _HEARTBEAT_BYTES
    is_slow = not beat.connections and beat.period > _LEAST_HEARTBEAT_MS
    if watch.only_heartbeats and is_echo and is_slow and lasts(3, 100, _STEADY):
        return "with nothing in them but a heartbeat and its echo"
    if not watch.far or server.naming is Naming.LOOKED_UP:
        return None
    if server.naming is Naming.ASKED:  # an honest client that is this eager keeps its connection open
        is_eager = (
            beat.connections and beat.period <= _EAGER_MS and lasts(16, 40) and _is_one_request(watch.rhythm)
        )
        return "each with the same request, and never a look-up" if is_eager else None
    if IS_WEB_PORT[watch.port] and not beat.connections:
        is_enough = lasts(12, 180)
    else:
        is_enough = lasts(8, 70) or lasts(5, 180, _STEADY) or (server.naming is Naming.FREE and lasts(4, 25))
    return server.naming.value if is_enough else None


def _is_one_request(rhythm: Rhythm) -> bool:
    sizes = Counter(sent for _, sent, _ in rhythm.openings.calls)
    return max(sizes.values()) >= 0.8 * sizes.total()
