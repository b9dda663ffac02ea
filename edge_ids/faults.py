"""Keeps a bug in one reader or detector from stopping the daemon, which a packet could then do at will."""

import logging
from types import TracebackType

_MOST_LOGGED = 10
_log = logging.getLogger(__name__)


class FaultGuard:
    """A context that counts and logs an exception. If it is not `active`, as in a replay, it lets it pass."""

    def __init__(self, active: bool) -> None:
        self.faults = 0
        self._active = active

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if not self._active or not isinstance(error, Exception):
            return False
        self.faults += 1
        if self.faults <= _MOST_LOGGED:
            _log.error("One batch of traffic was not fully judged.", exc_info=error)
        return True
