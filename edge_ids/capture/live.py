"""Traffic from live interfaces, as one stream in time order with a clock that runs on a quiet link."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from edge_ids.capture.frame_counts import total
from edge_ids.capture.link import Link, unknown_interface
from edge_ids.capture.live_clock import STEP_MS, LiveClock
from edge_ids.capture.ring import BLOCK_TIMEOUT_MS
from edge_ids.capture.urgency import may_be_urgent
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.errors import EdgeIdsError

# The pipeline has a fixed cost for each call, so frames wait for a tick. While the links are calm, ticks are
# far apart: the kernel's buffer is only glanced at, and a burst in it is read to see if it ends the calm.
TICK_MS, CALM_MS = 500, 5_000
_CALM_AFTER_MS = 3_000
_LOOK_MS = 950  # delays no alert, as a flow's first snapshot and the gathering of evidence take longer
KERNEL_DELAY_MS = 2 * BLOCK_TIMEOUT_MS + 30  # a block is handed over within two timeouts
_NAP_MS, _LEAST_NAP_MS = 250, 10  # between looks at how full the buffers are
_POLL_MS = 1_000  # the longest that a poll takes
_WORTH_READING = 0.35  # of a buffer
_MOST_FRAMES = 10_240  # read at once, from all links together
_WORTH_HANDING_OUT, _WORTH_HANDING_OUT_BYTES = 6_144, 4 << 20  # before the tick
_DRAIN_SECONDS = 3.0


@dataclass
class Feed:
    """A link with the packets that wait for the other links to catch up."""

    link: Link
    complete_until: int  # no later packet of this link will be older
    heard_at: int
    waiting: list[Traffic] = field(default_factory=list)

    @property
    def frames_waiting(self) -> int:
        return sum(map(len, self.waiting))


class LiveCapture:
    def __init__(
        self,
        interfaces: Sequence[str],
        bpf: str | None = None,
        sieve: Callable[[Traffic], Traffic] | None = None,
        buffer_megabytes: int = 32,
    ) -> None:
        """`sieve` returns the packets that the detector is to see."""
        self.clock = LiveClock()
        self.wall_time = self.clock.wall_time
        self.feeds: list[Feed] = []
        self.is_tick = True  # or else the last poll came early, with nothing that cannot wait for the next
        self.may_fold = False  # the reader allows it while it finds no copies, which folding would hide
        self._sieve, self._buffer_megabytes = sieve, buffer_megabytes
        self._now = self._polled_at = self._refreshed_at = self.clock.now()
        self._read_at = self._stirred_at = self._ticked_at = self._now
        self._nap = _NAP_MS
        self._past_links: list[Link] = []
        with self.switching_to(interfaces, bpf, may_be_missing=True):
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for feed in self.feeds:
            feed.link.close()

    @contextmanager
    def switching_to(
        self, interfaces: Sequence[str], bpf: str | None, may_be_missing: bool
    ) -> Iterator[None]:
        """Open what is new, and switch when the block ends. After an exception nothing has changed."""
        if not interfaces:
            raise EdgeIdsError("No interface is named; give --interface, or set interface in the settings.")
        feeds = {feed.link.name: feed for feed in self.feeds if feed.link.bpf == bpf}
        with ExitStack() as undo:
            for name in interfaces:
                if name not in feeds:
                    link = undo.enter_context(closing(Link(name, bpf, self._buffer_megabytes)))
                    if link.state == "missing" and not may_be_missing:
                        raise unknown_interface(name)
                    feeds[name] = Feed(link, self._now, self._now)
            yield
            undo.pop_all()
        for feed in self.feeds:
            if feed.link.name not in interfaces or feed.link.bpf != bpf:
                feed.link.close()
                self._past_links.append(feed.link)
        self.feeds = [feeds[name] for name in interfaces]

    def require_interface(self) -> None:
        for feed in self.feeds:
            if feed.link.state == "missing":
                raise unknown_interface(feed.link.name)

    def silent_seconds(self, feed: Feed) -> int:
        return max(self._read_at - feed.heard_at, 0) // 1000  # what waits unread may have been heard

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "name": feed.link.name,
                "state": feed.link.state,
                "up": feed.link.state == "up",
                "packets": feed.link.packets,
                "drops": feed.link.drops(),
                "silent_seconds": self.silent_seconds(feed),
            }
            for feed in self.feeds
        ]

    def counters(self) -> dict[str, int]:
        links = [*self._past_links, *(feed.link for feed in self.feeds)]
        counters, drops = total(link.counts for link in links), sum(link.drops() for link in links)
        return {"kernel_packets": counters["packets_read"] + drops, "kernel_drops": drops, **counters}

    def stir(self) -> None:
        """End the calm for some seconds."""
        self._stirred_at = self._polled_at

    def poll(
        self, tick_ms: int = TICK_MS, pause: Callable[[float], object] = time.sleep
    ) -> tuple[Traffic, int]:
        """Wait for a tick, for much traffic or for a second. A `pause` that returns True makes it a tick.

        Returns traffic, and a time that no later frame precedes.
        """
        began = now = self.clock.now()
        is_much = is_wanted = False
        while True:
            is_calm = now - self._stirred_at > _CALM_AFTER_MS and tick_ms >= TICK_MS
            tick = self._ticked_at + (max(CALM_MS, tick_ms) if is_calm else tick_ms)
            self._polled_at, self.is_tick = now, now >= tick or is_wanted
            fullness, has_more = max(feed.link.fullness() for feed in self.feeds), False
            if self.is_tick or fullness >= _WORTH_READING or self._is_worth_a_look():
                self._read(fullness)
                is_much, has_more = self._has_much(), self._has_more()
            if self.is_tick or is_much or now - began >= _POLL_MS:
                break
            if not has_more and not (is_calm and self._stirred_at == now):
                nap = min(tick - now, self._nap - (now - self._read_at) % self._nap)
                is_wanted = bool(pause(nap / 1000))
            now = self.clock.now()
        if self.is_tick:
            self._ticked_at = now
        self._refresh()
        return self._release() if self.is_tick or is_much else NO_TRAFFIC, self._now

    def drain(self) -> Iterator[tuple[Traffic, int]]:
        """Poll until all that has arrived by now is handed out."""
        until, deadline = self.clock.now() + STEP_MS, time.monotonic() + _DRAIN_SECONDS
        while self._now <= until and time.monotonic() < deadline:
            yield self.poll(BLOCK_TIMEOUT_MS)

    def _has_more(self) -> bool:
        """Whether a link that holds the others up was not read to its end."""
        return min(self.feeds, key=lambda feed: feed.complete_until).link.is_behind

    def _is_worth_a_look(self) -> bool:
        is_due = self._polled_at - self._read_at >= _LOOK_MS
        return any(feed.link.is_behind or (is_due and feed.link.is_busy) for feed in self.feeds)

    def _has_much(self) -> bool:
        waiting = [traffic for feed in self.feeds for traffic in feed.waiting]
        enough = min(_WORTH_HANDING_OUT, _MOST_FRAMES // len(self.feeds))
        size = sum(len(traffic.data) for traffic in waiting)
        return sum(map(len, waiting)) >= enough or size >= _WORTH_HANDING_OUT_BYTES

    def _refresh(self) -> None:
        if (since := self._polled_at - self._refreshed_at) >= _POLL_MS and (
            since >= CALM_MS or any(feed.link.is_in_doubt() for feed in self.feeds)
        ):
            self._refreshed_at = self._polled_at
            for feed in self.feeds:
                if feed.link.is_in_doubt():
                    self._collect(feed)  # its ring may be about to close
                feed.link.refresh()

    def _read(self, fullness: float) -> None:
        # At the present rate, a buffer is worth reading again after one nap.
        nap = (self._polled_at - self._read_at) * 1.1 * _WORTH_READING / max(fullness, 0.01)
        self._nap, self._read_at = min(max(int(nap), _LEAST_NAP_MS), _NAP_MS), self._polled_at
        for feed in self.feeds:
            has_burst, traffic = feed.link.is_busy, self._collect(feed)
            if has_burst and self._polled_at - self._stirred_at >= _POLL_MS and may_be_urgent(traffic):
                self.stir()

    def _collect(self, feed: Feed) -> Traffic:
        """Returns the frames that were read from the ring."""
        share, link, since = _MOST_FRAMES // len(self.feeds), feed.link, feed.complete_until
        if feed.frames_waiting >= share and since > self._now:
            return NO_TRAFFIC  # another link is behind
        folding = self.may_fold and len(self.feeds) == 1 and link.name != "any"
        traffic = link.read(max(share - feed.frames_waiting, share // 4), folding)
        if len(traffic):
            times = traffic.frames["time"] = self.clock.place(traffic.frames["time"], since)
            feed.complete_until = int(times[-1])
            traffic = self._sieve(traffic) if self._sieve else traffic
        if not link.is_behind:
            feed.complete_until = max(feed.complete_until, self._polled_at - KERNEL_DELAY_MS)
        counted = link.read_counts(since, feed.complete_until, folding) if link.is_counting else NO_TRAFFIC
        if heard := [each for each in (traffic, counted) if len(each)]:
            feed.heard_at = self._polled_at
            feed.waiting += heard
        return traffic

    def _release(self) -> Traffic:
        """Of several links, the last millisecond waits, so that the copies of a packet stay together."""
        before, self._now = self._now, min(feed.complete_until for feed in self.feeds)
        until = self._now + (len(self.feeds) == 1 or self._now == before)
        parts = []
        for feed in self.feeds:
            halves = [traffic.split(until) for traffic in feed.waiting]
            parts += [early for early, _ in halves]
            feed.waiting = [late for _, late in halves if len(late)]
        return Traffic.merge(parts)
