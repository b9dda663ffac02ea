"""A manifest: a CSV of captures and their labels, and optionally of who attacks whom."""

import difflib
import ipaddress
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_ids.batch.addresses import Network, in_networks
from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import ATTACK_CLASSES, NORMAL, attack_class
from selection.data.tables.records import read_records
from selection.printing import say

ALL_SPLITS = "all"
_SPELLINGS = {"benign": NORMAL, "portscan": "scan", "reconnaissance": "scan", "cc": "c2"}
_CLASSES = (NORMAL, *ATTACK_CLASSES)
_USUAL_SPLITS = ("train", "test")
_LIST_ITEM = re.compile(r"[^\s,;|]+")


@dataclass(frozen=True)
class Capture:
    path: Path
    label: str
    attackers: tuple[Network, ...] = ()  # none named stands for many
    victims: tuple[Network, ...] = ()
    attacker_macs: tuple[str, ...] = ()  # for attacks below IP, as in 02:00:5e:10:00:0a
    generated: bool = False
    bystanders: tuple[Network, ...] = ()  # in scenarios, the victim's ordinary clients
    rest_is_normal: bool = True  # false in scenarios of two attacks at once

    @property
    def sources(self) -> tuple[Network, ...]:
        """Who opens the attack's flows: for a beacon or a tunnel, the compromised host."""
        return self.victims if attack_class(self.label).outbound else self.attackers

    @property
    def targets(self) -> tuple[Network, ...]:
        return self.attackers if attack_class(self.label).outbound else self.victims

    def attack_flows(self, flows: Array) -> Array:
        if self.label == NORMAL:
            return np.zeros(len(flows), bool)
        between = _within(flows, "src_ip", self.sources) & _within(flows, "dst_ip", self.targets)
        return np.asarray(between & ~in_networks(flows, "src_ip", self.bystanders))


def _within(flows: Array, field: str, networks: tuple[Network, ...]) -> Array:
    return in_networks(flows, field, networks) if networks else np.ones(len(flows), bool)


def read_manifest(path: Path, split: str | None, default_split: str) -> list[Capture]:
    """The captures of a split. Paths are relative to the manifest; rows of kind `format` are left out."""
    records = [
        row for row in read_records(path, ("path", "label")) if row.get("kind", "").lower() != "format"
    ]
    listed = Counter(_locate(path, row["path"]).resolve() for row in records if row["path"])
    if repeated := [capture for capture, count in listed.items() if count > 1]:
        raise EdgeIdsError(f"{path} lists {repeated[0]} twice: keep one row for each capture.")
    has_splits = any(row.get("split") for row in records)
    wanted = (split or (default_split if has_splits else ALL_SPLITS)).lower()
    if wanted != ALL_SPLITS:
        records = _of_split(path, records, wanted)
    if not records:
        raise EdgeIdsError(f"{path} lists no captures: add a row with a path and a label.")
    return [_capture(path, row) for row in records]


def _of_split(manifest: Path, records: list[dict[str, str]], wanted: str) -> list[dict[str, str]]:
    """No row is left out in silence, unless it is in the other one of `train` and `test`."""
    sizes = Counter(row.get("split", "").lower() for row in records)
    if wanted not in sizes:
        choices = ", ".join([*sorted(set(sizes) - {""}), ALL_SPLITS])
        raise EdgeIdsError(f"{manifest} has no split {wanted!r}: give --split with one of {choices}.")
    known = (wanted, *_USUAL_SPLITS)
    others = {row["split"].lower(): row["path"] for row in records if row["split"].lower() not in known}
    for name, capture in others.items():
        if not name:
            raise EdgeIdsError(f"{manifest} gives no split for {capture}: fill it in, or give --split all.")
        close = difflib.get_close_matches(name, known, cutoff=0.7)
        if close and not name[-1].isdigit():  # fold1 and fold2 are meant to differ
            raise EdgeIdsError(f"{manifest} puts {capture} in the split {name!r}: did you mean {close[0]}?")
        say(f"Left out the split {name!r}, with {sizes[name]} of the {len(records)} captures.")
    return [row for row in records if row["split"].lower() == wanted]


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
                ipaddress.ip_network(text, strict=False) for text in _LIST_ITEM.findall(row.get(column, ""))
            )
            for column in ("attackers", "victims")
        )
        macs = tuple(map(_mac, _LIST_ITEM.findall(row.get("attacker_macs", ""))))
    except ValueError as error:
        raise EdgeIdsError(
            f"{manifest}, row of {row['path']}: {error}; list addresses with spaces between."
        ) from error
    return Capture(path, label_of(row["label"]), attackers, victims, macs)


def label_of(text: str) -> str:
    """A known class in any spelling, or else a name of the user's own in lower case."""
    typed = unicodedata.normalize("NFKC", text).lower()
    squeezed = re.sub(r"[\W_]", "", typed)
    label = _SPELLINGS.get(squeezed, squeezed)
    return label if label in _CLASSES else typed


def _mac(text: str) -> str:
    digits = re.sub(r"[-:.]", "", text)
    if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
        raise ValueError(f"{text!r} is not a MAC address")
    return bytes.fromhex(digits).hex(":")
