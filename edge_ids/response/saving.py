"""Moves what the pipeline learns into the store, as seldom as a crash allows, and back at a start."""

from functools import partial

from edge_ids.outputs.eve import Recorder
from edge_ids.pipeline import Pipeline
from edge_ids.site.allowance import Allowance
from edge_ids.site.device import HOUR_MS, MINUTE_MS, Device
from edge_ids.site.store import inventory
from edge_ids.site.store.writer import Recalled, Writer

_FIRST_SAVE_MS = 5000
_OVERLAP_MS = 1000  # by which a recording may begin before the end of the one that it continues


class _Schedule:
    """Often just after a start, when there is most to lose, and then ever more seldom."""

    def __init__(self, longest_ms: int) -> None:
        self._longest_ms, self._gap_ms = longest_ms, _FIRST_SAVE_MS
        self._last: int | None = None

    def is_due(self, now: int) -> bool:
        self._last = now if self._last is None else self._last
        if now < self._last + self._gap_ms:
            return False
        self._last, self._gap_ms = now, min(self._gap_ms * 3 // 2, self._longest_ms)
        return True


class Saving:
    """Made only once the store has been read, or a fresh start would be written over all that it holds.

    `begins` is the time of a recording's first packet. What was learned after that must not judge it.
    """

    def __init__(
        self, pipeline: Pipeline, writer: Writer, recorder: Recorder, recalled: Recalled, begins: int | None
    ) -> None:
        self.recorder = recorder
        self._pipeline, self._devices, self._writer = pipeline, pipeline.site.devices, writer
        self._recording = begins is not None
        self._goes_back = begins is not None and recorder.wall_time(begins) < recalled.time - _OVERLAP_MS
        if not self._goes_back:
            self._devices.restore(recalled.devices)
            pipeline.recall(recalled.memory)
        self._learned = {device.key: _learned(device) for device in self._devices}
        self._noted: object = None
        self._revision = self._rebuilds = 0
        self._urgent_saves = Allowance(burst=30, every_ms=10_000)
        self._notes, self._tallies = _Schedule(5 * MINUTE_MS), _Schedule(HOUR_MS)

    def save_what_is_due(self, now: int) -> None:
        if self._rebuilds != self._writer.rebuilds:
            self._rebuilds, self._noted = self._writer.rebuilds, None
            for device in self._devices:
                self._devices.changed(device, urgent=True)
        if self._tallies.is_due(now):
            self._save_devices(urgent_only=False)
        if self._notes.is_due(now):
            self._save_new_habits()
            if (noted := (self._pipeline.counters(), self._devices.now)) != self._noted:
                self._noted = noted
                self._save_notes(now)
        if self._devices.revision != self._revision and self._urgent_saves.take(now):
            self._save_devices(urgent_only=True)

    def save_all(self, now: int) -> None:
        self._save_devices(urgent_only=False)
        if not self._goes_back:
            self._save_notes(now)

    def _save_new_habits(self) -> None:
        """Every active device has new times and byte counts, which can wait. Few have learned anything."""
        earlier, self._learned = self._learned, {device.key: _learned(device) for device in self._devices}
        for device in self._devices:
            if self._learned[device.key] != earlier.get(device.key):
                self._devices.changed(device, urgent=True)
        self._save_devices(urgent_only=True)

    def _save_devices(self, urgent_only: bool) -> None:
        self._revision = self._devices.revision
        changes = self._devices.take_changes(self.recorder.wall_time, urgent_only)
        save = inventory.save_if_longer_known if self._goes_back else inventory.save_device
        for key in () if self._goes_back else changes.removed:
            self._writer.put(("device", key), partial(inventory.remove_device, key=key))
        for device in changes.devices:
            self._writer.put(("device", device.key), partial(save, device=device))

    def _save_notes(self, now: int) -> None:
        calendar = self.recorder.wall_time
        if not self._recording:  # recordings of any years may be kept side by side
            self._writer.now = calendar(now)
        note = inventory.SensorNote(
            sensor=self.recorder.sensor,
            recording=self._recording,
            time=calendar(now),
            counters=dict(self._pipeline.counters()),
            last_seen={
                each.key: calendar(each.last_seen)
                for each in self._devices
                if each.proven and 0 <= now - each.last_seen < HOUR_MS
            },
        )
        self._writer.put("note", partial(inventory.save_sensor_note, note=note))
        self._writer.put("memory", partial(inventory.save_memory, memory=self._pipeline.remember()))


def _learned(device: Device) -> int:
    """Changes when the device's habits do."""
    contacts = tuple((each.server, each.protocol, each.port, each.is_habit) for each in device.contacts)
    return hash((contacts, device.settled or device.steady_hours, device.volume.earlier_days))
