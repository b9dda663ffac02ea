from edge_ids.daemon.health import REMEMBERED_SECONDS, Health


def counters(**more):
    return {"packets_read": 0, "undecoded": 0} | more


def test_a_loss_is_logged_once_and_later_forgotten(caplog):
    health = Health()
    for second in range(REMEMBERED_SECONDS):
        health.update(second, counters(kernel_drops=min(second, 7)), {})
    assert "dropped 7 packets" in health.problems["kernel_drops"]
    for second in range(REMEMBERED_SECONDS, REMEMBERED_SECONDS + 30):
        health.update(second, counters(kernel_drops=7), {})
    assert health.problems == {}
    assert [record.levelname for record in caplog.records].count("WARNING") == 1


def test_undecoded_packets_matter_only_when_many_and_most():
    for read, undecoded, is_problem in [(20, 20, False), (10**6, 5000, False), (6000, 5000, True)]:
        health = Health()
        health.update(1, counters(packets_read=read, undecoded=read, malformed=undecoded), {"broker": ""})
        assert bool(health.problems) == is_problem
