"""The scenarios as two faulty mirror ports show them, with default settings."""

from ipaddress import ip_address

import numpy as np
import pytest

from edge_ids.batch.hashing import hash_address
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.traffic import Traffic
from edge_ids.incidents.classes import family
from edge_ids.pipeline import Pipeline
from selection.scenarios import BENIGN_SCENARIOS, write_scenario
from selection.scenarios.attacks import ATTACKS
from tests.builders import as_traffic

SEED = 1213


def is_request(frames):
    source, target = (hash_address(frames, f"{end}_ip", frames[f"{end}_port"]) for end in ("src", "dst"))
    _, firsts, flow = np.unique(source + target + frames["protocol"], return_index=True, return_inverse=True)
    return source == source[firsts][flow]


def tagged_one_way(traffic):
    """A switch tags what it sends to the port's hosts, and not what they send."""
    frames = traffic.frames.records()
    frames["vlan_id"] = 7 * (
        frames["src_mac"].astype("V8").view(">u8") > frames["dst_mac"].astype("V8").view(">u8")
    )
    return as_traffic(frames, traffic.data)


def requests_only(traffic):
    return traffic.take(is_request(traffic.frames))


def incidents(model, traffic):
    pipeline, events = Pipeline(model), []
    for start in range(0, len(traffic), 12_288):
        piece = traffic.take(slice(start, start + 12_288))
        events += pipeline.feed(piece, int(piece.frames["time"][-1]), urgent=False)
    return [each for each in events + pipeline.finish() if each.kind == "started"]


def recording(folder, name, number=0):
    capture = write_scenario(folder, name, SEED, number)
    return capture, Traffic.join(
        [Traffic(each.frames, bytes(each.data)) for each in CaptureFiles([capture.path])]
    )


def is_caught(capture, found):
    def names(event):
        named, networks = (
            (event.src_ip, capture.sources) if capture.sources else (event.dest_ip, capture.targets)
        )
        return not networks or any(ip_address(named) in network for network in networks)

    return any(family(each.attack_class) == family(capture.label) and names(each) for each in found)


@pytest.mark.parametrize("mirror", [tagged_one_way, requests_only])
def test_ordinary_traffic_stays_quiet(built_in, tmp_path, mirror):
    loud = [name for name in BENIGN_SCENARIOS if incidents(built_in, mirror(recording(tmp_path, name)[1]))]
    # A feed shows its fault by its TCP connections, and these two scenarios may have none.
    assert set(loud) <= ({"busy_resolver", "time_server"} if mirror is requests_only else set())


@pytest.mark.parametrize("name", [name for name in ATTACKS if "scan" in name or "syn_flood" in name])
def test_scans_and_floods_stay_visible(built_in, tmp_path, name):
    capture, traffic = recording(tmp_path, name)
    caught = [
        is_caught(capture, incidents(built_in, each))
        for each in (traffic, tagged_one_way(traffic), requests_only(traffic))
    ]
    assert caught[1:] == [caught[0]] * 2 or all(caught[1:])
