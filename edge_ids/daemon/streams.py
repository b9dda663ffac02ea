"""The daemon's standard streams: all three are open, and a log line never waits for its reader."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Full, Queue

_STDERR = 2
_WAITING_LINES = 1000
_FAREWELL_SECONDS = 1.0
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4}
_INFO = 6


def open_closed_streams() -> None:
    """Or a capture socket could get descriptor 1, and alerts would go out on the watched network."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


class _JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"<{_PRIORITIES.get(record.levelno, _INFO)}>{super().format(record)}"


class _Log(logging.Handler):
    """Writes on a thread of its own. Lines beyond the queue's size are counted, and dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Queue[str | None] = Queue(_WAITING_LINES)
        self._dropped = 0
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        note = f"{self._dropped} log lines were lost, as nothing read them.\n" if self._dropped else ""
        try:
            self._lines.put_nowait(f"{note}{self.format(record)}\n")
            self._dropped = 0
        except Full:
            self._dropped += 1

    def finish(self) -> None:
        with suppress(Full):
            self._lines.put(None, timeout=_FAREWELL_SECONDS)
        self._thread.join(_FAREWELL_SECONDS)

    def _write(self) -> None:
        for line in iter(self._lines.get, None):
            with suppress(OSError):
                os.write(_STDERR, line.encode(errors="backslashreplace"))


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    stream, log = os.fstat(_STDERR), _Log()
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        log.setFormatter(_JournalFormatter())  # the journal adds the time
    else:
        log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[log])
    logging.captureWarnings(True)
    try:
        yield
    finally:
        log.finish()
