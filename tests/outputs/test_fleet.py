from edge_ids.outputs.eve import encode
from edge_ids.outputs.health_report import Report
from tests.site.store.filling import command


def test_status_shows_every_sensor_and_fails_unless_all_are_well(local_broker):
    broker = local_broker().start()
    assert "No sensor was found" in command("status", "--mqtt", broker.url, status=1)
    client = broker.subscribe("nothing").client
    for name, status, problems in [
        ("attic", "online", []),
        ("barn", "online", ["Interface eth0 is down.\x1b[2J"]),
        ("cellar", "offline", []),
        ("dock", "online", None),
    ]:
        report = Report(
            "2027-01-02T17:20:57+0000", name, "1", 1, 1, not problems, problems, counters={"alerts": 7}
        )
        client.publish(f"edge-ids/{name}/status", status, retain=True)
        client.publish(f"edge-ids/{name}/health", encode(report), qos=1, retain=True).wait_for_publish(30)

    _, *rows = command("status", "--mqtt", broker.url, status=1).splitlines()
    assert [row.split()[1] for row in rows] == ["healthy", "degraded", "offline", "degraded"]
    assert rows[0].split() == ["attic", "healthy", "2027-01-02", "17:20:57", "7", "0", "1"]
    assert rows[1].endswith("eth0 is down.?[2J")
    (only,) = command("status", "--mqtt", broker.url, "--sensor", "attic", "--json")
    assert (only["sensor"], only["state"], only["counters"]) == ("attic", "healthy", {"alerts": 7})
