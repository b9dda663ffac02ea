"""What each snapshot adds to the sums that host features are made of."""

from collections.abc import Callable

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.batch.windows import kept_after
from edge_ids.features import ports
from edge_ids.features.flow import answered, closed, handshake, refused
from edge_ids.features.scopes import ScopedFlows
from edge_ids.flows.traits import is_crafted

_BRIEF_MS = 10_000
_LONGEST_INTERVAL_S = 900
_LONGEST_LOGIN_MS, _LARGEST_LOGIN_BYTES = 60_000, 6000


def _just_closed(batch: ScopedFlows) -> Array:
    c = batch.columns
    closings = c["fin"] + c["rst"]
    return np.asarray((closings > 0) & (closings == c["new_fin"] + c["new_rst"]))


def _brief(batch: ScopedFlows, _: float) -> Array:
    c = batch.columns
    soon = c["last_seen"] - c["first_seen"] < _BRIEF_MS
    return np.asarray(_just_closed(batch) & soon & (c["src_payload"] > 0) & handshake(c))


def _logins(batch: ScopedFlows, _: float) -> Array:
    c = batch.columns
    to_login = ports.GUESSED.holds(c["dst_port"])
    if not to_login.any():
        return to_login
    soon = c["last_seen"] - c["first_seen"] < _LONGEST_LOGIN_MS
    terse = (c["src_payload"] > 0) & (c["dst_payload"] > 0) & (c["dst_payload"] < _LARGEST_LOGIN_BYTES)
    return np.asarray(to_login & _just_closed(batch) & soon & terse)


def _probes(batch: ScopedFlows, _: float) -> Array:
    c = batch.columns
    silent = c["src_payload"] + c["dst_payload"] == 0
    return np.asarray(batch.new & handshake(c) & silent & (c["rst"] > c["dst_rst"]))


def _held(batch: ScopedFlows, _: float) -> Array:
    c = batch.columns
    return np.asarray(batch.new & handshake(c) & ~closed(c) & (c["src_packets"] > 1))


def _open(batch: ScopedFlows, horizon: float) -> Array:
    """A connection adds 1 if it outlasts its first snapshot. Its end takes away what is left of that."""
    c = batch.columns
    ended = (_just_closed(batch) & ~batch.new) * kept_after(c["time"] - c["first_seen"], horizon)
    return np.asarray(handshake(c) * ((batch.new & ~closed(c)) - ended))


def _failed(batch: ScopedFlows, horizon: float) -> Array:
    failed = batch.new & (~answered(batch.columns) | refused(batch.columns))
    return np.asarray(batch.novelty("service", horizon) * failed)


def _futile_services(batch: ScopedFlows, horizon: float) -> Array:
    return np.asarray(batch.novelty("service", horizon) * (batch.new & batch.futile))


def _interval(batch: ScopedFlows, _: float) -> Array:
    """Seconds since the previous flow to the same service; 0 for the first in a long while."""
    seconds = batch.since_previous_flow.astype(np.float32) / 1000
    return np.asarray(seconds * (seconds < _LONGEST_INTERVAL_S))


# By name, a function of the batch and the horizon.
SERIES: dict[str, Callable[[ScopedFlows, float], Array]] = {
    "flows": lambda b, _: b.new,
    "packets": lambda b, _: b.columns["new_src_packets"],
    "bytes": lambda b, _: b.columns["new_src_bytes"],
    "payload": lambda b, _: b.columns["new_src_payload"],
    "replies": lambda b, _: b.columns["new_dst_packets"],
    "reply_payload": lambda b, _: b.columns["new_dst_payload"],
    "unanswered": lambda b, _: b.new & ~answered(b.columns),
    "refused": lambda b, _: b.new & refused(b.columns),
    "malformed": lambda b, _: b.new & is_crafted(b.columns),
    "probes": _probes,
    "brief": _brief,
    "held": _held,
    "open": _open,
    "logins": _logins,
    "pairs": lambda b, horizon: b.novelty("pair", horizon),
    "services": lambda b, horizon: b.novelty("service", horizon),
    "failed_services": _failed,
    "futile_flows": lambda b, _: b.new & b.futile,
    "futile_packets": lambda b, _: b.columns["new_src_packets"] * b.futile,
    "futile_services": _futile_services,
    "futile_known": lambda b, horizon: (
        _futile_services(b, horizon) * ports.SERVICES.holds(b.columns["dst_port"])
    ),
    "half_open": lambda b, _: b.new & b.futile & handshake(b.columns),
    "flows_up": lambda b, _: b.new & b.upward,
    "flows_down": lambda b, _: b.new & ~b.upward,
    "intervals": lambda b, horizon: _interval(b, horizon) > 0,
    "interval": _interval,
    "interval_squared": lambda b, horizon: _interval(b, horizon) ** 2,
}
