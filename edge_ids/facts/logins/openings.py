"""Finds, by arrays, the segments with which a login begins, on any port."""

import numpy as np

from edge_ids.batch.arrays import Array, changes, group
from edge_ids.batch.hashing import scramble
from edge_ids.facts.logins.binary import Kerberos, MqttConnect, MySql, PostgreSql, Smb, Snmp, Vnc
from edge_ids.facts.logins.dialogue import Dialogue
from edge_ids.facts.logins.probes import Probes
from edge_ids.facts.logins.shapes import BlankMySql, Rdp
from edge_ids.facts.logins.ssh import Ssh
from edge_ids.facts.logins.text import Imap, Redis, Sasl, Telnet, UserAndPassword
from edge_ids.facts.logins.web import Web
from edge_ids.facts.reader import FrameColumns

_DIALOGUES: tuple[type[Dialogue], ...] = (
    *(Probes, Web, Ssh, Telnet, UserAndPassword, Sasl, Imap, Redis),
    *(MqttConnect, Smb, Kerberos, MySql, PostgreSql, Vnc, Snmp, Rdp),
)
# Each is a dialogue, whether its client sends the segment (None if either end may), and how that begins.
OPENINGS = [
    (kind, by_client, start)
    for kind in _DIALOGUES
    for by_client, starts in (
        (True, kind.client_openings),
        (False, kind.server_openings),
        (None, kind.either_openings),
    )
    for start in starts
]
_WIDTH = 24
_STARTS = np.array([list(start.ljust(_WIDTH, b"?")) for _, _, start in OPENINGS], np.uint8)
_MASKS: Array = np.where(ord("?") == _STARTS, 0, 255).astype(np.uint8)
_VALUES: Array = _STARTS & _MASKS

# Where the handshake starts a dialogue: for captures without payloads, and for Telnet.
BY_PORT: dict[int, type[Dialogue]] = {22: Ssh, 2222: Ssh, 23: Telnet, 2323: Telnet, 3306: BlankMySql}


def _possible_heads() -> Array:
    heads = np.zeros((256, 256), bool)
    for _, _, start in OPENINGS:
        first, second = (slice(None) if each == ord("?") else each for each in start.ljust(2, b"?")[:2])
        heads[second, first] = True
    return heads.ravel()


_MAY_OPEN = _possible_heads()  # by the first two bytes, the second being the higher


def find_openings(batch: FrameColumns) -> tuple[Array, Array]:
    """The places of the segments, and for each its index in OPENINGS."""
    places, heads = batch.heads
    places = places.compress(_MAY_OPEN.take(heads))
    if not len(places):
        return places, places
    words = batch.first_bytes(batch.traffic.frames.take(places), _WIDTH).view(np.uint64)
    masks, values = _MASKS.view(np.uint64), _VALUES.view(np.uint64)
    alike = group(scramble(words[:, 0].astype(np.uint64)))  # most segments of a batch begin alike
    starts, rows = words[:, 0].take(alike.order.take(alike.runs.first)), alike.index
    matches = starts[:, None] & masks[:, 0] == values[:, 0]
    if not len(likely := np.flatnonzero(matches.any(axis=1).take(rows))):
        return likely, likely
    rows, openings = np.divmod(np.flatnonzero(matches.take(rows.take(likely), axis=0)), len(OPENINGS))
    rows = likely.take(rows)
    fits = (words[rows] & masks[openings] == values[openings]).all(axis=1)
    rows, openings = rows[fits], openings[fits]
    is_first = changes(rows)
    return places[rows[is_first]], openings[is_first]
