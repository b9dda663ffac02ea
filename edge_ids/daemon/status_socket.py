"""The daemon's claim on its state folder, and the socket there that `status` asks.

A socket, not a file, so that an idle daemon never writes to the SD card and a hung one cannot look well.
"""

import fcntl
import os
import select
import signal
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.health_report import Report

SOCKET_FILE = "status.sock"
RELOAD_REFUSED = "The reload was refused, and the old settings and model stay"
_CALLERS = 16
_ANSWER_SECONDS, _AFTER_FAILURE_SECONDS = 5, 0.1
_RELOAD_SECONDS = 60


def _address(folder: int) -> str:
    return f"/proc/self/fd/{folder}/{SOCKET_FILE}"  # a socket's own path may have only 107 bytes


def require_writable(state_dir: Path) -> None:
    nearest = next(path for path in (state_dir, *state_dir.absolute().parents) if os.path.lexists(path))
    if not os.access(nearest, os.W_OK | os.X_OK) or not nearest.is_dir():
        remedy = "use sudo, or name another" if os.geteuid() else "name another"
        raise EdgeIdsError(f"Cannot write to the state folder {state_dir}; {remedy}.")


@contextmanager
def claimed(state_dir: Path) -> Iterator[int]:
    """Makes the folder and locks it against another writer. Yields its descriptor."""
    require_writable(state_dir)
    state_dir.mkdir(0o750, parents=True, exist_ok=True)
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EdgeIdsError(
                f"Another edge-ids is running in {state_dir}; stop it, or name another folder."
            ) from None
        yield folder
    finally:
        os.close(folder)


class StatusServer:
    def __init__(self, folder: int) -> None:
        self._path = Path(_address(folder))
        self._path.unlink(missing_ok=True)  # left by a crash
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        self._listener.bind(str(self._path))
        self._listener.listen(_CALLERS)
        self._callers = select.poll()
        self._callers.register(self._listener, select.POLLIN)

    def wait_for_caller(self, seconds: float) -> bool:
        return bool(self._callers.poll(1000 * seconds))

    def answer(self, report: Callable[[], Report]) -> None:
        """Serve those who are waiting. Waits for no caller, and reads nothing."""
        try:
            for _ in range(_CALLERS):
                with self._listener.accept()[0] as caller:
                    caller.send(msgspec.json.encode(report()), socket.MSG_DONTWAIT)
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # a caller that cannot be accepted would end every wait at once
            time.sleep(_AFTER_FAILURE_SECONDS)

    def close(self) -> None:
        self._listener.close()
        with suppress(OSError):
            self._path.unlink()


def ask(state_dir: Path) -> Report:
    return _call(state_dir)[0]


def reload(state_dir: Path) -> None:
    """Send SIGHUP, and wait for the outcome."""
    before, pid = _call(state_dir)
    if not pid:
        raise EdgeIdsError("The daemon runs in another container; reload it from there.")
    os.kill(pid, signal.SIGHUP)
    deadline = time.monotonic() + _RELOAD_SECONDS
    while (report := ask(state_dir)).reloading or _reloads(report) == _reloads(before):
        if time.monotonic() > deadline:
            raise EdgeIdsError(f"The reload has not ended after {_RELOAD_SECONDS} s; see the daemon's log.")
        time.sleep(0.05)
    for problem in report.problems:
        if problem.startswith(RELOAD_REFUSED):
            raise EdgeIdsError(problem)


def _reloads(report: Report) -> int:
    return report.counters["reloads"] + report.counters["refused_reloads"]


def _call(state_dir: Path) -> tuple[Report, int]:
    """The daemon's report, and its process id as the kernel gives it."""
    try:
        folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile("rb") as answer:
                daemon.settimeout(_ANSWER_SECONDS)
                daemon.connect(_address(folder))
                (pid,) = struct.unpack("i", daemon.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
                return msgspec.json.decode(answer.read(), type=Report), pid
        finally:
            os.close(folder)
    except PermissionError:
        raise EdgeIdsError(f"No permission to ask the daemon in {state_dir}; use sudo.") from None
    except (TimeoutError, BlockingIOError):
        raise EdgeIdsError("The daemon is running but does not answer, so it is blind; restart it.") from None
    except (OSError, ValueError):
        raise EdgeIdsError(
            f"No daemon is running in {state_dir}; start it, or give its --state-dir."
        ) from None
