"""Publishing for a command that ends. It leaves a running daemon's status, connection and spool alone."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import Connection
from edge_ids.outputs.mqtt.publisher import Publisher
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message
from edge_ids.settings import Settings

_FAREWELL_SECONDS = 60.0


@contextmanager
def courier(settings: Settings) -> Iterator[Callable[[list[Message]], None]]:
    """Yields a function that sends. Raises at once if the broker is away, and at the end if any is unsent."""
    broker = Broker.from_settings(settings)
    Connection(broker).close()
    with closing(Spool(None, settings.spool_limit)) as spool:
        publisher = Publisher(broker, spool)
        try:
            yield spool.add
        finally:
            publisher.stop(_FAREWELL_SECONDS)
        if unsent := len(spool) + spool.dropped:
            cause = publisher.problem or "The broker was too slow; use --speed."
            raise EdgeIdsError(f"{unsent} messages were not published. {cause}")
