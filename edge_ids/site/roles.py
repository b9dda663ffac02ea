"""Which end of a flow is the client.

A flow's source is only the sender of the first packet seen. That is the server if the connection was open
before the sensor started, if it paused for longer than the idle timeout, or if each direction is a flow of
its own, as on a trunk that carries them in two VLANs.
"""

from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import ACK, SYN, TCP, UDP
from edge_ids.flows.snapshots import FLOW, Flows, opened_by_syn
from edge_ids.flows.traits import is_reply
from edge_ids.site.device import FIRST_HIGH_PORT

_FIRST_USER_PORT = 1024
_PAIRS = [(name, name.replace("src", "dst")) for name in FLOW.names or () if "src" in name]
_TWINS = [(source, target) for source, target in _PAIRS if target in (FLOW.names or ())]


class Roles(NamedTuple):
    backwards: Array  # the flow's source is its server
    sure: Array  # the handshake or the ports leave no real doubt
    stray: Array  # a reset or an ICMP error, which has no client


def roles_of(flows: Flows, src_local: Array, dst_local: Array) -> Roles:
    protocol = flows["protocol"]
    is_tcp = protocol == TCP
    opened = is_tcp & opened_by_syn(flows)
    if opened.all():
        return Roles(~opened, opened, ~opened)
    source, target = flows["src_port"].copy(), flows["dst_port"].copy()
    is_udp, accepting = protocol == UDP, is_tcp & (flows["tcp_flags"] & (SYN | ACK) == SYN | ACK)
    src_rank, dst_rank = (
        (port >= _FIRST_USER_PORT).view(np.int8) + (port >= FIRST_HIGH_PORT).view(np.int8)
        for port in (source, target)
    )
    # With ports of one rank, a device is more often the client of an outside host than its server.
    likely_backwards = np.where(src_local == dst_local, source < target, dst_local)
    midway_backwards = np.where(src_rank == dst_rank, likely_backwards, src_rank < dst_rank)
    # A datagram to a neighbour's high port is mostly an answer, such as to a phone's discovery.
    answers = ((src_rank == 0) & (dst_rank > 0)) | ((dst_rank == 2) & dst_local)
    midway = is_tcp & ~opened & ~accepting
    backwards = accepting | (midway & midway_backwards) | (is_udp & answers)
    doubtful = (midway & (src_rank == dst_rank)) | (is_udp & answers & (src_rank > 0))
    return Roles(backwards, ~doubtful, is_reply(flows) & ~accepting)


def client_first(flows: Flows, backwards: Array) -> Flows:
    """The flows with the two ends of the `backwards` ones changed over."""
    if not len(rows := np.flatnonzero(backwards)):
        return flows
    flows, turned = flows.take(np.arange(len(flows))), flows.take(rows)
    for source, target in _TWINS:
        turned[source], turned[target] = turned[target], turned[source].copy()
    flows[rows] = turned
    return flows
