"""The whole catalogue as CSV."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, starmap
from typing import NamedTuple

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array, join_records
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.features.catalogue import CATALOGUE, Extractor
from edge_ids.flows.dissection.labels import Label
from edge_ids.flows.meter import Meter
from edge_ids.flows.snapshots import Flows
from edge_ids.flows.stream import timed
from edge_ids.flows.timeouts import Timeouts
from edge_ids.observer import Observer

HEADER = ",".join(
    ["flow_id", "timestamp", "src_ip", "src_port", "dest_ip", "proto", *CATALOGUE, *Label._fields]
)
_FIRST_SWEEP = 20_000
_ROWS_AT_ONCE = 4096
_UNSAFE = re.compile(r"^[-+=@ ]|[^A-Za-z0-9._:/+ -]")  # in a CSV cell, or as the start of a formula


class Piece(NamedTuple):
    flows: Flows
    features: Array
    labels: Array  # of text

    def take(self, rows: Array | slice) -> "Piece":
        return Piece(self.flows[rows], self.features[rows], self.labels[rows])


def csv_lines(files: CaptureFiles, every_snapshot: bool) -> Iterator[bytes]:
    """Blocks of lines: each flow's last snapshot, or all of them."""
    observer = Observer(Timeouts(), each_flow=True)
    batches = _batches(files, observer)
    for piece in chain.from_iterable(batches) if every_snapshot else _final(batches, observer.meter):
        for start in range(0, len(piece.flows), _ROWS_AT_ONCE):
            yield _lines(piece.take(slice(start, start + _ROWS_AT_ONCE)), files.wall_time)


def _batches(files: CaptureFiles, observer: Observer) -> Iterator[list[Piece]]:
    extractor = Extractor(list(CATALOGUE))

    def pieces(traffic: Traffic, now: int) -> list[Piece]:
        return [
            Piece(flows, features, np.array(list(map(_label_cells, seen.labels.of_all(flows))), object))
            for seen in observer.feed(traffic, now)
            for flows, features in extractor.extract(seen.flows)
        ]

    yield from starmap(pieces, timed(files))
    yield pieces(NO_TRAFFIC, observer.all_due_by)


def _final(batches: Iterator[list[Piece]], meter: Meter) -> Iterator[Piece]:
    """Holds a flow's latest snapshot back until the meter has dropped the flow."""
    held: list[Piece] = []
    sweep_at = _FIRST_SWEEP
    for pieces in batches:
        held += pieces
        if sum(len(piece.flows) for piece in held) >= sweep_at:
            latest = _latest(held)
            going_on = np.isin(latest.flows["flow_id"], meter.active_ids())
            yield latest.take(~going_on)
            held = [latest.take(going_on)]
            sweep_at = _FIRST_SWEEP + 2 * int(going_on.sum())
    if held:
        yield _latest(held)


def _latest(held: list[Piece]) -> Piece:
    flows, features, labels = zip(*held, strict=True)
    joined = Piece(join_records(flows), np.concatenate(features), np.concatenate(labels))
    return joined.take(len(joined.flows) - 1 - np.unique(joined.flows["flow_id"][::-1], return_index=True)[1])


@lru_cache(maxsize=4096)
def _label_cells(label: Label) -> str:
    return ",".join(_UNSAFE.sub("?", text) for text in label)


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


def _lines(piece: Piece, wall_time: Callable[[int], int]) -> bytes:
    flows, features, labels = piece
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
        labels.tolist(),
    ]
    # No cell needs quoting, and a JSON encoder writes numbers ten times faster than the csv module.
    return msgspec.json.Encoder().encode_lines(zip(*columns, strict=True)).translate(None, b'[]"')
