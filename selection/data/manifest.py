"""A manifest: a CSV of captures and their labels, and optionally of who attacks whom."""

import ipaddress
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_ids.batch.addresses import Network, in_network
from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import NORMAL
from edge_ids.incidents.evidence import OUTBOUND
from selection.data.tables.records import read_records

ALL_SPLITS = "all"
_SPELLINGS = {"benign": NORMAL, "portscan": "scan", "reconnaissance": "scan", "cc": "c2"}
_CLASSES = (NORMAL, "scan", "dos", "ddos", "bruteforce", "c2", "exfiltration")


@dataclass(frozen=True)
class Capture:
    path: Path
    label: str
    attackers: tuple[Network, ...] = ()  # none named stands for many
    victims: tuple[Network, ...] = ()
    rest_is_normal: bool = True  # false in scenarios of two attacks at once

    @property
    def sources(self) -> tuple[Network, ...]:
        """Who opens the attack's flows: for a beacon or a tunnel, the compromised host."""
        return self.victims if self.label in OUTBOUND else self.attackers

    @property
    def targets(self) -> tuple[Network, ...]:
        return self.attackers if self.label in OUTBOUND else self.victims

    def attack_flows(self, flows: Array) -> Array:
        if self.label == NORMAL:
            return np.zeros(len(flows), bool)
        return np.asarray(_within(flows, "src_ip", self.sources) & _within(flows, "dst_ip", self.targets))


def _within(flows: Array, field: str, networks: tuple[Network, ...]) -> Array:
    inside = np.full(len(flows), not networks)
    for network in networks:
        inside |= in_network(flows, field, network)
    return inside


def read_manifest(path: Path, split: str | None, default_split: str) -> list[Capture]:
    """The captures of a split. Paths are relative to the manifest; rows of kind `format` are left out."""
    records = [
        row for row in read_records(path, ("path", "label")) if row.get("kind", "").lower() != "format"
    ]
    listed = Counter(_locate(path, row["path"]).resolve() for row in records if row["path"])
    if repeated := [capture for capture, count in listed.items() if count > 1]:
        raise EdgeIdsError(f"{path} lists {repeated[0]} twice: keep one row for each capture.")
    splits = sorted({row.get("split", "").lower() for row in records} - {""})
    wanted = (split or (default_split if splits else ALL_SPLITS)).lower()
    if wanted != ALL_SPLITS:
        if wanted not in splits:
            choices = ", ".join([*splits, ALL_SPLITS])
            raise EdgeIdsError(f"{path} has no split {wanted!r}: give --split with one of {choices}.")
        if unplaced := [row["path"] for row in records if not row["split"]]:
            raise EdgeIdsError(f"{path} gives no split for {unplaced[0]}: fill it in, or give --split all.")
        records = [row for row in records if row["split"].lower() == wanted]
    if not records:
        raise EdgeIdsError(f"{path} lists no captures: add a row with a path and a label.")
    return [_capture(path, row) for row in records]


def _locate(manifest: Path, text: str) -> Path:
    return manifest.parent / text.replace("\\", "/")


def _capture(manifest: Path, row: dict[str, str]) -> Capture:
    if not row["path"] or not row["label"]:
        raise EdgeIdsError(
            f"{manifest} has a row with only {row['path'] or row['label']!r}: give a path and a label."
        )
    path = _locate(manifest, row["path"])
    if not path.exists():
        raise EdgeIdsError(
            f"{manifest} lists {path}, which does not exist: paths count from the manifest's folder."
        )
    try:
        attackers, victims = (
            tuple(
                ipaddress.ip_network(text, strict=False)
                for text in re.findall(r"[^\s,;|]+", row.get(column, ""))
            )
            for column in ("attackers", "victims")
        )
    except ValueError as error:
        raise EdgeIdsError(
            f"{manifest}, row of {row['path']}: {error}; list addresses with spaces between."
        ) from error
    typed = unicodedata.normalize("NFKC", row["label"]).lower()
    squeezed = re.sub(r"[\W_]", "", typed)
    label = _SPELLINGS.get(squeezed, squeezed)
    return Capture(path, label if label in _CLASSES else typed, attackers, victims)
