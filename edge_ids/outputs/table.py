"""Alerts as a table for people, a row at a time, so that it also suits a live stream."""

from datetime import datetime
from typing import NamedTuple, Self

from edge_ids.outputs.eve import Record

_ROW = "{:<19}  {:<12}  {:<15}  {:<21}  {}"
HEADER = _ROW.format("TIME (UTC)", "CLASS", "SOURCE", "TARGET", "REASON")


def printable(text: str) -> str:
    """Class names come from models and records from brokers: neither may steer a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


class PartyWords(NamedTuple):
    """Who did what to whom, in words."""

    source: str
    target: str
    reason: str

    @classmethod
    def of(cls, alert: Record) -> Self:
        details = {name: texts[0] for name, texts in alert["alert"]["metadata"].items()}
        target, reason = alert["dest_ip"], details["reason"]
        if details["ports"] == "1" and "dest_port" in alert:
            target = f"[{target}]" if ":" in target else target
            target += f":{alert['dest_port']}"
        if details["state"] == "reminder":
            reason = f"still going: {reason}"
        if alert["alert"]["action"] == "blocked":
            reason += "; blocked"
        return cls(
            _and_others(alert["src_ip"], details["sources"]), _and_others(target, details["targets"]), reason
        )


def row(alert: Record) -> str:
    """One EVE alert as a line."""
    details = alert["alert"]["metadata"]
    source, target, reason = PartyWords.of(alert)
    sender = [*details.get("src_name", ()), alert.get("ether", {}).get("src_mac")]
    known = {
        "from": " at ".join(filter(None, sender)),
        "to": "".join(details.get("dest_name", ())),
        "on VLAN": ".".join(map(str, alert.get("vlan", ()))),
    }
    if whence := " ".join(f"{word} {text}" for word, text in known.items() if text):
        reason += f" ({whence})"
    time = f"{datetime.fromisoformat(alert['timestamp']):%Y-%m-%d %H:%M:%S}"
    return printable(_ROW.format(time, details["class"][0], source, target, reason))


def _and_others(address: str, count: str) -> str:
    return f"{address} +{int(count) - 1}" if int(count) > 1 else address
