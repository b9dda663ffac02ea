import socket

import pytest

from edge_ids.batch.arrays import join_records
from edge_ids.capture.live import LiveCapture
from edge_ids.outputs import own_traffic
from edge_ids.outputs.own_traffic import OwnTraffic
from tests.builders import as_traffic


@pytest.mark.parametrize(("family", "address"), [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")])
def test_exactly_the_own_connection_is_removed_and_not_for_ever(site, monkeypatch, family, address):
    own = OwnTraffic()
    with (
        site.gateway.entered(),
        LiveCapture(["lo"]) as capture,
        socket.create_server((address, 1883), family=family),
        socket.create_connection((address, 1883), source_address=("", own.reserve(address, 1883))) as mine,
        socket.create_connection((address, 1883)) as other,
    ):
        packets = join_records([batch.packets.records() for batch, _ in capture.drain()])
        own_port, other_port = mine.getsockname()[1], other.getsockname()[1]
    assert set(packets["src_port"]) == {1883, own_port, other_port}
    assert list(own.without(as_traffic(packets)).packets["src_port"]) == [other_port, 1883, other_port]

    from_elsewhere = packets[packets["src_port"] == own_port]
    from_elsewhere["src_ip"] += 1
    assert len(own.without(as_traffic(from_elsewhere))) == 2

    monkeypatch.setattr(own_traffic, "LINGER_SECONDS", 0)
    own.release()
    assert len(own.without(as_traffic(packets))) == len(packets)
