import pytest

from edge_ids.model.file import Model
from tests.support.models import rule_model


@pytest.fixture(scope="session")
def by_port(tmp_path_factory):
    """Flags port 1 as a scan, port 2 as a flood, port 3 as password guessing and port 4 as a beacon."""
    path = tmp_path_factory.mktemp("models") / "by_port.onnx"
    return Model.load(rule_model(path, "dest_port", ["scan", "dos", "bruteforce", "c2"]))


@pytest.fixture(scope="session")
def silent_scan(tmp_path_factory):
    """Flags every flow that has nothing but unanswered SYNs."""
    return Model.load(rule_model(tmp_path_factory.mktemp("models") / "only_syn.onnx", "only_syn"))
