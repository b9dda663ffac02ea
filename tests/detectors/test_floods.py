import numpy as np
import pytest

from edge_ids.decode.packets import ACK, FIN, ICMP, RST, UDP
from edge_ids.model.file import Model
from edge_ids.pipeline import Pipeline
from tests.builders import answers, connections, detect, in_order, packets, probes, started

PUBLIC = (20 - 10) << 24


def stream(rate, seconds=5, **fields):
    usual = {"protocol": UDP, "payload_size": 1000, "ip_size": 1028, "dst_port": 9999}
    return packets(1000 + np.arange(rate * seconds) * 1000 // rate, **usual | fields)


def retries(devices, gap):
    count = devices * 30
    syns = probes(count=count, gap=gap // devices, src=100 + np.arange(count) % devices, dst_port=1883)
    return in_order(syns, answers(syns, tcp_flags=RST | ACK))


def held(count, gap, answered=0, closing=0):
    return connections(probes(count=count, gap=gap, dst_port=80), 200, answered, closing)


ANY_PORTS = np.random.default_rng(0).integers(1, 65_536, 10_000)
VIDEO = stream(1500, dst=PUBLIC, payload_size=900 + np.arange(7500) % 400)
PING = {"protocol": ICMP, "icmp_type": 8, "src_port": 0, "dst_port": 0}
BURST = probes(count=300, gap=1, dst_port=80)


@pytest.mark.parametrize(
    ("traffic", "found"),
    [
        pytest.param(stream(1500, dst=PUBLIC), "dos", id="an outbound stream that nothing asked for"),
        pytest.param(
            in_order(stream(1500, dst=PUBLIC), answers(stream(9, dst=PUBLIC))), None, id="an upload"
        ),
        pytest.param(in_order(*(stream(600, src=10 + n) for n in range(16))), None, id="16 cameras"),
        pytest.param(stream(2000, payload_size=9, dst_port=ANY_PORTS), "dos", id="small, to random ports"),
        pytest.param(VIDEO, None, id="video"),
        pytest.param(stream(200, **PING), "dos", id="a ping flood"),
        pytest.param(stream(5, 600, **PING), None, id="a long ping"),
        pytest.param(retries(50, 1000), None, id="50 devices retry a broker"),
        pytest.param(probes(count=999, gap=5, src=PUBLIC + np.arange(999), dst_port=80), "ddos", id="SYNs"),
        pytest.param(held(200, 2000), "dos", id="a request left hanging every 2 s"),
        pytest.param(held(900, 100, 500, FIN | ACK), None, id="polling"),
        pytest.param(
            in_order(connections(BURST, 200), answers(BURST, 1500, tcp_flags=ACK, payload_size=500)),
            None,
            id="a burst of requests to a slow server",
        ),
    ],
)
def test_what_is_a_flood(blind, traffic, found):
    assert [each[0] for each in started(detect(Pipeline(blind), traffic))] == ([found] if found else [])


@pytest.mark.parametrize("began", [1_000, 5_500])
@pytest.mark.parametrize(
    ("attack", "attack_class"),
    [(probes(5_600, 1_000, gap=0, src=7), "scan"), (probes(5_600, 5_000, gap=1, src=7, dst_port=80), "dos")],
)
def test_an_upload_to_a_host_under_attack_is_no_flood(attack, attack_class, began):
    opening = connections(probes(began, count=1, dst_port=445), asked=37)
    numbers = np.arange(24_000)
    upload = packets(
        began + 10 + numbers // 2, dst_port=445, src_port=1024, tcp_flags=ACK, ip_id=numbers, ip_size=1500
    )
    upload["payload_size"] = 1448
    stream = in_order(opening, upload, answers(upload[::6], payload_size=0, ip_size=52), attack)
    assert started(detect(Pipeline(Model.load()), stream)) == [(attack_class, "10.0.0.7", "10.0.0.2")]
