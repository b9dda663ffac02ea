"""What the sensor has learned: the devices, the detectors' memory, and a note on the sensor itself."""

import zlib
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from edge_ids.site.device import Device
from edge_ids.site.store.database import Database, as_text, decoded, used_bytes


class SensorNote(msgspec.Struct, frozen=True, kw_only=True):
    sensor: str
    recording: bool  # the store was filled by `replay`
    time: int  # the sensor had seen everything up to here
    counters: dict[str, int] = {}
    last_seen: dict[str, int] = {}  # by device; far smaller than the records, and so saved more often


def save_device(database: Database, device: Device) -> None:
    database.execute(
        "INSERT INTO devices VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET last_seen = ?2, record = ?3",
        (device.key, device.last_seen, as_text(device)),
    )


def save_if_longer_known(database: Database, device: Device) -> None:
    """Unless the stored record reaches further back or further on."""
    rows = database.execute("SELECT record FROM devices WHERE key = ?", (device.key,))
    stored = next(decoded(rows, Device), device)
    if device.first_seen <= stored.first_seen and device.last_seen >= stored.last_seen:
        save_device(database, device)


def remove_device(database: Database, key: str) -> None:
    database.execute("DELETE FROM devices WHERE key = ?", (key,))


def shed_devices(database: Database, most_bytes: int) -> int:
    """Delete those that have been silent longest until the store fits. Returns how many."""
    delete = "DELETE FROM devices WHERE key = (SELECT key FROM devices ORDER BY last_seen LIMIT 1)"
    shed = 0
    while used_bytes(database) > most_bytes and database.execute(delete).rowcount:
        shed += 1
    return shed


def devices(database: Database) -> list[Device]:
    found = list(decoded(database.execute("SELECT record FROM devices"), Device))
    if note := sensor_note(database):
        for device in found:
            device.last_seen = max(device.last_seen, note.last_seen.get(device.key, 0))
    return found


def save_memory(database: Database, memory: Mapping[str, bytes]) -> None:
    """Only what has changed is written."""
    for (name,) in database.execute("SELECT name FROM memory").fetchall():
        if name not in memory:
            database.execute("DELETE FROM memory WHERE name = ?", (name,))
    database.executemany(
        "INSERT INTO memory VALUES (?1, ?2) ON CONFLICT DO UPDATE SET content = ?2 WHERE content != ?2",
        ((name, zlib.compress(content, 1)) for name, content in memory.items()),
    )


def memory(database: Database) -> dict[str, bytes]:
    found = {}
    for name, content in database.execute("SELECT name, content FROM memory"):
        with suppress(zlib.error, TypeError):
            found[name] = zlib.decompress(content)
    return found


def save_sensor_note(database: Database, note: SensorNote) -> None:
    database.execute("INSERT OR REPLACE INTO notes VALUES ('sensor', ?)", (as_text(note),))


def sensor_note(database: Database) -> SensorNote | None:
    return next(decoded(database.execute("SELECT record FROM notes WHERE name = 'sensor'"), SensorNote), None)
