"""One observation's flows as the detectors of habits need them: each from a client to a server."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array, Groups, group, only_fields
from edge_ids.decode.packets import TCP
from edge_ids.flows.dissection.categories import Category
from edge_ids.flows.dissection.labels import Label, Labels
from edge_ids.flows.snapshots import FLOW, NO_FLOWS, Flows, is_new, opened_by_syn
from edge_ids.site.columns import in_order_of_rows, is_address, packed_text
from edge_ids.site.device import MINUTE_MS, Device
from edge_ids.site.names import Names

NOBODY = -1
NO_LABEL = Label()
PERIOD_MS = 5 * MINUTE_MS
_RECEIPTS_SHARE = 20  # a download over QUIC or in requested pieces sends back up to a twentieth
# Reading these from a row one by one costs ten times as much.
_SERVER = only_fields(FLOW, dst_ip="V16", ip_version="u1", protocol="u1", dst_port="u2")


class Usage(msgspec.Struct, gc=False):
    """What one device did as a client in one period, as far as this observation shows."""

    device: Device
    began: int  # the period
    flows: int  # opened
    sent: int  # IP bytes
    uploaded: int  # payload, less the receipts of downloads
    _grouped_rows: Array
    _start: int
    _end: int

    @property
    def rows(self) -> Array:
        return self._grouped_rows[self._start : self._end]


@dataclass(frozen=True)
class Calls:
    """Each array has an element for each flow."""

    flows: Flows  # in the observation's order, with the client as the source
    is_call: Array  # the client sent something to one host
    sure: Array  # of which end is the client
    client_local: Array
    server_local: Array
    name_slots: Array  # for `Names.at`
    callers: Array  # these two are places in `devices`, or NOBODY
    callees: Array
    devices: list[Device]

    @cached_property
    def by_devices(self) -> Array:
        """The rows whose client is a device."""
        return np.flatnonzero(self.callers != NOBODY)

    @cached_property
    def fresh(self) -> Array:
        """Whether this is the first that the client sent in the flow."""
        return is_new(self.flows)

    @cached_property
    def midway(self) -> Array:
        """TCP flows whose opening was not seen."""
        return np.asarray((self.flows["protocol"] == TCP) & ~opened_by_syn(self.flows))

    @cached_property
    def amounts(self) -> Array:
        """The flows, bytes sent and bytes uploaded that each row adds to a `Usage`."""
        flows = self.flows
        uploaded = np.maximum(flows["new_src_payload"] - flows["new_dst_payload"] // _RECEIPTS_SHARE, 0)
        return np.stack([self.fresh, flows["new_src_bytes"], uploaded])

    def server_at(self, row: int) -> tuple[str, int, int]:
        """The address, protocol and port."""
        packed, version, protocol, port = self._servers.item(row)
        return packed_text(packed, version), protocol, port

    @cached_property
    def _servers(self) -> Array:
        return self.flows.view(_SERVER)

    def labels_by_row(self, rows: Array, labels: Labels) -> dict[int, Label]:
        """Of those rows that have one."""
        rows = rows.compress(self.flows["category"].take(rows) != Category.UNKNOWN)
        return (
            dict(zip(rows.tolist(), labels.of_all(self.flows.take(rows)), strict=True)) if len(rows) else {}
        )

    def server_name(self, row: int, label: Label, names: Names) -> str | None:
        """What the client asked for in the flow comes first, as one address may serve many names."""
        asked = label.server_name.lower()
        return asked if asked and not is_address(asked) else names.at(int(self.name_slots[row]))

    def first_answers(self, period_ms: int) -> list[tuple[Device, int]]:
        """When each device was first a server in each period, in time order."""
        if not len(rows := np.flatnonzero(self.callees != NOBODY)):
            return []
        callees, times = self.callees.take(rows), self.flows["time"].take(rows)
        _, first, _ = in_order_of_rows(_by_device_and_period(callees, times // period_ms))
        devices = map(self.devices.__getitem__, callees.take(first).tolist())
        return list(zip(devices, times.take(first).tolist(), strict=True))

    def usage(self, period_ms: int) -> Iterator[Usage]:
        """In time order."""
        if not len(rows := self.by_devices):
            return
        callers, periods = self.callers.take(rows), self.flows["time"].take(rows) // period_ms
        groups = _by_device_and_period(callers, periods)
        order, first, _ = in_order_of_rows(groups)
        rows = rows.take(groups.order)
        sums = np.add.reduceat(self.amounts.take(rows, axis=1), groups.runs.first, axis=1)
        starts, ends = groups.runs.first.take(order), groups.runs.last.take(order) + 1
        devices = map(self.devices.__getitem__, callers.take(first).tolist())
        began, amounts = (periods.take(first) * period_ms).tolist(), sums.take(order, axis=1).tolist()
        yield from map(Usage, devices, began, *amounts, repeat(rows), starts.tolist(), ends.tolist())


def _by_device_and_period(places: Array, periods: Array) -> Groups:
    return group(((periods - periods[0]) << 16 | places).astype(np.uint64) << np.uint64(16))


_NO_MASK, _NO_PLACES = np.zeros(0, bool), np.zeros(0, np.intp)
NO_CALLS = Calls(NO_FLOWS, _NO_MASK, _NO_MASK, _NO_MASK, _NO_MASK, _NO_PLACES, _NO_PLACES, _NO_PLACES, [])
