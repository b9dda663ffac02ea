"""Connections whose login was seen to succeed. They are no guessing, whatever their shape."""

from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from edge_ids.batch.addresses import Address, address_of
from edge_ids.batch.arrays import Array
from edge_ids.facts.logins import Login
from edge_ids.flows.snapshots import Flows

MAX_CONNECTIONS = 4096  # the latest


class AcceptedLogins:
    def __init__(self) -> None:
        self._connections: OrderedDict[tuple[Address, Address, int, int], None] = OrderedDict()

    def hear(self, logins: Iterable[Login]) -> None:
        for login in logins:
            ends = login.headers.src_ip, login.headers.dst_ip, login.headers.src_port, login.headers.dst_port
            if login.accepted:
                self._connections[ends] = None
                if len(self._connections) > MAX_CONNECTIONS:
                    self._connections.popitem(last=False)

    def among(self, flows: Flows, suspected: Array) -> Array:
        """Marks those of the suspected snapshots that are of such a connection."""
        accepted = np.zeros(len(flows), bool)
        for row in np.flatnonzero(suspected) if self._connections else ():
            flow = flows[row]
            hosts = address_of(flow, "src_ip"), address_of(flow, "dst_ip")
            accepted[row] = (*hosts, int(flow["src_port"]), int(flow["dst_port"])) in self._connections
        return accepted
