"""The daemon's sink and `check` against brokers that limit or refuse."""

import json
from contextlib import closing, contextmanager

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Recorder, encode
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.mqtt import connection, publisher, refusals, session
from edge_ids.outputs.mqtt.fitting import fit, packet_size
from edge_ids.outputs.mqtt.rehearsal import rehearse
from edge_ids.outputs.mqtt.sink import Mqtt
from edge_ids.outputs.mqtt.topics import Message
from edge_ids.outputs.sink import Run
from edge_ids.outputs.summary import summarize
from edge_ids.settings import Settings
from edge_ids.settings.values import broker_url
from tests.support.events import event
from tests.support.picky_broker import PickyBroker
from tests.support.waiting import until

RUN = Run(live=True)
COUNTERS = {f"a_counter_with_the_number_{number}": number for number in range(50)} | {"alerts": 1}
REPORT = Report("", "gate", "1", pid=1, uptime=1, healthy=True, problems=[], counters=COUNTERS)


def alert(number, **changes):
    names = {"src_name": "a" * 63, "dest_name": "b" * 63, "domain": "c" * 100}
    return Recorder("gate", "digest").alert(event(incident=number, src_port=number, **names | changes))


def numbers(payloads):
    return [json.loads(payload)["src_port"] for payload in payloads]


@pytest.fixture
def plan_for(tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "_AFTER_REFUSAL_SECONDS", 0)
    return lambda broker: Mqtt.plan(
        Settings(mqtt=broker_url(broker.url), sensor="gate", state_dir=tmp_path), RUN
    )


@contextmanager
def running(plan, *alerts):
    with closing(Mqtt(plan, RUN)) as sink:
        sink.review(REPORT)
        sink.send(list(alerts))
        yield sink


def check(plan):
    return rehearse(plan, REPORT, [alert(9, attack_class="test")], send_them=True)


@pytest.mark.parametrize(
    ("setting", "limit"),
    [
        ("retain_available false", "retains nothing"),
        ("max_packet_size 1200", "only 1200 bytes"),
        ("message_size_limit 900", "only small packets"),
        ("max_inflight_messages 1\nmax_qos 0", "QoS 0"),
    ],
)
def test_alerts_arrive_within_a_brokers_limits_and_check_names_them(local_broker, plan_for, setting, limit):
    broker = local_broker(f"allow_anonymous true\n{setting}").start()
    subscriber = broker.subscribe()
    assert limit in " ".join(check(plan_for(broker)).limits)
    with running(plan_for(broker), *map(alert, (1, 2, 3))) as sink:
        until(lambda: sink.counters().get("published") == 3)
        assert sink.problems() == {"broker": "", "spool": ""}
    until(lambda: numbers(subscriber.payloads("+/+/alerts/scan")) == [1, 2, 3])
    assert subscriber.records("+/+/health")[-1]["counters"]["alerts"] == 1


def test_without_retain_a_latecomer_still_learns_the_state(local_broker, plan_for, monkeypatch):
    monkeypatch.setattr(session, "REPEAT_SECONDS", 0.1)
    broker = local_broker("allow_anonymous true\nretain_available false").start()
    with running(plan_for(broker), alert(1)) as sink:
        until(lambda: sink.counters().get("published"))
        latecomer = broker.subscribe()
        until(lambda: latecomer.payloads("+/+/status") and latecomer.payloads("+/+/health"))


def test_what_cannot_fit_waits_and_both_say_why(local_broker, plan_for):
    broker = local_broker("allow_anonymous true\nmax_packet_size 550").start()
    subscriber = broker.subscribe()
    with running(plan_for(broker), alert(1, reason="long " * 50), alert(2)) as sink:
        assert numbers(until(lambda: subscriber.payloads("+/+/alerts/scan"))) == [2]
        assert "takes packets of 550 bytes" in sink.problems()["broker"]
    assert sink.counters()["spool_waiting"] == 1
    with pytest.raises(EdgeIdsError, match="takes packets of 550 bytes"):
        rehearse(plan_for(broker), REPORT, [alert(9, reason="long " * 50)], send_them=False)


@pytest.mark.parametrize("leaf", ["health", "stats"])
def test_a_denied_reading_is_a_problem_for_both(local_broker, plan_for, tmp_path, leaf):
    (tmp_path / "acl").write_text(f"topic readwrite #\ntopic deny edge-ids/gate/{leaf}\n")
    plan = plan_for(local_broker(f"allow_anonymous true\nacl_file {tmp_path}/acl").start())
    with running(plan, alert(1)) as sink:
        until(lambda: sink.counters().get("published"))
        problem = sink.problems()["broker"]
    assert f"edge-ids/gate/{leaf} (Not authorized)" in problem
    with pytest.raises(EdgeIdsError) as failure:
        check(plan)
    assert str(failure.value) == problem


@pytest.mark.parametrize(
    "to_version_5",
    [None, b"", b"\x20\x02\x00\x00", b"\x20\x02\x00\x01", b"\x20\x03\x00\x82\x00"],
    ids=["RabbitMQ hangs up", "amqtt waits", "amqtt answers as 3.1.1", "wrong version", "protocol error"],
)
def test_any_refusal_of_version_5_leads_to_3_1_1(plan_for, monkeypatch, to_version_5):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 1)
    with closing(PickyBroker(to_version_5)) as broker:
        assert check(plan_for(broker)).protocol == "MQTT 3.1.1"
        with running(plan_for(broker), alert(1)):
            until(lambda: ("edge-ids/gate/alerts/scan", encode(alert(1))) in broker.accepted)


def test_a_message_that_makes_the_broker_hang_up_holds_up_no_other(plan_for, monkeypatch):
    monkeypatch.setattr(refusals, "RETRY_SECONDS", 1)
    with closing(PickyBroker(refuses=lambda topic, payload: b"poison" in payload or "c2" in topic)) as broker:
        alerts = [alert(1), alert(2, reason="poison"), *(alert(n, attack_class="c2") for n in range(10, 20))]
        with running(plan_for(broker), *alerts, alert(3), alert(4)) as sink:

            def arrived():
                return set(numbers(payload for topic, payload in broker.accepted[:] if "alerts" in topic))

            until(lambda: arrived() == {1, 3, 4})
            until(lambda: "refused a publish to edge-ids/gate/alerts/" in sink.problems()["broker"])
            broker.refuses = lambda topic, payload: False
            until(lambda: len(arrived()) == 14 and not sink.problems()["broker"])


@given(st.integers(0, 2000))
def test_a_shortened_message_fits_if_it_can_and_stays_readable(limit):
    for record, read in [
        (alert(1), lambda payload: summarize(json.loads(payload))),
        (REPORT, lambda payload: msgspec.json.decode(payload, type=Report)),
    ]:
        whole = Message("edge-ids/gate/alerts/scan", encode(record))
        fitted = fit(whole, limit)
        assert packet_size(fitted) <= max(limit, packet_size(fit(whole, 0)))
        assert (fitted == whole) == (packet_size(whole) <= limit)
        read(fitted.payload)
