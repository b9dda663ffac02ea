"""The latest alerts as one retained message, for a reader that keeps no session at the broker."""

import logging
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from edge_ids.outputs.eve import Record, encode
from edge_ids.outputs.summary import Summary, summarize
from edge_ids.storage import replace_file

RECENT_FILE = "recent.json"
KEPT_ALERTS = 30  # Home Assistant records no attributes beyond 16 kB
_log = logging.getLogger(__name__)


class Recent(msgspec.Struct):
    """A reader that notes `series` and `count` can tell later which alerts are new to it."""

    format: Literal[1] = 1
    series: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    count: int = 0  # of all alerts in this series
    alerts: list[Summary] = []  # the newest first


class RecentAlerts:
    """Kept on disk, so that a restart of the daemon takes nothing from a reader that is away."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._recent = msgspec.json.decode(path.read_bytes(), type=Recent)
        except (OSError, msgspec.DecodeError):
            self._recent = Recent()

    def add(self, records: list[Record]) -> bool:
        """False if none of them is an alert."""
        if not (alerts := [summarize(each) for each in reversed(records) if each["event_type"] == "alert"]):
            return False
        self._recent.count += len(alerts)
        self._recent.alerts = (alerts + self._recent.alerts)[:KEPT_ALERTS]
        try:
            replace_file(self._path, self.payload())
        except OSError as error:  # the spool is on the same disk, and reports it in health
            _log.warning("Cannot write %s: %s.", self._path, error.strerror)
            with suppress(OSError):
                self._path.unlink()  # after a restart, its lower count would hide new alerts
        return True

    def payload(self) -> bytes:
        return encode(self._recent)
