"""Outcomes added up by class, for programs and for people."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

from edge_ids.incidents.events import NORMAL
from edge_ids.outputs.table import printable
from selection.evaluation.outcome import Outcome


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    labels = sorted({outcome.label for outcome in outcomes} - {NORMAL})
    return {
        "classes": {label: _attacks([each for each in outcomes if each.label == label]) for label in labels},
        "benign": _benign([each for each in outcomes if each.label == NORMAL]),
        "captures": [asdict(outcome) for outcome in outcomes],
    }


def _total(outcomes: Sequence[Outcome], *fields: str) -> dict[str, Any]:
    return {"captures": len(outcomes)} | {
        name: sum(getattr(each, name) for each in outcomes) for name in fields
    }


def _attacks(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    delays = [each.seconds_to_alert for each in outcomes if each.seconds_to_alert is not None]
    totals = _total(outcomes, "caught", "right_attacker", "right_class", "false_alerts", "thresholds_caught")
    return totals | {"median_seconds_to_alert": median(delays) if delays else None}


def _benign(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    totals = _total(outcomes, "false_alerts", "flows", "flagged_flows", "device_days", "thresholds_minutes")
    flows, days = totals["flows"], totals["device_days"]
    return totals | {
        "flagged_share": totals["flagged_flows"] / flows if flows else None,
        "false_alerts_per_device_day": totals["false_alerts"] / days if days else None,
    }


def _table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    words = {True: "yes", False: "no", None: "-"}
    cells = [
        [words[cell] if cell is None or isinstance(cell, bool) else str(cell) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield printable("  ".join(map(str.ljust, row, widths)).rstrip())
    yield ""


def _seconds(value: float | None) -> str | None:
    return None if value is None else f"{value:.1f} s"


def describe(summary: dict[str, Any]) -> Iterator[str]:
    """Benign captures are listed only if something alerts on them."""
    captures = summary["captures"]
    folder = os.path.commonpath([Path(each["path"]).absolute().parent for each in captures])
    rows: list[Sequence[object]] = [
        (
            "CAPTURE",
            "LABEL",
            "CAUGHT",
            "ATTACKER",
            "CLASS",
            "FIRST ALERT",
            "ALERTS",
            "FALSE",
            "SIX THRESHOLDS",
        )
    ]
    for each in captures:
        name, minutes = os.path.relpath(each["path"], folder), each["thresholds_minutes"]
        alerts = f"{each['alerts']} {' '.join(each['alert_classes'])}", each["false_alerts"]
        if each["label"] != NORMAL:
            verdict = (
                each["caught"],
                each["right_attacker"],
                each["right_class"],
                _seconds(each["seconds_to_alert"]),
            )
            rows.append((name, each["label"], *verdict, *alerts, each["thresholds_caught"]))
        elif each["alerts"] or minutes:
            rows.append((name, "benign", None, None, None, None, *alerts, f"{minutes} false"))
    if len(rows) > 1:
        yield from _table(rows)

    rows = [("CLASS", "CAUGHT", "RIGHT ATTACKER", "RIGHT CLASS", "MEDIAN TO ALERT", "SIX THRESHOLDS")]
    for label, each in summary["classes"].items():
        caught, delay = f"{each['caught']} of {each['captures']}", _seconds(each["median_seconds_to_alert"])
        rows.append(
            (label, caught, each["right_attacker"], each["right_class"], delay, each["thresholds_caught"])
        )
    if len(rows) > 1:
        yield from _table(rows)

    benign = summary["benign"]
    if benign["flows"]:
        yield (
            f"Benign: {benign['false_alerts']} false alerts in {benign['captures']} captures and "
            f"{benign['device_days']:.2f} device-days "
            f"({benign['false_alerts_per_device_day'] or 0:.2f} a day); "
            f"{benign['flagged_share']:.2%} of {benign['flows']:,} flows flagged. "
            f"The six thresholds alert in {benign['thresholds_minutes']} minutes."
        )
