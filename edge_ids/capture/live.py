"""Packets from live interfaces, as one stream in time order with a clock that runs on a quiet link."""

import select
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edge_ids.batch.hashing import hash_address, mix
from edge_ids.capture.link import Link, unknown_interface
from edge_ids.capture.live_clock import LiveClock
from edge_ids.decode.frames import BATCH_FRAMES
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.errors import EdgeIdsError

BUSY_TICK_MS = 100  # the pipeline has a fixed cost for each call, so smaller batches wait this long
QUIET_TICK_MS = 200
KERNEL_DELAY_MS = 250  # a ring block is handed over within two of its 100 ms timeouts
_REFRESH_MS = 500
_MOST_WAITING = 3 * BATCH_FRAMES  # beyond this, packets stay in the kernel's buffer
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
        self._sieve, self._buffer_megabytes = sieve, buffer_megabytes
        self._now = self._polled_at = self._refreshed_at = self.clock.now()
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
        read, drops = sum(link.packets for link in links), sum(link.drops() for link in links)
        return {
            "kernel_packets": read + drops,
            "kernel_drops": drops,
            "packets_read": read,
            "undecoded": sum(link.undecoded for link in links),
        }

    def poll(self) -> tuple[Traffic, int]:
        """Wait for a tick or a full batch. Returns packets, and a time that no later packet precedes."""
        while True:
            self._collect()
            held = any(len(feed.waiting) for feed in self.feeds)
            present = self.clock.now()
            wait = self._polled_at + (BUSY_TICK_MS if held else QUIET_TICK_MS) - present
            if wait <= 0 or (held and sum(self._ready()) >= BATCH_FRAMES):
                break
            hungry = [feed.link for feed in self.feeds if feed.link.is_open and not _is_full(feed)]
            if not any(link.backlogged for link in hungry):
                select.select(hungry, [], [], wait / 1000)
        self._polled_at = present
        if present - self._refreshed_at >= _REFRESH_MS:
            self._refreshed_at = present
            for feed in self.feeds:
                feed.link.refresh()
        return self._release(), self._now

    def drain(self) -> Iterator[tuple[Traffic, int]]:
        """Poll until all that has arrived by now is handed out."""
        until, deadline = self.clock.now(), time.monotonic() + _DRAIN_SECONDS
        while self._now <= until and time.monotonic() < deadline:
            yield self.poll()

    def _collect(self) -> None:
        for feed in self.feeds:
            if _is_full(feed):
                continue
            asked_at = self.clock.now()
            traffic = feed.link.read()
            if len(traffic):
                traffic.frames["time"] = self.clock.place(traffic.frames["time"], feed.complete_until)
                feed.complete_until = int(traffic.frames["time"][-1])
                traffic = self._sieve(traffic) if self._sieve else traffic
            if len(traffic):
                feed.heard_at = asked_at
                feed.waiting = Traffic.join([feed.waiting, traffic])
            if not feed.link.backlogged:
                feed.complete_until = max(feed.complete_until, asked_at - KERNEL_DELAY_MS)

    def _horizon(self) -> int:
        return min(feed.complete_until for feed in self.feeds)

    def _ready(self) -> list[int]:
        """How many packets of each feed no other link can still precede."""
        horizon = self._horizon()
        return [bisect_right(feed.waiting.frames["time"], horizon) for feed in self.feeds]

    def _release(self) -> Traffic:
        self._now = self._horizon()
        parts = []
        for feed, ready in zip(self.feeds, self._ready(), strict=True):
            if ready:
                parts.append(feed.waiting.take(slice(ready)))
                feed.waiting = feed.waiting.take(slice(ready, None))
        return _merged(parts) if len(parts) > 1 else parts[0] if parts else NO_TRAFFIC


def _is_full(feed: Feed) -> bool:
    return len(feed.waiting) >= _MOST_WAITING


def _merged(parts: list[Traffic]) -> Traffic:
    """The links' packets in time order, and each only once if it crossed several of them.

    Of packets with equal headers, those of the link that saw the most are kept.
    """
    traffic = Traffic.join(parts)
    packets = traffic.frames
    link = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    hashes = mix(hash_address(packets, "src_ip"), hash_address(packets, "dst_ip") >> np.uint64(1))
    for name in ("src_port", "dst_port", "protocol", "tcp_flags", "ip_size"):
        hashes = mix(hashes, packets[name])
    header = np.unique(hashes, return_inverse=True)[1]
    seen = np.bincount(header * len(parts) + link, minlength=(header.max() + 1) * len(parts))
    kept = np.flatnonzero(link == seen.reshape(-1, len(parts)).argmax(axis=1)[header])
    kept = kept[np.argsort(packets["time"][kept], kind="stable")]
    return traffic.take(kept)
