"""For the daemon and `replay --keep`: stores what the pipeline finds, and applies what was decided."""

from dataclasses import replace
from functools import partial

from edge_ids.decode.traffic import Traffic
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Record, Recorder
from edge_ids.pipeline import Pipeline
from edge_ids.response.automatic import AutomaticBlocks
from edge_ids.response.evidence import EvidenceCollector
from edge_ids.response.muting import Muting
from edge_ids.response.saving import Saving
from edge_ids.response.stored_incident import stored_incident
from edge_ids.settings import Settings
from edge_ids.site.allowance import Allowance
from edge_ids.site.device import DAY_MS, MINUTE_MS
from edge_ids.site.store import history
from edge_ids.site.store.database import as_text
from edge_ids.site.store.writer import Limits, Writer

_START_SECONDS, _FLUSH_SECONDS = 5, 600  # the longest waits for the disk
_LOOK_MS = 1000  # between two looks for what to save


class Keeper:
    """With `recording`, nothing is blocked, and a failing disk is an error instead of a problem of health."""

    def __init__(
        self, settings: Settings, pipeline: Pipeline, recorder: Recorder, recording: bool = False
    ) -> None:
        self._pipeline, self._devices, self._recording = pipeline, pipeline.site.devices, recording
        self._writer = writer = Writer(settings.state_dir, _limits(settings))
        self._muting = Muting(pipeline, writer)
        self._blocks = None if recording else AutomaticBlocks(settings, self._devices, writer)
        self._evidence: EvidenceCollector | None = None
        self._alerted_at: dict[str, int] = {}  # of the open incidents
        self._left_open: list[Record] = []
        self._saving: Saving | None = None
        self._now = self._next_look = 0
        self._count_saves = Allowance(burst=10, every_ms=5 * MINUTE_MS)
        self.reconfigure(settings, recorder)
        writer.has_tried.wait(_START_SECONDS)
        if recording:
            self.flush()
        else:
            self._take_over()

    def begin(self, time: int) -> None:
        """Before a recording's first packets."""
        self._take_over(time)

    def reconfigure(self, settings: Settings, recorder: Recorder) -> None:
        self._recorder, self._writer.limits = recorder, _limits(settings)
        if self._saving:
            self._saving.recorder = recorder
        if self._blocks:
            self._blocks.reconfigure(settings)
        if not settings.evidence_megabytes:
            self._evidence = None
        elif not self._evidence:
            self._evidence = EvidenceCollector(self._writer.put_capture, recorder.wall_time)

    def keep(self, traffic: Traffic, now: int, events: list[Event]) -> list[Event]:
        """Takes each batch with its events. Returns the events to deliver, which may be earlier ones."""
        self._now = now
        if self._evidence:
            self._evidence.watch(traffic, now)
        self._take_evidence(events)
        self._take_over()
        if self._blocks:
            events = self._blocks.review(events, self._recorder.incident_id)
        self._save_incidents(events)
        if not self._recording:
            self._save_what_is_due(now)
        elif self._writer.is_behind:
            self.flush()
        return events

    def apply_mutes(self) -> bool:
        """Returns whether the operator's mutes have changed."""
        return self._muting.apply()

    def finish(self, events: list[Event]) -> list[Event]:
        self._take_evidence(events)
        if self._evidence:
            self._evidence.finish()
        if self._blocks:
            events = self._blocks.release(events)
        self._save_incidents(events)
        self._muting.save_counts()
        if self._saving and self._now:
            self._saving.save_all(self._now)
        if self._recording:
            self.flush()
        return events

    def left_open(self) -> list[Record]:
        """The `ended` messages of the incidents that were open at a crash. Each is given once."""
        records, self._left_open = self._left_open, []
        return records

    def problems(self) -> dict[str, str]:
        return {"store": self._writer.problem(), "blocking": self._blocks.problem if self._blocks else ""}

    def counters(self) -> dict[str, int]:
        return {
            "store_failures": self._writer.failures,
            "store_lost": self._writer.lost,
            "skipped_evidence": self._evidence.skipped if self._evidence else 0,
            "automatic_blocks": self._blocks.placed if self._blocks else 0,
        }

    def flush(self) -> None:
        if not self._writer.flush(_FLUSH_SECONDS) and self._recording:
            self._writer.close(0)
            raise EdgeIdsError(self._writer.problem().partition("; changes wait")[0])

    def close(self) -> None:
        self._writer.close()

    def _take_over(self, begins: int | None = None) -> None:
        """A store that could not be read at the start is taken over as soon as it can."""
        if recalled := self._writer.recalled:
            self._writer.recalled = None
            self._saving = Saving(self._pipeline, self._writer, self._recorder, recalled, begins)
            self._left_open = recalled.endings
            if ids := [ending.get("incident_id", "") for ending in recalled.endings]:
                self._writer.put("left open", partial(history.end, incident_ids=ids))
        self._muting.apply()

    def _take_evidence(self, events: list[Event]) -> None:
        for event in events:
            if event.kind == "started" and self._evidence:
                self._evidence.take(self._recorder.incident_id(event), event)

    def _save_incidents(self, events: list[Event]) -> None:
        recorder = self._recorder
        for event in events:
            incident_id, last_seen = recorder.incident_id(event), recorder.wall_time(event.last_seen)
            time = self._alerted_at.setdefault(incident_id, recorder.wall_time(event.time))
            ending = as_text(recorder.incident(replace(event, kind="ended"))) if event.is_alert else None
            incident = stored_incident(event, recorder, time)
            save = partial(history.save, incident=incident, time=time, last_seen=last_seen, ending=ending)
            self._writer.put(("incident", incident_id), save)
            if not event.is_alert:
                del self._alerted_at[incident_id]
            elif source := self._devices.find(event.src_ip, event.src_mac):
                self._devices.changed(source, urgent=True)  # it is about to be looked up

    def _save_what_is_due(self, now: int) -> None:
        if now < self._next_look:
            return
        self._next_look = now + _LOOK_MS
        if self._saving:
            self._saving.save_what_is_due(now)
        if self._muting.has_counted() and self._count_saves.take(now):
            self._muting.save_counts()


def _limits(settings: Settings) -> Limits:
    return Limits(
        settings.store_megabytes * 10**6, settings.evidence_megabytes * 10**6, settings.history_days * DAY_MS
    )
