"""Capture files, folders and pipes as one stream of packets."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_ids.capture.recording import NotCaptureError, Recording
from edge_ids.capture.timeline import Timeline, middle_stamp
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
        self._timeline = Timeline()
        self.packets_read = 0
        self.undecoded = 0
        self.damage: list[str] = []

    def __iter__(self) -> Iterator[Traffic]:
        try:
            recordings = self._in_time_order()
            for recording in recordings:
                yield from self._play(recording)
        except OSError as error:
            name = error.filename or "the capture"
            raise EdgeIdsError(
                f"Cannot read {name}: {error.strerror}; check the path and its permissions."
            ) from error
        yield from self._timeline.flush()
        self._report_unchecked(recordings)

    def wall_time(self, time: int) -> int:
        """The recorded time for a repaired one, both in milliseconds."""
        return self._timeline.wall_time(time)

    def _in_time_order(self) -> list[Recording]:
        """Pipes come last, as they cannot be looked into beforehand."""
        files, pipes = [], []
        for path in self._paths:
            recording = Recording(path)
            if not recording.is_file:
                pipes.append(recording)
            elif path.is_dir():
                files += self._in_folder(path)
            else:
                files.append((recording.first_stamp(), recording))
        return [recording for _, recording in sorted(files, key=lambda file: file[0])] + pipes

    def _in_folder(self, folder: Path) -> list[tuple[int, Recording]]:
        files = []
        for path in sorted(folder.rglob("*")):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if is_hidden or not path.is_file() or not path.stat().st_size:  # empty: just rotated
                continue
            recording = Recording(path)
            try:
                files.append((recording.first_stamp(), recording))
            except NotCaptureError as error:
                if _CAPTURE_NAME.search(path.name):
                    self.damage.append(str(error))
        if not files:
            raise EdgeIdsError(f"The folder {folder} holds no pcap or pcapng capture; check the path.")
        return files

    def _play(self, recording: Recording) -> Iterator[Traffic]:
        read_before, undecoded_before = self.packets_read, self.undecoded
        for traffic in recording:
            self.packets_read = read_before + recording.frames_read
            self.undecoded = undecoded_before + recording.frames_read - recording.decoded
            if len(traffic) == recording.frames_read:
                yield from self._timeline.start_file(middle_stamp(traffic.frames["time"]))
            yield from self._timeline.add(traffic)
        if recording.damage:
            self.damage.append(recording.damage)

    def _report_unchecked(self, recordings: list[Recording]) -> None:
        """A rotated file that caught only ARP is no fault, if other files of its link type decode."""
        understood = {link for recording in recordings if recording.decoded for link in recording.link_types}
        self.damage += [
            f"{recording.name}: none of its {recording.frames_read:,} packets could be decoded as IP, "
            "so nothing in it was checked; capture on an interface that carries unencrypted IP."
            for recording in recordings
            if recording.frames_read and not recording.decoded and not recording.link_types <= understood
        ]
        if not self.packets_read and not self.damage:
            names = ", ".join(Recording(path).name for path in self._paths)
            self.damage.append(f"{names}: no packets were recorded, so nothing was checked.")
