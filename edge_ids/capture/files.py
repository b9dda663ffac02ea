"""Capture files, folders and pipes as one stream of traffic."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_ids.capture.frame_counts import total
from edge_ids.capture.playback import Playback
from edge_ids.capture.recording import STANDARD_INPUT, NotCaptureError, Recording
from edge_ids.decode.traffic import Traffic
from edge_ids.errors import EdgeIdsError

_CAPTURE_NAME = re.compile(r"\.p?cap(ng)?\d*(\.(gz|xz|bz2|zst|lz4|zip))?$", re.IGNORECASE)


class CaptureFiles:
    """Iterate once for non-empty batches whose times never go back.

    A path that is missing or no capture raises EdgeIdsError before any packet. What goes wrong inside
    a capture ends only that capture, and adds a sentence to `damage`.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._recordings: list[Recording] = []
        self._playback = Playback()
        self.wall_time = self._playback.wall_time
        self.damage: list[str] = []

    def __iter__(self) -> Iterator[Traffic]:
        try:
            for path in dict.fromkeys(self._paths):
                is_folder = path != STANDARD_INPUT and path.is_dir()
                self._recordings += self._in_folder(path) if is_folder else [Recording(path)]
            yield from self._playback.play(self._recordings)
        except OSError as error:
            name = error.filename or "the capture"
            raise EdgeIdsError(
                f"Cannot read {name}: {error.strerror}; check the path and its permissions."
            ) from error
        self.damage += filter(None, map(Recording.fault, self._recordings))
        if not self.damage and not self.counters()["packets_read"]:
            names = ", ".join(recording.name for recording in self._recordings[:3])
            more = f" and {len(self._recordings) - 3:,} more" if len(self._recordings) > 3 else ""
            self.damage.append(f"{names}{more}: no packets were recorded, so nothing was checked.")

    def counters(self) -> dict[str, int]:
        return total(recording.counts for recording in self._recordings)

    def _in_folder(self, folder: Path) -> list[Recording]:
        recordings = []
        for path in sorted(folder.rglob("*")):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if is_hidden or not path.is_file() or not path.stat().st_size:  # empty: just rotated
                continue
            try:
                recordings.append(Recording(path))
            except NotCaptureError as error:
                if _CAPTURE_NAME.search(path.name):
                    self.damage.append(str(error))
        if not recordings:
            raise EdgeIdsError(f"The folder {folder} holds no pcap or pcapng capture; check the path.")
        return recordings
