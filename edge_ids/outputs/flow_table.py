"""The whole catalogue as CSV."""

import ipaddress
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array, join_records
from edge_ids.capture.files import CaptureFiles
from edge_ids.features.catalogue import CATALOGUE, Extractor
from edge_ids.flows.meter import Meter
from edge_ids.flows.stream import snapshots
from edge_ids.flows.timeouts import Timeouts

HEADER = ",".join(["flow_id", "timestamp", "src_ip", "src_port", "dest_ip", "proto", *CATALOGUE])
Piece = tuple[Array, Array]  # snapshots and their features
_FIRST_SWEEP = 20_000
_ROWS_AT_ONCE = 4096


def csv_lines(files: CaptureFiles, every_snapshot: bool) -> Iterator[bytes]:
    """Blocks of lines: each flow's last snapshot, or all of them."""
    meter, extractor = Meter(Timeouts()), Extractor(list(CATALOGUE))
    batches = (extractor.extract(batch) for batch in snapshots(files, meter))
    for flows, features in chain.from_iterable(batches) if every_snapshot else _final(batches, meter):
        for start in range(0, len(flows), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield _lines(flows[rows], features[rows], files.wall_time)


def _final(batches: Iterator[Iterator[Piece]], meter: Meter) -> Iterator[Piece]:
    """Holds a flow's latest snapshot back until the meter has dropped the flow."""
    held: list[Piece] = []
    sweep_at = _FIRST_SWEEP
    for pieces in batches:
        held += pieces
        if sum(len(flows) for flows, _ in held) >= sweep_at:
            flows, features = _latest(held)
            going_on = np.isin(flows["flow_id"], meter.active_ids())
            yield flows.compress(~going_on), features[~going_on]
            held = [(flows.compress(going_on), features[going_on])]
            sweep_at = _FIRST_SWEEP + 2 * int(going_on.sum())
    if held:
        yield _latest(held)


def _latest(held: list[Piece]) -> Piece:
    flows = join_records([flows for flows, _ in held])
    last = len(flows) - 1 - np.unique(flows["flow_id"][::-1], return_index=True)[1]
    return flows.take(last), np.concatenate([features for _, features in held])[last]


@lru_cache(maxsize=4096)
def _address(packed: bytes, version: int) -> str:
    return str(ipaddress.ip_address(packed if version == 6 else packed[:4]))


def _cells(values: Array) -> list[int] | list[float]:
    """Whole numbers without a point, and others to the seven digits that float32 holds."""
    whole = values.astype(np.int64)
    if (whole == values).all():
        return list(whole.tolist())
    scale = 10.0 ** (6 - np.floor(np.log10(values, where=values > 0, out=np.zeros(len(values)))).clip(max=6))
    return list((np.round(values * scale) / scale).tolist())


def _lines(flows: Array, features: Array, wall_time: Callable[[int], int]) -> bytes:
    versions = flows["ip_version"].tolist()
    source, target = (
        map(_address, np.ascontiguousarray(flows[field]).view("V16").ravel().tolist(), versions)
        for field in ("src_ip", "dst_ip")
    )
    started = np.array(list(map(wall_time, flows["first_seen"].tolist())), "datetime64[ms]")
    columns = [
        flows["flow_id"].tolist(),
        np.datetime_as_string(started, timezone="UTC").tolist(),
        source,
        flows["src_port"].tolist(),
        target,
        flows["protocol"].tolist(),
        *map(_cells, features.T),
    ]
    # No cell needs quoting, and a JSON encoder writes numbers ten times faster than the csv module.
    return msgspec.json.Encoder().encode_lines(zip(*columns, strict=True)).translate(None, b'[]"')
