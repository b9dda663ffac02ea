"""Runs the system's network tools."""

import os
import shutil
import subprocess

from edge_ids.errors import EdgeIdsError

_PACKAGES = {"nft": "nftables", "ip": "iproute2"}
_PATIENCE_SECONDS = 20


def run(tool: str, *arguments: str, script: str = "") -> str:
    program = shutil.which(tool, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if not program:
        raise EdgeIdsError(f"Blocking needs the program {tool}; run: apt install {_PACKAGES[tool]}")
    try:
        result = subprocess.run(
            [program, *arguments],
            input=script,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            env={"LC_ALL": "C"},
        )
    except subprocess.TimeoutExpired:
        raise EdgeIdsError(f"{tool} did not finish within {_PATIENCE_SECONDS} s; try again.") from None
    if "Operation not permitted" in result.stderr:
        raise EdgeIdsError("No permission to change the firewall; use sudo.")
    if result.returncode:
        raise EdgeIdsError(f"{tool} failed: {result.stderr.strip().partition(chr(10))[0]}")
    return result.stdout
