"""A stream of packet batches from files, with its time or as flow snapshots."""

from collections.abc import Iterable, Iterator

from edge_ids.batch.arrays import Array
from edge_ids.flows.meter import Meter


def timed(batches: Iterable[Array]) -> Iterator[tuple[Array, int]]:
    """A file has no clock but its packets: each batch comes with the time of its last."""
    return ((packets, int(packets["time"][-1])) for packets in batches)


def snapshots(batches: Iterable[Array], meter: Meter) -> Iterator[Array]:
    for packets, now in timed(batches):
        yield meter.feed(packets, now)
    yield meter.finish()
