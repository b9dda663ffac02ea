from ipaddress import ip_network
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from edge_ids.batch.hashing import mix
from edge_ids.batch.windows import MAX_KEYS
from selection.data.manifest import Capture
from selection.evaluation.running_totals import RunningTotals
from selection.evaluation.verdict import verdicts

ATTACKER, VICTIM, MAC = (ip_network("10.0.0.1"),), (ip_network("10.0.0.2"),), "02:00:00:00:00:01"


def alert(attack_class, src_ip="10.0.0.1", dest_ip="10.0.0.2", src_mac=None, incident=1):
    return SimpleNamespace(**locals(), reason="", time=0, first_seen=0)


@pytest.mark.parametrize(
    ("labelled", "given", "right"),
    [
        (("scan", ATTACKER), alert("scan"), (True, True)),
        (("scan", ATTACKER), alert("dos"), (True, False)),
        (("scan", ATTACKER), alert("scan", "10.0.0.2"), (False, False)),
        (("ddos", (), VICTIM), alert("dos", "10.9.9.9"), (True, True)),
        (("ddos", (), VICTIM), alert("ddos", dest_ip="10.0.0.3"), (False, False)),
        (("c2", ATTACKER, VICTIM), alert("exfiltration", "10.0.0.2", "10.0.0.1"), (True, True)),
        (("c2", ATTACKER, VICTIM), alert("c2"), (False, False)),
        (("spoofing", (), VICTIM, (MAC,)), alert("spoofing", "0.0.0.0", src_mac=MAC), (True, True)),
        (("spoofing", (), VICTIM, (MAC,)), alert("spoofing", src_mac="02:00:00:00:00:02"), (False, False)),
        (("normal",), alert("scan"), (False, False)),
    ],
)
def test_an_alert_needs_the_right_address_and_class(labelled, given, right):
    (verdict,) = verdicts([given], Capture(Path(), *labelled))
    assert (verdict.right_attacker, verdict.right_class) == right


def test_reminders_belong_to_their_incident():
    alerts = [alert("scan", "10.0.0.9"), alert("scan"), alert("scan", "10.0.0.9", incident=2)]
    assert [each.right_class for each in verdicts(alerts, Capture(Path(), "scan", ATTACKER))] == [True, False]


def test_a_busy_key_keeps_its_total_while_many_others_pass_through():
    totals, ones = RunningTotals(), np.ones(1000)
    for turn in range(3 * MAX_KEYS // 1000):
        keys = mix(np.zeros(1000, np.uint64), np.append(1 + 1000 * turn + np.arange(999), 0))
        seen = totals.add(keys, np.full(1000, 1000 * turn), ones)
        assert seen.tolist() == [1] * 999 + [turn + 1]
