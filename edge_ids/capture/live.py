"""Traffic from live interfaces, as one stream in time order with a clock that runs on a quiet link."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from edge_ids.capture.frame_counts import total
from edge_ids.capture.link import Link, unknown_interface
from edge_ids.capture.live_clock import STEP_MS, LiveClock
from edge_ids.capture.ring import BLOCK_TIMEOUT_MS
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.errors import EdgeIdsError

# The pipeline has a fixed cost for each call, so frames wait in the kernel's buffer for a tick. While no
# link shows a burst, they wait for several: whatever could be urgent, such as a scan, is a burst.
TICK_MS, CALM_MS = 500, 2_100
_CALM_AFTER_MS = 3_000
KERNEL_DELAY_MS = 2 * BLOCK_TIMEOUT_MS + 30  # a block is handed over within two timeouts
_NAP_MS, _LEAST_NAP_MS = 200, 10  # between looks at how full the buffers are
_REFRESH_MS = 1_000
_WORTH_READING = 0.35  # of a buffer
_MOST_FRAMES = 24_576  # read at once, from all links together
_WORTH_HANDING_OUT = 8_192  # frames, before the tick
_DRAIN_SECONDS = 3.0


@dataclass
class Feed:
    """A link with the packets that wait for the other links to catch up."""

    link: Link
    complete_until: int  # no later packet of this link will be older
    heard_at: int
    waiting: Traffic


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
        self.is_tick = True  # or else the last poll came early, with traffic that can wait for the next
        self.may_fold = False  # the reader allows it while it finds no copies, which folding would hide
        self._sieve, self._buffer_megabytes = sieve, buffer_megabytes
        self._now = self._polled_at = self._refreshed_at = self.clock.now()
        self._read_at = self._burst_at = self._ticked_at = self._now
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
                    feeds[name] = Feed(link, self._now, self._now, NO_TRAFFIC)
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
        return (self.clock.now() - feed.heard_at) // 1000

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

    def poll(self, tick_ms: int = TICK_MS) -> tuple[Traffic, int]:
        """Wait for a tick or a filling buffer. Returns traffic, and a time that no later frame precedes."""
        tick, enough = self._ticked_at + tick_ms, min(_WORTH_HANDING_OUT, _MOST_FRAMES // len(self.feeds))
        while True:
            fullness = self._wait(tick)
            self._polled_at = self.clock.now()
            self.is_tick = self._polled_at >= tick
            if self.is_tick:
                self._ticked_at = self._polled_at
            if self._is_calm(fullness) and TICK_MS <= tick_ms <= self._read_at + CALM_MS - self._polled_at:
                return NO_TRAFFIC, self._now
            self._read(fullness)
            if self.is_tick or sum(len(feed.waiting) for feed in self.feeds) >= enough:
                break
        if self._polled_at - self._refreshed_at >= _REFRESH_MS:
            self._refreshed_at = self._polled_at
            for feed in self.feeds:
                feed.link.refresh()
        return self._release(), self._now

    def drain(self) -> Iterator[tuple[Traffic, int]]:
        """Poll until all that has arrived by now is handed out."""
        until, deadline = self.clock.now() + STEP_MS, time.monotonic() + _DRAIN_SECONDS
        while self._now <= until and time.monotonic() < deadline:
            yield self.poll(BLOCK_TIMEOUT_MS)

    def _wait(self, until: int) -> float:
        """Returns the share of the fullest buffer that is in use."""
        while True:
            fullness, wait = max(feed.link.fullness() for feed in self.feeds), until - self.clock.now()
            if wait <= 0 or fullness >= _WORTH_READING:
                return fullness
            since_read = self.clock.now() - self._read_at
            time.sleep(min(wait, self._nap - since_read % self._nap) / 1000)

    def _is_calm(self, fullness: float) -> bool:
        if any(feed.link.has_burst() for feed in self.feeds):
            self._burst_at = self._polled_at
        return self._polled_at - self._burst_at > _CALM_AFTER_MS and fullness < _WORTH_READING

    def _read(self, fullness: float) -> None:
        # At the present rate, a buffer is worth reading again after one nap.
        nap = (self._polled_at - self._read_at) * 1.1 * _WORTH_READING / max(fullness, 0.01)
        self._nap, self._read_at = min(max(int(nap), _LEAST_NAP_MS), _NAP_MS), self._polled_at
        for feed in self.feeds:
            self._collect(feed)

    def _collect(self, feed: Feed) -> None:
        share = _MOST_FRAMES // len(self.feeds)
        if len(feed.waiting) >= share and feed.complete_until > self._now:
            return  # another link is behind
        is_alone = len(self.feeds) == 1 and feed.link.name != "any"
        traffic = feed.link.read(share, folding=is_alone and self.may_fold)
        if len(traffic):
            times = traffic.frames["time"] = self.clock.place(traffic.frames["time"], feed.complete_until)
            feed.complete_until = int(times[-1])
            traffic = self._sieve(traffic) if self._sieve else traffic
        if len(traffic):
            feed.heard_at = self._polled_at
            feed.waiting = Traffic.join([feed.waiting, traffic])
        if not feed.link.is_behind:
            feed.complete_until = max(feed.complete_until, self._polled_at - KERNEL_DELAY_MS)

    def _release(self) -> Traffic:
        """Of several links, the last millisecond waits, so that the copies of a packet stay together."""
        before, self._now = self._now, min(feed.complete_until for feed in self.feeds)
        until = self._now + (len(self.feeds) == 1 or self._now == before)
        parts = []
        for feed in self.feeds:
            part, feed.waiting = feed.waiting.split(until)
            parts.append(part)
        return Traffic.merge(parts)
