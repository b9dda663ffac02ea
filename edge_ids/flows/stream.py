"""A stream of traffic from files, with its time or as flow snapshots."""

from collections.abc import Iterable, Iterator

from edge_ids.decode.traffic import Traffic
from edge_ids.flows.meter import Meter
from edge_ids.flows.snapshots import Flows


def timed(batches: Iterable[Traffic]) -> Iterator[tuple[Traffic, int]]:
    """A file has no clock but its packets: each batch comes with the time of its last."""
    return ((traffic, int(traffic.frames["time"][-1])) for traffic in batches)


def snapshots(batches: Iterable[Traffic], meter: Meter) -> Iterator[Flows]:
    for traffic, now in timed(batches):
        yield meter.feed(traffic.packets, now)
    yield meter.finish()
