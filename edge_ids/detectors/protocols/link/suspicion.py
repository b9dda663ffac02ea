"""How much insisting it takes before a claim to an address is called forged."""

import math

from edge_ids.detectors.protocols.link.ledger import (
    ANNOUNCEMENT,
    ANSWER,
    CHECK,
    PUSH,
    SEARCH,
    Entry,
    Ledger,
    Tenure,
)
from edge_ids.detectors.protocols.memory import LONG_AGO
from edge_ids.facts.budget import WINDOW_MS
from edge_ids.facts.neighbours import ANSWERING

MEMORY_MS = 120_000
POINTS = {PUSH: 2, ANSWER: 2, CHECK: 1, SEARCH: 1, ANNOUNCEMENT: 1}
_BRIEFLY, _REPEATEDLY, _ON_AND_ON, _ENDLESSLY, _NEVER = 3, 6, 12, 24, math.inf
_HANDOVER_MS = 500  # in which the last holder's packets may still arrive
_CONVICTED_MS = 600_000


def is_disputed(tenure: Tenure, rivals: list[Tenure]) -> bool:
    """Whether another holder has used the address since this one first claimed it, and lately."""
    return any(each.active_at >= max(tenure.since, tenure.heard_at - MEMORY_MS) for each in rivals)


def points_needed(entry: Entry, ledger: Ledger, since: int) -> float:
    """`since` is the time of the first claim that still counts."""
    claim, act, tenure, rivals = entry
    if _has_better_title(entry):
        return _NEVER
    station = tenure.station
    has_other = station.has_other(claim.address)
    was_router = station.routed_before(tenure.since + 1)
    of_gateway = not was_router and ledger.is_gateway(claim.headers.vlan_id, claim.address, rivals)
    if not rivals:  # the capture began in the midst of it, or the holder has kept quiet
        return _points_without_rival(entry, ledger)
    disputed = is_disputed(tenure, rivals)
    if act is PUSH:
        if of_gateway and (disputed or tenure.announced_at == LONG_AGO):  # a failover would be announced
            return _BRIEFLY
        return _REPEATEDLY if disputed or (has_other and not tenure.used) else _ENDLESSLY
    goes_on = _goes_on(rivals, since if act is ANNOUNCEMENT else tenure.since)
    if act is ANNOUNCEMENT:
        if goes_on and (of_gateway or has_other or not tenure.used):
            return _BRIEFLY if of_gateway else _REPEATEDLY
        return _NEVER if tenure.used else _ON_AND_ON
    # Proxy ARP, two hosts with one address, and a client behind an extender all ask and answer too.
    is_sneaking = act is CHECK and not tenure.used and tenure.announced_at == LONG_AGO
    return _REPEATEDLY if of_gateway and has_other and (goes_on or is_sneaking) else _NEVER


def _points_without_rival(entry: Entry, ledger: Ledger) -> float:
    claim, act, tenure, _ = entry
    vlan = claim.headers.vlan_id
    peer = ledger.station(vlan, claim.headers.dst_mac)
    may_be_asked = peer is not None and claim.time - peer.searched_at < WINDOW_MS  # in a skipped request
    if tenure.used or claim.manner is not ANSWERING or may_be_asked:
        return _NEVER
    if tenure.station.has_other(claim.address) and not tenure.founded:
        return _ON_AND_ON
    # Wi-Fi clients keep their own entry alive, but only at their gateway.
    is_to_gateway = ledger.is_gateway(vlan, claim.peer, ledger.holders(vlan, claim.peer, claim.time))
    is_odd = claim.mac != claim.headers.src_mac or (
        ledger.is_gateway(vlan, claim.address, [tenure]) and not is_to_gateway
    )
    return _ENDLESSLY if is_odd and act is PUSH else _NEVER


def _goes_on(rivals: list[Tenure], since: int) -> bool:
    """A holder that announces the address anew has taken it back, as a laptop does that leaves Wi-Fi."""
    return any(each.active_at > since + _HANDOVER_MS and each.announced_at < since for each in rivals)


def _has_better_title(entry: Entry) -> bool:
    """So that a victim which defends its address, or is given it back, is not blamed."""
    claim, _, tenure, rivals = entry
    if tenure.founded and rivals and all(each.since > tenure.since for each in rivals):
        return True
    is_meek = tenure.pushed_at == LONG_AGO or not tenure.station.has_other(claim.address)
    return any(
        (rival.forged and claim.time - rival.heard_at <= _CONVICTED_MS)
        or (is_meek and rival.pushed_at > tenure.since and not (rival.founded or rival.used))
        or _are_cards_of_one_host(tenure, rival)
        for rival in rivals
    )


def _are_cards_of_one_host(one: Tenure, other: Tenure) -> bool:
    """Linux answers for each of its addresses on each of its cards."""
    first, second = one.station.tenures, other.station.tenures
    shared = first.keys() & second.keys()
    return sum(min(first[each].answered_at, second[each].answered_at) > LONG_AGO for each in shared) > 1
