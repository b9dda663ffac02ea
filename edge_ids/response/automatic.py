"""Decides which alerts earn a block, and has them placed without holding up capture."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

from edge_ids.incidents.classes import family
from edge_ids.incidents.events import Event
from edge_ids.response import blocker
from edge_ids.response.guard import spared_by
from edge_ids.settings import Settings
from edge_ids.site.devices import Devices
from edge_ids.site.store import decisions
from edge_ids.site.store.decisions import Block
from edge_ids.site.store.writer import Writer

MAX_AUTOMATIC = 256
_HOLD_SECONDS = 3.0  # an alert waits this long at most for its block, so that it can tell of it
_CHECK_SECONDS, _RETRY_SECONDS = 300, 30  # between two looks at the blocker and its table
_STORED_WITHIN_SECONDS = 10
_SERVICES = {53: "resolver", 1883: "broker", 8883: "broker"}
_log = logging.getLogger(__name__)


def doubt(event: Event, devices: Devices) -> str | None:
    """Why this incident's source must not be blocked without a person, as far as the traffic shows."""
    if event.background or event.sources > 1:
        return "the incident has several sources"
    if event.forgeable:
        return "its address could have been forged"
    source = devices.find(event.src_ip, event.src_mac)
    if source and source.router:
        return "it is a router"
    for device in devices:
        for contact in device.contacts:
            if contact.port in _SERVICES and contact.address == event.src_ip and device is not source:
                return f"it is the {_SERVICES[contact.port]} of {device.key}"
    return None


class AutomaticBlocks:
    """Also has the stored blocks placed again, after a restart of the gateway or its firewall."""

    def __init__(self, settings: Settings, devices: Devices, writer: Writer) -> None:
        self.settings = settings
        self.placed = 0
        self.problem = ""
        self._devices, self._writer = devices, writer
        self._replies: SimpleQueue[blocker.Reply] = SimpleQueue()
        self._wanted: list[Block] = []
        self._asked: list[Block] | None = None  # while a reply is due
        self._recent: list[tuple[float, Block]] = []  # placed, and perhaps not yet back from the store
        self._held: list[Event] = []
        self._held_until = self._check_at = 0.0

    def reconfigure(self, settings: Settings) -> None:
        self.settings, self._check_at = settings, 0.0

    def review(self, events: list[Event], incident_id: Callable[[Event], str]) -> list[Event]:
        """The events that need wait no longer, in their order, and marked if their source is blocked."""
        now = time.monotonic()
        for event in events:
            if self._earns_block(event):
                since = decisions.now()
                until = since + round(1000 * self.settings.block_for)
                # With the MAC, so that borrowing a neighbour's address does not get the neighbour cut off.
                self._wanted.append(
                    Block(
                        address=event.src_ip,
                        mac=event.src_mac,
                        name=event.src_name,
                        incident_id=incident_id(event),
                        automatic=True,
                        since=since,
                        until=until,
                    )
                )
        if not self._held:
            self._held_until = now + _HOLD_SECONDS
        self._held += events
        self._take_reply(now)
        self._ask(now)
        is_waiting = (self._wanted or self._asked) and now < self._held_until
        return [] if is_waiting or not self._held else self.release()

    def release(self, last: Sequence[Event] = ()) -> list[Event]:
        events, self._held, standing = [*self._held, *last], [], self._standing()
        return [replace(event, blocked=_is_covered(event, standing)) for event in events]

    def _standing(self) -> list[Block]:
        recent = [block for at, block in self._recent if time.monotonic() - at < _STORED_WITHIN_SECONDS]
        by_host = {block.host: block for block in (*self._writer.decided.blocks, *recent)}
        return [block for block in by_host.values() if block.until > decisions.now()]

    def _earns_block(self, event: Event) -> bool:
        if not event.is_alert or family(event.attack_class) not in map(family, self.settings.auto_block):
            return False
        known = [*self._standing(), *self._wanted, *(self._asked or ())]
        if _is_covered(event, known):
            return False
        is_full = sum(block.automatic for block in known) >= MAX_AUTOMATIC
        reason = f"{MAX_AUTOMATIC} hosts are blocked already" if is_full else doubt(event, self._devices)
        if reason and event.kind == "started":
            _log.info("Not blocking %s: %s.", event.src_ip, reason)
        return not reason

    def _ask(self, now: float) -> None:
        if self._asked is not None or not (self._wanted or now >= self._check_at):
            return
        standing = self._standing()
        if not (self._wanted or standing or self.settings.auto_block):
            self.problem = ""
            return
        self._asked, self._wanted = self._wanted, []
        settings = self.settings
        request = blocker.Request(
            self._asked, standing[: decisions.MAX_BLOCKS], spared_by(settings), settings.interface
        )
        threading.Thread(target=self._call, args=(request, settings), name="blocker", daemon=True).start()

    def _call(self, request: blocker.Request, settings: Settings) -> None:
        reply = blocker.Reply(failure="Report the traceback in the log.")
        try:
            reply = blocker.ask(request, settings)
        finally:
            self._replies.put(reply)

    def _take_reply(self, now: float) -> None:
        if self._asked is None or self._replies.empty():
            return
        reply, asked, self._asked = self._replies.get(), self._asked, None
        self.problem = f"Blocks cannot be placed. {reply.failure}" if reply.failure else ""
        self._check_at = now + (_RETRY_SECONDS if reply.failure else _CHECK_SECONDS)
        self._recent = [(at, block) for at, block in self._recent if now - at < _STORED_WITHIN_SECONDS]
        for block, verdict in zip(asked, reply.verdicts, strict=False):
            if isinstance(verdict, str):
                _log.info("Not blocking %s: %s.", block.address, verdict)
                continue
            self.placed += 1
            self._recent.append((now, verdict))
            self._writer.put(("block", verdict.host), partial(decisions.add_block, block=verdict))
            _log.info("Blocked %s for %.0f s.", verdict.host, self.settings.block_for)


def _is_covered(event: Event, blocks: list[Block]) -> bool:
    return any(block.covers(event.src_ip, event.src_mac) for block in blocks)
