from contextlib import closing

import pytest

from edge_ids.response import blocker
from edge_ids.response.automatic import AutomaticBlocks, doubt
from edge_ids.settings import Settings
from edge_ids.site.device import Contact
from edge_ids.site.devices import Devices
from edge_ids.site.store.writer import Limits, Writer
from tests.site.store.filling import device
from tests.support.events import event
from tests.support.waiting import until


def proven(number, **changes):
    sender = {"src_ip": f"10.77.0.{number}", "src_mac": device(number).mac, "forgeable": False}
    return event(**sender | changes)


@pytest.mark.parametrize(
    ("alert", "reason"),
    [
        (proven(2), None),
        (proven(2, forgeable=True), "its address could have been forged"),
        (proven(2, sources=2), "the incident has several sources"),
        (proven(1), "it is a router"),
        (proven(1, src_ip="198.51.100.7"), None),
        (proven(53), "it is the resolver of 02:00:00:00:00:02"),
    ],
)
def test_who_is_in_doubt(alert, reason):
    devices, lookups = Devices(), Contact(device(53).key, 17, 53, "10.77.0.53", 0, 0, local=True)
    devices.restore([device(1, router=True), device(2, contacts=[lookups]), device(53)])
    assert doubt(alert, devices) == reason


def test_without_a_blocker_the_alert_still_comes_and_health_says_why(monkeypatch, tmp_path):
    monkeypatch.setattr(blocker, "_may_change_firewall", lambda: False)
    monkeypatch.setattr(blocker, "SOCKET", tmp_path / "absent.sock")
    with closing(Writer(tmp_path, Limits(10**6, 0, 10**9))) as writer:
        blocks = AutomaticBlocks(Settings(auto_block=("scan",)), Devices(), writer)
        assert blocks.review([proven(2)], lambda _: "abcd") == []
        assert until(lambda: blocks.review([], str)) == [proven(2, blocked=False)]
        until(lambda: blocks.review([], str) or blocks.problem)
    assert "blocker does not answer" in blocks.problem
