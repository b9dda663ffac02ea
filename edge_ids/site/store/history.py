"""The incidents in the store."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from edge_ids.errors import EdgeIdsError
from edge_ids.site.store.database import Database, as_text, decoded, used_bytes

# The times of its first alert and last packet, its class and severity, and its source's address and MAC.
Outline = tuple[int, int, str, int, str, str | None]

SHORT_ID = 8  # characters that lists show
_SHORTEST_ID = 4
_PRUNED_AT_ONCE, _ALWAYS_KEPT = 50, 100


class StoredIncident(msgspec.Struct, frozen=True, kw_only=True):
    """As its latest event told it. This is also a line of `incidents --json`."""

    incident_id: str
    attack_class: str = msgspec.field(name="class")
    state: Literal["open", "ended"]
    severity: int
    title: str
    reason: str
    timestamp: str  # of the first alert
    first_seen: str
    last_seen: str
    src_ip: str
    dest_ip: str
    dest_network: str | None = None
    dest_port: int | None = None
    service: str | None = None  # such as "TCP port 23", if there is but one
    src_mac: str | None = None
    dest_mac: str | None = None
    src_name: str | None = None
    dest_name: str | None = None
    app: str | None = None
    domain: str | None = None
    sources: int = 1
    targets: int = 1
    ports: int = 1
    flows: int = 0
    packets: int = 0
    bytes: int = 0
    technique: str | None = None
    outside: bool = False
    background: bool = False
    forgeable: bool = True
    blocked: bool = False

    @property
    def short_id(self) -> str:
        return self.incident_id[:SHORT_ID]


@dataclass(frozen=True)
class HistoryFilter:
    since: int = 0  # incidents that were still going on at this time, or began later
    attack_class: str | None = None
    only_open: bool = False
    mac: str | None = None  # with `addresses`: any of them, at either end
    addresses: tuple[str, ...] = ()

    def sql(self) -> tuple[str, list[object]]:
        terms, values = ["1"], list[object]()
        if self.since:
            terms.append("(ending IS NOT NULL OR max(time, last_seen) >= ?)")
            values.append(self.since)
        if self.attack_class:
            terms.append("class = ? COLLATE NOCASE")
            values.append(self.attack_class)
        if self.only_open:
            terms.append("ending IS NOT NULL")
        if self.mac or self.addresses:
            places = ", ".join("?" * len(self.addresses))
            terms.append(f"(? IN (src_mac, dest_mac) OR src_ip IN ({places}) OR dest_ip IN ({places}))")
            values += [self.mac, *self.addresses, *self.addresses]
        return " AND ".join(terms), values


def save(database: Database, incident: StoredIncident, time: int, last_seen: int, ending: str | None) -> None:
    """`ending` is the message that will end an open incident, should the daemon die first."""
    parties = incident.src_ip, incident.dest_ip, incident.src_mac, incident.dest_mac
    kind = incident.attack_class, incident.severity
    database.execute(
        "INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (incident.incident_id, time, last_seen, *kind, *parties, ending, as_text(incident)),
    )


def endings(database: Database) -> list[dict[str, Any]]:
    return list(decoded(database.execute("SELECT ending FROM incidents WHERE ending IS NOT NULL"), dict))


def end(database: Database, incident_ids: list[str]) -> None:
    database.executemany(
        "UPDATE incidents SET ending = NULL, "
        "record = iif(json_valid(record), json_set(record, '$.state', 'ended'), record) WHERE id = ?",
        zip(incident_ids),
    )


def prune(database: Database, before: int, most_bytes: int) -> list[str]:
    """Delete the ended incidents that are too old, then the oldest until the store fits. Gives their ids."""
    ended = "SELECT rowid FROM incidents WHERE ending IS NULL AND time < ?1"
    delete = f"DELETE FROM incidents WHERE rowid IN ({ended} {{}}) RETURNING id"
    gone = database.execute(delete.format("AND last_seen < ?1"), (before,)).fetchall()
    query = "SELECT min(time) FROM (SELECT time FROM incidents ORDER BY time DESC LIMIT ?)"
    (spared,) = database.execute(query, (_ALWAYS_KEPT,)).fetchone()
    while used_bytes(database) > most_bytes and (
        oldest := database.execute(
            delete.format("ORDER BY time LIMIT ?2"), (spared, _PRUNED_AT_ONCE)
        ).fetchall()
    ):
        gone += oldest
    return [incident_id for (incident_id,) in gone]


def count(database: Database, selection: HistoryFilter) -> int:
    terms, values = selection.sql()
    return int(database.execute(f"SELECT count(*) FROM incidents WHERE {terms}", values).fetchone()[0])


def latest_as_json(database: Database, selection: HistoryFilter, most: int | None) -> list[str]:
    """The newest first."""
    terms, values = selection.sql()
    query = f"SELECT record FROM incidents WHERE {terms} ORDER BY time DESC, id LIMIT ?"
    return [record for (record,) in database.execute(query, [*values, most or -1])]


def latest(database: Database, selection: HistoryFilter, most: int | None) -> list[StoredIncident]:
    return list(decoded(zip(latest_as_json(database, selection, most)), StoredIncident))


def outlines(database: Database, selection: HistoryFilter) -> list[Outline]:
    """Far quicker than the records, for when all are wanted."""
    terms, values = selection.sql()
    query = f"SELECT time, last_seen, class, severity, src_ip, src_mac FROM incidents WHERE {terms}"
    return database.execute(query, values).fetchall()


def matching(database: Database, typed: str) -> StoredIncident | None:
    """The incident whose id begins so."""
    start = typed.strip().lower()
    if not re.fullmatch(f"[0-9a-f]{{{_SHORTEST_ID},}}", start):
        return None
    rows = database.execute(
        "SELECT record FROM incidents WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 5", (start,)
    )
    found = list(decoded(rows, StoredIncident))
    if len(found) > 1:
        ids = ", ".join(incident.incident_id for incident in found)
        raise EdgeIdsError(f"Several incidents begin with {start}, such as {ids}; give more of the id.")
    return found[0] if found else None


def find(database: Database, typed: str) -> StoredIncident:
    if incident := matching(database, typed):
        return incident
    if len(typed.strip()) < _SHORTEST_ID:
        raise EdgeIdsError(f"Give at least {_SHORTEST_ID} characters of the incident's id.")
    raise EdgeIdsError(
        f"No incident has the id {typed!r}; 'edge-ids incidents' lists them, "
        "and with --device those of one host."
    )
