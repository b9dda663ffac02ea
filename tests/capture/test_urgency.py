import numpy as np
import pytest

from edge_ids.capture.urgency import may_be_urgent
from edge_ids.decode.packets import ACK, ICMP, UDP
from tests.builders import answers, as_traffic, connections, in_order, packets, probes

DOWNLOAD = packets(1000 + np.arange(900), tcp_flags=ACK, payload_size=1400)
DOWNLOAD = in_order(DOWNLOAD, answers(DOWNLOAD, payload_size=0))
URGENT = {
    "a small port scan": probes(count=15),
    "an ACK scan": probes(count=15, tcp_flags=ACK),
    "a UDP scan": probes(count=15, protocol=UDP, payload_size=30),
    "a ping sweep": probes(count=15, dst=np.arange(15), protocol=ICMP, src_port=0, dst_port=0),
    "an ARP sweep": probes(count=15, protocol=0, ip_version=0, src_port=0, dst_port=0),
    "many requests": connections(probes(count=80, dst_port=80), asked=100, answered=100),
    "a flood of one flow": packets(np.full(3000, 1500), protocol=UDP, payload_size=100),
}
ORDINARY = {
    "nothing else": probes(count=0),
    "a page's connections": connections(probes(count=20, dst_port=443), asked=500, answered=1400),
    "a call": packets(1000 + 10 * np.arange(90), protocol=UDP, payload_size=160),
    "look-ups over some seconds": probes(start=-3000, count=20, gap=250, protocol=UDP, dst_port=53),
}


@pytest.mark.parametrize("name", [*URGENT, *ORDINARY])
def test_beside_a_download_only_what_may_be_an_attack_is_urgent(name):
    assert may_be_urgent(as_traffic(in_order(DOWNLOAD, (URGENT | ORDINARY)[name]))) == (name in URGENT)
