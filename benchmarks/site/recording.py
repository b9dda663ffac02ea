"""Records one situation. `__main__` starts this as process 1 of new namespaces, which end with it."""

import json
import os
import subprocess
import sys
import time

import benchmarks.site.situations  # noqa: F401
from benchmarks.site.lab import SITUATIONS, Lab
from benchmarks.site.network import make_bridges

BEFORE_SECONDS, AFTER_SECONDS = 8, 5  # of ordinary traffic alone


def record(name: str, capture: int) -> dict[str, str]:
    """Write the capture to this descriptor, and return its columns of the manifest."""
    if os.getpid() != 1 or subprocess.check_output(["ip", "link", "show", "up"]):
        sys.exit("A recording needs namespaces of its own: run python -m benchmarks.site.")
    situation = SITUATIONS[name]
    make_bridges()
    site = Lab(situation.version, situation.dhcp)
    listen = f"tcpdump -Z root -i lan -B 16384 -s {situation.snap_length} -w -"
    with subprocess.Popen(listen.split(), stdout=capture, stderr=subprocess.PIPE, text=True) as tcpdump:
        try:
            tcpdump.stderr.readline()
            site.start_devices()
            time.sleep(BEFORE_SECONDS)
            attack = situation.play(site)
            time.sleep(AFTER_SECONDS)
        finally:
            tcpdump.terminate()
    labels = {"kind": "attack", **attack._asdict()} if attack else {"kind": "benign", "label": "benign"}
    return {**labels, "made": "recorded", "detail": situation.play.__doc__}


if __name__ == "__main__":
    print(json.dumps(record(sys.argv[1], int(sys.argv[2]))))
