"""Training rows that a benchmark lacks and a gateway will see.

A benchmark's normal class is one testbed's traffic, its floods are one tool's at one setting, and its records
describe flows that have ended. The daemon meets everyday traffic and any flood, and scores each flow about a
second after it starts.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.decode.packets import ICMP, TCP, UDP
from edge_ids.features.flow import FLOW_FEATURES
from edge_ids.incidents.classes import FLOOD, NORMAL, family
from selection.data.datasets.benchmark import computable_features, times
from selection.data.datasets.labels import ATTACK
from selection.data.splitting import is_among
from selection.options import SearchOptions
from selection.printing import say
from selection.search.problem import Problem, draw_search_rows
from selection.training.benign import everyday_rows, one_way_rows

YOUNG_SECONDS = 0.8  # the meter's first look at a flow
YOUNG_SHARE, EVERYDAY_SHARE = 0.15, 0.5  # at most, of the number of training rows
MIN_EVERYDAY_ROWS = 5_000
_IDLE_SHARE = 0.1  # at most, of the everyday rows
_LARGEST_PAYLOAD = 1_460
_FAST_RATES = (200, 50_000)  # packets a second, of a flood that stays in one flow
_OFTEN_UNANSWERED = range(40, 160)  # the UDP ports around those of DNS, DHCP and NTP
_FAST_SHARE, _FASTEST_STREAM = 0.2, 2_000


def widen_for_gateway(problem: Problem, options: SearchOptions, benign: Sequence[Path]) -> Problem:
    """Add everyday benign flows, and young forms of the table's floods. The test rows stay as they are."""
    seed = options.seed
    random = np.random.default_rng([seed, 2])
    most = max(MIN_EVERYDAY_ROWS, int(EVERYDAY_SHARE * len(problem.train_y)))
    # One flow's first second cannot tell DoS from DDoS, so all young floods go to one class.
    floods = [place for place, name in enumerate(problem.alert_classes) if family(name) in (FLOOD, ATTACK)]
    whole = problem.train_x[np.isin(problem.train_y, floods)]
    young = young_floods(problem.names, whole, random)[: int(YOUNG_SHARE * len(problem.train_y))]
    attacks = problem.train_x[problem.train_y != problem.normal]
    idle = keep_alives(problem.names, attacks)[: int(_IDLE_SHARE * most)]
    everyday = [idle, everyday_rows(problem.names, seed, benign), one_way_rows(problem.names, seed)]
    normal = random.permutation(np.concatenate([*everyday, harmless_twins(problem.names, young[::2])]))[:most]
    rows = np.concatenate([normal, young])
    labels = np.repeat(
        [problem.alert_classes.index(NORMAL), max(floods, default=0)], [len(normal), len(young)]
    )

    fresh = ~is_among(rows, problem.test_x)
    say(
        f"Added to the training rows: {fresh[: len(normal)].sum():,} everyday benign flows, and "
        f"{fresh[len(normal) :].sum():,} flood flows as they would look in their first second."
    )
    order = random.permutation(len(problem.train_y) + fresh.sum())
    train_x = np.concatenate([problem.train_x, rows[fresh]])[order]
    train_y = np.concatenate([problem.train_y, labels[fresh]])[order]
    return replace(problem, **vars(draw_search_rows(train_x, train_y, options.search_rows, seed)))


def young_floods(names: Sequence[str], rows: Array, random: np.random.Generator) -> Array:
    """Unanswered flood flows as the meter would first see them, at other sizes, paces and ports.

    Such a flow repeats one packet, so its start can be inferred. That of a conversation cannot.
    """
    if not {"duration", "src_packets", "dst_packets", "is_tcp"} <= set(names) <= set(FLOW_FEATURES):
        return rows[:0]
    unanswered = rows[rows[:, names.index("dst_packets")] == 0].astype(np.float64)
    flow: Columns = dict(zip(names, unanswered.T, strict=True))
    count, tcp = len(unanswered), flow["is_tcp"] > 0

    def spread(low: float, high: float | Array) -> Array:
        return np.round(np.exp(random.uniform(np.log(low), np.log(high), count)))

    protocol = np.where(tcp, TCP, random.choice([UDP, ICMP], count, p=[0.8, 0.2]))
    port = spread(1, 65_536) - 1
    port[(protocol == ICMP) | ((protocol == UDP) & np.isin(port, _OFTEN_UNANSWERED))] = 0
    rate = spread(*_FAST_RATES) * (random.random(count) < _FAST_SHARE)
    seconds = (rate > 0) * np.minimum(spread(20, 10_000) / 1000, YOUNG_SECONDS)
    packets = np.round(rate * seconds) + 1
    could_be_video = (protocol == UDP) & (rate > 0) & (rate < _FASTEST_STREAM)
    payload = spread(1, np.where(could_be_video, 20, _LARGEST_PAYLOAD)) - 1
    counters = times(seconds) | dict.fromkeys(("dst_packets", "dst_bytes", "dst_payload"), np.zeros(count))
    counters |= {
        "protocol": protocol,
        "dst_port": port,
        "src_packets": packets,
        "src_payload": packets * payload,
        "src_max_payload": payload,
        "src_bytes": packets * (payload + np.where(tcp, 40, 28)),
        "max_gap_ms": np.ceil(1000 * seconds / packets),
    }
    share = packets / flow["src_packets"]
    flow |= {name: np.round(flow[name] * share) for name in names if FLOW_FEATURES[name].unit == "packets"}
    flow |= computable_features(names, counters)
    return np.stack([flow[name] for name in names], axis=1, dtype=np.float32)


def harmless_twins(names: Sequence[str], floods: Array) -> Array:
    """Flood flows with the one change that makes silence normal: sent to a group, or TCP without a SYN.

    Only that feature tells a twin from its flood, so the search cannot afford to drop it.
    """
    twins = [floods[:0]]
    for name, value, for_tcp in (("is_multicast", 1, False), ("only_syn", 0, True)):
        if name in names and len(floods):
            lone = floods[floods[:, names.index("duration")] == 0]
            twins.append(lone[lone[:, names.index("is_tcp")] == for_tcp])
            twins[-1][:, names.index(name)] = value
    return np.concatenate(twins)


def keep_alives(names: Sequence[str], attacks: Array) -> Array:
    """Refused probes without their reset: one bare packet each way, as an idle connection sends."""
    if not {"was_reset", "src_packets", "dst_packets"} <= set(names):
        return attacks[:0]
    flow = dict(zip(names, attacks.T, strict=True))
    twins: Array = attacks[(flow["was_reset"] > 0) & (flow["src_packets"] == 1) & (flow["dst_packets"] == 1)]
    twins[:, np.isin(names, ("was_reset", "refused", "rst_packets", "syn_packets"))] = 0
    return twins
