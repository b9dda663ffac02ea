import os
import shutil

import pytest

from tests.response.lan import Lan
from tests.site.store.filling import command


@pytest.fixture
def lan(request):
    if os.geteuid() or not (shutil.which("ip") and shutil.which("nft")):
        pytest.skip("needs root, iproute2 and nftables")
    with Lan(bridged=getattr(request, "param", True)) as made:
        yield made


@pytest.fixture
def on_gateway(lan, tmp_path):
    """Runs a command in the gateway's namespace, whose firewall is the only one that tests may change."""

    def run(*arguments, **options):
        with lan.gateway.entered():
            return command(*arguments, "--state-dir", tmp_path / "state", **options)

    return run
