import fcntl
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from edge_ids.daemon.status_socket import ask
from edge_ids.errors import EdgeIdsError
from tests.support.daemon import COMMAND
from tests.support.frames import refused_scan
from tests.support.waiting import until

EVERY_PROTOCOL = socket.htons(3)


def start(site, scan_model, *prefix, **streams):
    command = [
        *prefix,
        COMMAND,
        "run",
        "-i",
        "eth0",
        "--model",
        scan_model,
        "--state-dir",
        site.folder / "state",
    ]
    with site.gateway.entered():
        process = subprocess.Popen(command, **streams)
    site.callback(process.kill)
    until(lambda: counters(site))
    return process


def counters(site):
    with suppress(EdgeIdsError):
        return ask(site.folder / "state").counters


def test_output_and_log_that_nobody_reads_stop_neither_capture_nor_the_end(site, scan_model):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    process = start(site, scan_model, stdout=writer, stderr=writer)
    site.peer.inject(refused_scan())
    until(lambda: counters(site)["alerts"])
    process.send_signal(signal.SIGHUP)
    until(lambda: counters(site)["reloads"])
    process.terminate()
    assert process.wait(30) == 0
    os.close(reader)
    os.close(writer)


def test_with_closed_streams_no_alert_goes_out_on_the_watched_link(site, scan_model):
    with site.peer.socket(socket.AF_PACKET, socket.SOCK_RAW, EVERY_PROTOCOL) as wire:
        process = start(site, scan_model, "sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh")
        assert {Path(f"/proc/{process.pid}/fd/{number}").readlink() for number in range(3)} == {
            Path(os.devnull)
        }
        site.peer.inject(refused_scan())
        wire.setblocking(False)
        with suppress(BlockingIOError):
            while wire.recv(2000):
                pass
        until(lambda: counters(site)["alerts"])
        process.terminate()
        assert process.wait(30) == 0
        with suppress(BlockingIOError):
            while True:
                assert b"scan" not in wire.recv(2000)


def test_a_loop_that_hangs_is_ended_after_sigterm():
    program = (
        "import os, time; from edge_ids.daemon.signals import Requests;"
        "Requests(grace_seconds=1); os.kill(os.getpid(), 15); time.sleep(60)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=30).returncode == -signal.SIGALRM
