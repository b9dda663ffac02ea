"""Signals become requests, which the main loop acts on between two batches."""

import signal


class Requests:
    """Making one takes over SIGHUP, SIGTERM and SIGINT.

    With `grace_seconds`, SIGALRM ends the process if it has not obeyed a request to stop by then.
    """

    def __init__(self, grace_seconds: int = 0) -> None:
        self.stop = self.reload = False
        self._grace_seconds = grace_seconds
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "reload", True))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_stop)

    def _on_stop(self, *_: object) -> None:
        if not self.stop:
            signal.alarm(self._grace_seconds)
        self.stop = True
