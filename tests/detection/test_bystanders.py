"""Other hosts' harmless traffic never removes an alert."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_ids.capture.files import CaptureFiles
from edge_ids.detectors.base import Setup
from edge_ids.features.host import HOST_FEATURES
from edge_ids.flows.meter import Meter
from edge_ids.flows.stream import snapshots
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Model
from edge_ids.model.scorer import Scorer
from selection.data.manifest import Capture
from selection.evaluation.outcome import judge
from selection.scenarios import everyday
from selection.scenarios.attacks import ATTACKS, ATTACKS_BY_SHAPE
from selection.scenarios.site import Scene
from selection.training.candidates import CANDIDATES

MODEL = Model.load()


def alone_and_with_clients(folder, name, seed, clients):
    site = Scene(np.random.default_rng(seed), seconds=120)
    parties = ATTACKS[name][1](site)
    site.write(folder / "alone.pcap", whole=False)
    everyday.use_service(site, parties.victim or site.gateway, site.devices(clients))
    everyday.background(site, 1)
    site.write(folder / "busy.pcap", whole=False)
    return folder / "alone.pcap", folder / "busy.pcap"


def flagged(path):
    """Each flagged snapshot's flow, time and class."""
    scorer, found = Scorer(MODEL), set()
    for flows in filter(len, snapshots(CaptureFiles([path]), Meter(MODEL.info.timeouts))):
        verdicts = scorer.judge(flows).verdicts
        flows, verdicts = flows[verdicts >= 0], verdicts[verdicts >= 0]
        ends = flows["src_ip"][:, 0], flows["dst_ip"][:, 0], flows["src_port"], flows["dst_port"]
        found |= set(zip(*(column.tolist() for column in (*ends, flows["time"], verdicts)), strict=True))
    return found


def test_whatever_other_hosts_can_change_is_a_count_that_they_can_only_raise():
    shared = [
        HOST_FEATURES[name] for name in CANDIDATES if name in HOST_FEATURES and HOST_FEATURES[name].shared
    ]
    assert shared
    assert all(each.rises_with_harm and len(each.measure.series) == 1 for each in shared)
    assert set(MODEL.info.inputs) <= set(CANDIDATES)


def test_higher_counts_at_the_target_never_lower_suspicion_nor_change_the_class():
    rng, names = np.random.default_rng(0), MODEL.info.inputs
    rows = np.round(np.exp(rng.uniform(-3, 8, (20_000, len(names))))) * (
        rng.random((20_000, len(names))) < 0.5
    )
    shared = np.array([name in HOST_FEATURES and HOST_FEATURES[name].shared for name in names])
    before, after = MODEL.score(rows), MODEL.score(rows + shared * np.exp(rng.uniform(-3, 8, rows.shape)))
    suspicious = before[:, 0] < 0.2
    assert suspicious.sum() > 100
    assert (after[:, 0] <= before[:, 0] + 1e-6).all()
    assert (after[suspicious, 1:].argmax(axis=1) == before[suspicious, 1:].argmax(axis=1)).all()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(name=st.sampled_from(list(ATTACKS_BY_SHAPE)), seed=st.integers(0, 10**6), clients=st.integers(1, 30))
def test_no_flagged_flow_is_cleared_by_other_hosts(tmp_path_factory, name, seed, clients):
    alone, busy = alone_and_with_clients(tmp_path_factory.mktemp("site"), name, seed, clients)
    assert flagged(alone) <= flagged(busy)


@pytest.mark.parametrize("name", ATTACKS)
def test_no_alert_of_any_detector_is_lost_among_six_ordinary_clients(tmp_path, name):
    label, setup = ATTACKS[name][0], Setup(MODEL, Policy(), None)
    alone, busy = (
        judge(Capture(path, label), setup) for path in alone_and_with_clients(tmp_path, name, 1, 6)
    )
    assert busy.caught >= alone.caught
