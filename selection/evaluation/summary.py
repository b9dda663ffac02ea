"""Outcomes added up by class, for programs and for people."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

from edge_ids.incidents.classes import NORMAL
from edge_ids.outputs.table import printable
from selection.evaluation.outcome import Outcome
from selection.printing import text_table

_CAPTURE_HEADER = "CAPTURE", "LABEL", "CAUGHT", "ATTACKER", "FIRST ALERT", "ALERTS", "FALSE", "SIX THRESHOLDS"
_CLASS_HEADER = "CLASS", "CAUGHT", "RIGHT ATTACKER", "FALSE INCIDENTS", "MEDIAN TO ALERT", "SIX THRESHOLDS"


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    attacks = [each for each in outcomes if each.label != NORMAL]
    labels = sorted({each.label for each in attacks})
    return {
        "classes": {label: _attacks([each for each in attacks if each.label == label]) for label in labels},
        "attacks": _attacks(attacks),
        "benign": _benign([each for each in outcomes if each.label == NORMAL]),
        "missed": [each.path for each in attacks if not each.caught],
        "wrong": [each.path for each in outcomes if not all(one.right_class for one in each.incidents)],
        "captures": [asdict(outcome) for outcome in outcomes],
    }


def _total(outcomes: Sequence[Outcome], *fields: str) -> dict[str, Any]:
    names = "false_alerts", "false_incidents", *fields
    return {"captures": len(outcomes)} | {
        name: sum(getattr(each, name) for each in outcomes) for name in names
    }


def _attacks(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    delays = [each.seconds_to_alert for each in outcomes if each.seconds_to_alert is not None]
    totals = _total(outcomes, "caught", "right_attacker", "right_class", "thresholds_caught")
    return totals | {"median_seconds_to_alert": median(delays) if delays else None}


def _benign(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    totals = _total(outcomes, "flows", "flagged_flows", "device_days", "thresholds_minutes")
    flows, days = totals["flows"], totals["device_days"]
    return totals | {
        "flagged_share": totals["flagged_flows"] / flows if flows else None,
        "false_alerts_per_device_day": totals["false_alerts"] / days if days else None,
    }


def describe(summary: dict[str, Any]) -> str:
    folder = os.path.commonpath([Path(each["path"]).absolute().parent for each in summary["captures"]])
    captures = {os.path.relpath(each["path"], folder): each for each in summary["captures"]}
    parts = (
        _by_capture(captures),
        list(_faults(captures)),
        _by_class(summary),
        _on_benign(summary["benign"]),
    )
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _seconds(value: float | None) -> str | None:
    return None if value is None else f"{value:.1f} s"


def _by_capture(captures: dict[str, dict[str, Any]]) -> list[str]:
    """Benign captures are listed only if something alerts on them."""
    rows: list[Sequence[object]] = []
    for name, each in captures.items():
        alerts = f"{each['alerts']} {' '.join(each['alert_classes'])}", each["false_incidents"]
        if each["label"] != NORMAL:
            verdict = each["caught"], each["right_attacker"], _seconds(each["seconds_to_alert"])
            rows.append((name, each["label"], *verdict, *alerts, each["thresholds_caught"]))
        elif each["alerts"] or each["thresholds_minutes"]:
            rows.append((name, "benign", None, None, None, *alerts, f"{each['thresholds_minutes']} false"))
    return text_table([_CAPTURE_HEADER, *rows]) if rows else []


def _faults(captures: dict[str, dict[str, Any]]) -> Iterator[str]:
    for name, each in captures.items():
        if each["label"] != NORMAL and not each["caught"]:
            yield printable(f"Missed: {name} ({each['label']})")
    for name, each in captures.items():
        for incident in each["incidents"]:
            if not incident["right_class"]:
                fault = "Wrong class" if incident["right_attacker"] else "False"
                alert = "{attack_class} from {src_ip} to {dest_ip}, {reason}".format_map(incident)
                yield printable(f"{fault}: {name}: {alert}")


def _by_class(summary: dict[str, Any]) -> list[str]:
    if not summary["classes"]:
        return []
    rows = [
        (
            label,
            f"{each['caught']} of {each['captures']}",
            each["right_attacker"],
            each["false_incidents"],
            _seconds(each["median_seconds_to_alert"]),
            each["thresholds_caught"],
        )
        for label, each in (*summary["classes"].items(), ("all", summary["attacks"]))
    ]
    return text_table([_CLASS_HEADER, *rows])


def _on_benign(benign: dict[str, Any]) -> list[str]:
    if not benign["captures"]:
        return []
    return [
        f"Benign: {benign['false_incidents']} false incidents ({benign['false_alerts']} alerts) in "
        f"{benign['captures']} captures and {benign['device_days']:.2f} device-days; "
        f"{benign['flagged_share'] or 0:.2%} of {benign['flows']:,} flows flagged. "
        f"The six thresholds alert in {benign['thresholds_minutes']} minutes."
    ]
