"""Reports a reverse shell: a connection in which the server gives the commands and the client obeys."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from edge_ids.batch.addresses import Address, address_of
from edge_ids.batch.arrays import mask_of
from edge_ids.decode.packets import TCP
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.detectors.devices.conclusion import TYPING_SECONDS, Conclusion
from edge_ids.detectors.devices.explanations import IS_USUAL_PORT
from edge_ids.detectors.devices.rhythm import Step, steps_of
from edge_ids.facts.shells import ShellSign, Sign
from edge_ids.flows.dissection.categories import Category
from edge_ids.incidents import wording
from edge_ids.incidents.classes import C2
from edge_ids.incidents.evidence import Evidence, Finding
from edge_ids.site.device import HOUR_MS
from edge_ids.site.knowledge import Site

MAX_CONNECTIONS = 256
_COMMANDS, _ANSWERS_TO_A_PROGRAM, _WORDS_SHOWN = 2, 3, 4

End = tuple[Address, int]


@dataclass(slots=True)
class _Connection:
    signs: list[ShellSign] = field(default_factory=list)  # the first few
    last: int = 0


class ShellDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._connections: OrderedDict[frozenset[End], _Connection] = OrderedDict()

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        for sign in seen.facts_of(ShellSign):
            self._note(sign)
        if not self._connections:
            return
        calls = self.site.calls
        ports = mask_of(port for ends in self._connections for _, port in ends)
        flows = calls.flows
        is_plain = (flows["protocol"] == TCP) & (flows["category"] == Category.UNKNOWN) & calls.sure
        rows = np.flatnonzero(is_plain & ports.take(flows["src_port"]) & ports.take(flows["dst_port"]))
        for step in steps_of(calls, rows):
            flow = flows[step.row]
            client, server = (
                (address_of(flow, f"{end}_ip"), int(flow[f"{end}_port"])) for end in ("src", "dst")
            )
            connection = self._connections.get(frozenset((client, server)))
            if connection and (conclusion := _judge(connection, server, flow, step)):
                yield conclusion.evidence(calls, step)
        while self._connections and seen.now - next(iter(self._connections.values())).last > HOUR_MS:
            self._connections.popitem(last=False)

    def _note(self, sign: ShellSign) -> None:
        headers = sign.headers
        ends = frozenset(((headers.src_ip, headers.src_port), (headers.dst_ip, headers.dst_port)))
        connection = self._connections[ends] = self._connections.pop(ends, _Connection())
        connection.last = sign.time
        if len(connection.signs) < 4 * _WORDS_SHOWN:
            connection.signs.append(sign)
        if len(self._connections) > MAX_CONNECTIONS:
            self._connections.popitem(last=False)


def _judge(connection: _Connection, server: End, flow: np.void, step: Step) -> Conclusion | None:
    signs = [each for each in connection.signs if each.time <= step.last_seen]
    by_server = [each for each in signs if (each.headers.src_ip, each.headers.src_port) == server]
    # A server that only echoes what its client typed is an ordinary console.
    leads = _commands(signs)[:1] == _commands(by_server)[:1]
    words = list(dict.fromkeys(each.command for each in _commands(by_server))) if leads else []
    has_talked = flow["src_messages"] > 0 and flow["dst_messages"] > 0
    if len(words) >= _COMMANDS:
        cause = f"the server sent shell commands ({', '.join(words[:_WORDS_SHOWN])})"
    elif any(each.sign is Sign.GREETING and each not in by_server for each in signs):
        cause = "the client spoke as a shell does"
    elif _is_staged(by_server, flow, step):
        cause = "the server sent a program, which then answered it"
    else:
        return None
    if not has_talked or not (step.sent or step.received):
        return None
    reason = f"a reverse shell to {server[0]} on {wording.service(TCP, server[1])}: {cause}"
    return Conclusion(C2.name, Finding(reason=reason, quiet_seconds=TYPING_SECONDS), step.first_seen)


def _commands(signs: list[ShellSign]) -> list[ShellSign]:
    return [each for each in signs if each.sign is Sign.COMMAND]


def _is_staged(by_server: list[ShellSign], flow: np.void, step: Step) -> bool:
    """The client of a plain download says nothing, or uses a named server or a usual port."""
    has_answered = flow["src_messages"] >= _ANSWERS_TO_A_PROGRAM and not flow["fin"]
    is_unexplained = step.opened and not flow["resolved"] and not IS_USUAL_PORT[flow["dst_port"]]
    return bool(has_answered and is_unexplained and any(each.sign is Sign.PROGRAM for each in by_server))
