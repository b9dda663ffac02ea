"""Plays recordings as one stream, merged by time. Each is open only while the stream is within it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import count, zip_longest

from edge_ids.batch.arrays import never_decreasing
from edge_ids.capture.containers import MOST_CHUNK_BYTES
from edge_ids.capture.recording import Recording
from edge_ids.capture.timeline import RECORDING_GAP_MS, Timeline
from edge_ids.decode.frames import in_batches
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic

MAX_OPEN = 128  # more recordings of the same time than this are played afterwards
_LEAST_CHUNK_BYTES = 64 << 10
_SMALL_BYTES, _JOINED_BYTES = 1 << 19, 2 << 20
_FAR_AHEAD_MS = 30 * 86_400_000
_INTERFACE_BITS = 8  # the rest of `interface` tells apart the recordings that are open together


class _Track:
    def __init__(self, batches: Iterator[Traffic], number: int) -> None:
        self._batches, self.number = batches, number
        self.waiting = NO_TRAFFIC
        self._enough = 1

    def top_up(self) -> bool:
        """Whether anything is left. A track that ran low would make every merged batch small."""
        if len(self.waiting) < self._enough and (batch := next(self._batches, None)):
            if self.number:
                batch.frames["interface"] = batch.frames["interface"] ^ self.number << _INTERFACE_BITS
            self.waiting, self._enough = Traffic.join([self.waiting, batch]), (len(batch) + 1) // 2
        return len(self.waiting) > 0

    @property
    def known_until(self) -> int:
        return int(self.waiting.frames["time"][-1])


class Playback:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._now = 0
        self._starts: list[int] = [0]
        self._timelines = [Timeline()]

    def wall_time(self, time: int) -> int:
        """The recorded time for a played one, in milliseconds, by the recording that began last."""
        return self._timelines[max(bisect_right(self._starts, time) - 1, 0)].wall_time(time)

    def play(self, recordings: Sequence[Recording]) -> Iterator[Traffic]:
        """Small files are joined into one batch, as each batch has a fixed cost."""
        held: list[Traffic] = []
        size = 0
        for traffic in self._rounds(recordings):
            is_small = len(traffic.data) < _SMALL_BYTES
            if held and (not is_small or size > _JOINED_BYTES):
                yield from _batches(Traffic.join(held))
                held, size = [], 0
            if is_small:
                held.append(traffic)
                size += max(len(traffic.data), _LEAST_CHUNK_BYTES)
            else:
                yield from _batches(traffic)
        yield from _batches(Traffic.join(held))

    def _rounds(self, recordings: Sequence[Recording]) -> Iterator[Traffic]:
        left, shift = sorted(recordings, key=lambda recording: recording.first_stamp), 0
        while left := (yield from self._play_round(left, shift)):
            shift = self._now + RECORDING_GAP_MS - left[0].first_stamp

    def _play_round(
        self, recordings: list[Recording], shift: int
    ) -> Generator[Traffic, None, list[Recording]]:
        """Returns the recordings that there was no room for."""
        coming, postponed = deque(zip_longest(recordings, recordings[1:])), []
        while True:
            self._tracks = [track for track in self._tracks if track.top_up()]
            while coming and coming[0][0].first_stamp + shift <= self._horizon():
                recording, following = coming.popleft()
                if len(self._tracks) < MAX_OPEN:
                    self._open(recording, following, shift)
                else:
                    postponed.append(recording)
            if not self._tracks:
                return postponed
            traffic = self._release()
            times = traffic.frames["time"]
            if times[0] < self._now:
                traffic.frames["time"] = times = never_decreasing(times, self._now)
            self._now = int(times[-1])
            yield traffic

    def _horizon(self) -> float:
        return min((track.known_until for track in self._tracks), default=float("inf"))

    def _open(self, recording: Recording, following: Recording | None, shift: int) -> None:
        timeline, taken = Timeline(shift), {track.number for track in self._tracks}
        # No stamp comes after a file's last ones, to show them wrong. The next file's start can.
        latest = following.first_stamp + _FAR_AHEAD_MS if following else None
        batches = timeline.repair(recording.play(self._most_bytes), latest)
        track = _Track(batches, next(number for number in count() if number not in taken))
        if track.top_up():
            self._tracks.append(track)
            self._starts.append(max(int(track.waiting.frames["time"][0]), self._starts[-1]))
            self._timelines.append(timeline)

    def _most_bytes(self) -> int:
        return max(MOST_CHUNK_BYTES // max(len(self._tracks), 1) ** 2, _LEAST_CHUNK_BYTES)

    def _release(self) -> Traffic:
        """If it can, this keeps a millisecond together, and with it the copies of a packet."""
        horizon = int(self._horizon())
        if len(self._tracks) == 1 or all(
            track.waiting.frames["time"][0] >= horizon for track in self._tracks
        ):
            horizon += 1
        parts = []
        for track in self._tracks:
            part, track.waiting = track.waiting.split(horizon)
            parts.append(part)
        return Traffic.merge(parts)


def _batches(traffic: Traffic) -> Iterator[Traffic]:
    return map(traffic.take, in_batches(len(traffic)))
