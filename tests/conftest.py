import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import edge_ids  # noqa: F401  turns onnxruntime's telemetry off before any test imports it

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

EDGE_IDS = str(Path(sys.executable).with_name("edge-ids"))


@pytest.fixture(scope="session")
def data():
    """The folder of public captures and tables."""
    folder = os.environ.get("EDGE_IDS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set EDGE_IDS_TEST_DATA to the folder of public captures and tables")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the installed command, and require the given exit status and no traceback."""

    def run(*arguments, status=0, **options):
        result = subprocess.run(
            [EDGE_IDS, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


def _rule_model(factory, *rule):
    from edge_ids.model.file import Model
    from tests.support.models import rule_model

    return Model.load(rule_model(factory.mktemp("models") / "rule.onnx", *rule))


@pytest.fixture(scope="session")
def by_port(tmp_path_factory):
    """Flags port 1 as a scan, port 2 as a flood, port 3 as password guessing and port 4 as a beacon."""
    return _rule_model(tmp_path_factory, "dest_port", ["scan", "dos", "bruteforce", "c2"])


@pytest.fixture(scope="session")
def silent_scan(tmp_path_factory):
    """Flags every flow that has nothing but unanswered SYNs."""
    return _rule_model(tmp_path_factory, "only_syn")


@pytest.fixture(scope="session")
def blind(tmp_path_factory):
    """Flags no flow that a test makes, which leaves the other detectors alone."""
    return _rule_model(tmp_path_factory, "src_bytes")


@pytest.fixture(scope="session")
def built_in():
    from edge_ids.model.file import Model

    return Model.load()


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("FAIL_ON_SKIP"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
