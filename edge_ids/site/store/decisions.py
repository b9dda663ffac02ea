"""What was decided about incidents: the mutes and the blocks."""

import time
from collections.abc import Iterable, Mapping
from ipaddress import ip_network

import msgspec

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.policy import IgnoreRule
from edge_ids.site.store.database import Database, as_text, decoded
from edge_ids.site.store.history import StoredIncident

MAX_MUTES = 1000
MAX_BLOCKS = 1000


class Mute(msgspec.Struct, frozen=True, kw_only=True):
    """A part that is None matches anything."""

    incident_id: str
    attack_class: str = msgspec.field(name="class")
    src_mac: str | None = None
    src_ip: str | None = None
    dest_ip: str | None = None
    domain: str | None = None
    dest_port: int | None = None
    src_name: str | None = None
    since: int
    until: int | None = None

    def rule(self) -> IgnoreRule:
        return IgnoreRule(
            src=ip_network(self.src_ip) if self.src_ip else None,
            src_mac=bytes.fromhex(self.src_mac.replace(":", "")) if self.src_mac else None,
            dest=ip_network(self.dest_ip) if self.dest_ip else None,
            domain=self.domain,
            port=self.dest_port,
            attack_class=self.attack_class,
        )


class Block(msgspec.Struct, frozen=True, kw_only=True):
    """With both an address and a MAC, only the packets that come from both are dropped."""

    address: str | None = None
    mac: str | None = None
    name: str | None = None
    incident_id: str | None = None
    automatic: bool = False
    since: int
    until: int

    @property
    def host(self) -> str:
        return " at ".join(part for part in (self.address, self.mac) if part)

    def covers(self, address: str, mac: str | None) -> bool:
        return self.address in (None, address) and self.mac in (None, mac)


class Decided(msgspec.Struct, frozen=True):
    """The mutes and blocks that stand."""

    mutes: list[Mute] = []
    blocks: list[Block] = []

    def mute_of(self, incident: StoredIncident) -> Mute | None:
        return next((each for each in self.mutes if each.incident_id == incident.incident_id), None)

    def block_of(self, incident: StoredIncident) -> Block | None:
        return next((each for each in self.blocks if each.covers(incident.src_ip, incident.src_mac)), None)


def decided(database: Database) -> Decided:
    return Decided(mutes(database), blocks(database))


def now() -> int:
    return time.time_ns() // 1_000_000


def mutes(database: Database) -> list[Mute]:
    rows = database.execute("SELECT record FROM mutes WHERE until IS NULL OR until > ?", (now(),))
    return list(decoded(rows, Mute))


def hidden_counts(database: Database) -> dict[str, int]:
    return dict(database.execute("SELECT id, hidden FROM mutes"))


def add_mute(database: Database, mute: Mute) -> None:
    database.execute("DELETE FROM mutes WHERE until <= ?", (now(),))
    database.execute(
        "INSERT INTO mutes VALUES (?1, ?2, 0, ?3) ON CONFLICT (id) DO UPDATE SET until = ?2, record = ?3",
        (mute.incident_id, mute.until, as_text(mute)),
    )
    if len(mutes(database)) > MAX_MUTES:
        raise EdgeIdsError(f"There are {MAX_MUTES:,} mutes already; replace some by an ignore rule.")


def count_hidden(database: Database, more: Mapping[str, int]) -> None:
    database.executemany("UPDATE mutes SET hidden = hidden + ?2 WHERE id = ?1", more.items())


def remove_mutes(database: Database, gone: Iterable[Mute]) -> None:
    database.executemany("DELETE FROM mutes WHERE id = ?", ((mute.incident_id,) for mute in gone))


def blocks(database: Database) -> list[Block]:
    return list(decoded(database.execute("SELECT record FROM blocks WHERE until > ?", (now(),)), Block))


def add_block(database: Database, block: Block) -> None:
    database.execute("DELETE FROM blocks WHERE until <= ?", (now(),))
    database.execute(
        "INSERT OR REPLACE INTO blocks VALUES (?, ?, ?)", (block.host, block.until, as_text(block))
    )


def remove_blocks(database: Database, gone: Iterable[Block]) -> None:
    database.executemany("DELETE FROM blocks WHERE host = ?", ((block.host,) for block in gone))
