"""Class names, and what they mean to the daemon."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import ATTACK_CLASSES, NORMAL, family
from edge_ids.model.file import MAX_CLASSES
from selection.data.datasets.report import ReadingReport
from selection.data.tables.cells import Texts, has_value, key, parse_number, tidy

NO_LABEL = -1
ATTACK = "attack"  # every class but the normal one, when there are to be two
_NORMAL_WORDS = (NORMAL, "benign", "legit", "harmless")
_NEGATIVES = ("0", "false", "no")
# What the names of benchmarks' classes mean to the daemon. The first that fits counts.
_ATTACK_WORDS = {
    "scan": "scan|recon|probe|fingerprint",
    "ddos": "ddos",
    "dos": "dos|flood",
    "bruteforce": "brute|patator|password",
    "exfiltration": "theft|exfil",
    "c2": r"c&c|\bbot|backdoor",
}

Classes = tuple[Sequence[str], Sequence[str]]  # their names, and their alert classes


class ClassNames:
    """Numbers the classes as they appear. Spellings that differ in case, or as 1 and 1.0, are one class."""

    def __init__(self, column: str) -> None:
        self.names: list[str] = []
        self._column = column
        self._numbers: dict[str, int] = {}

    def number(self, labels: Texts) -> Array:
        numbers: Array = np.array([self._number(label) for label in labels.values], np.intp)[labels.codes]
        return numbers

    def _number(self, label: str) -> int:
        if not has_value(label):
            return NO_LABEL
        if "\n" in label or "\r" in label:
            raise EdgeIdsError(f"The label {label[:40]!r} runs over several lines; close its quote.")
        label = _spelling(label)
        number = self._numbers.setdefault(label.casefold(), len(self.names))
        if number == len(self.names):
            self.names.append(label)
        if number >= MAX_CLASSES:
            raise EdgeIdsError(
                f"The column {self._column!r} has over {MAX_CLASSES} different values, which is the limit; "
                "name the column of classes with --label."
            )
        return number


def normal_classes(
    classes: Sequence[str], named: str | None, report: ReadingReport, lenient: bool
) -> list[str]:
    """Those that are harmless. Unless their names or `--normal` make that plain, the report says so."""
    plain = [name for name in classes if name.casefold() in _NORMAL_WORDS[:2]]
    if named is not None:
        if meant := [name for name in classes if name.casefold() == _spelling(tidy(named)).casefold()]:
            return meant + plain
        if not lenient:
            raise EdgeIdsError(f"There is no class {named!r}: give --normal one of {', '.join(classes)}.")
    if plain:
        return plain
    likely = [name for name in classes if _sounds_normal(name)]
    if len(likely) > 1:
        raise EdgeIdsError(f"It is unclear which class is normal: give --normal one of {', '.join(likely)}.")
    likely = likely or [name for name in classes if name.casefold() in _NEGATIVES][:1]
    report.notes.append(
        f"The class {likely[0]!r} counts as normal; if another is, name it with --normal."
        if likely
        else "No class is known to be normal, so nothing is scored as attack against normal; "
        "if one is, name it with --normal."
    )
    return likely


def alert_classes(classes: Sequence[str], normal: Collection[str], by_words: bool) -> list[str]:
    """For each class: "normal", one of the daemon's attack classes, or its own name."""

    def alert_class(name: str) -> str:
        lower = name.casefold()
        if name in normal or lower in ATTACK_CLASSES:
            return NORMAL if name in normal else lower
        meanings = (alert for alert, words in _ATTACK_WORDS.items() if by_words and re.search(words, lower))
        return next(meanings, name)

    return [alert_class(name) for name in classes]


def match_classes(ours: Classes, theirs: Classes, binary: bool) -> tuple[list[str], list[str], Array]:
    """Our classes and alert classes, with any of theirs that match none, and the place of each of theirs.

    A class matches by its name, or else by its meaning.
    """
    classes, alerts = list(ours[0]), list(ours[1])
    names = [name.casefold() for name in classes]
    places = []
    for name, alert in zip(*theirs, strict=True):
        if name.casefold() in names:
            places.append(names.index(name.casefold()))
        elif alert != NORMAL and binary and ATTACK in names:
            places.append(names.index(ATTACK))
        elif meant := [meaning for meaning in (alert, family(alert)) if meaning in ours[1]]:
            places.append(alerts.index(meant[0]))  # a model may have one class for dos and ddos
        else:
            places.append(len(classes))
            classes.append(name)
            alerts.append(alert)
    return classes, alerts, np.array(places, np.intp)


def _spelling(label: str) -> str:
    value = parse_number(label.replace(",", "."))
    return str(int(value)) if value is not None and value.is_integer() else label


def _sounds_normal(name: str) -> bool:
    words = key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).split("_")
    return any(word.startswith(_NORMAL_WORDS) for word in words) and not {"no", "non", "not"} & set(words)
