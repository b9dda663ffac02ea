import itertools

from tests.support.frames import tcp_frame
from tests.support.models import rule_model
from tests.support.waiting import until

CLASSES, SOURCES = 10, 30  # each pair is one incident, within the cap on open incidents of a class


def ids(records):
    return [record["alert"]["metadata"]["alert_id"][0] for record in records]


def test_alerts_arrive_in_order_across_broker_restarts_and_crashes(site):
    classes = [f"port{number}" for number in range(1, CLASSES + 1)]
    model = rule_model(site.folder / "ports.onnx", "dest_port", classes, evidence=0.5)
    pairs = itertools.product(range(1, CLASSES + 1), range(10, 10 + SOURCES))
    frames = [tcp_frame(source, 1, 40_000, port) for port, source in pairs]
    broker = site.broker.start()
    subscriber = broker.subscribe("edge-ids/gate/alerts/#")
    broker.stop()  # away at the first start
    arguments = ("-i", "eth0", "--model", model, "--mqtt", broker.url)

    for number in range(1, 4):
        daemon = site.run(*arguments)
        site.peer.inject(frames)
        least = number * len(frames)
        until(lambda daemon=daemon, least=least: daemon.output().count('"alert_id"') >= least)
        if number > 1:  # stop the broker in mid-stream, with messages in flight
            daemon.counted("published", 1)
            broker.stop()
        broker.start()
        daemon.report(lambda report: report["broker"]["connected"])
        daemon.kill()

    daemon = site.run(*arguments)
    daemon.report(lambda report: not report["counters"]["spool_waiting"])
    raised = ids(daemon.records())
    until(lambda: any(raised[-1].encode() in each.payload for each in subscriber.messages[:]), seconds=120)
    printed = set(raised)  # a kill can come between the spool and the print
    assert [each for each in dict.fromkeys(ids(subscriber.records())) if each in printed] == raised
