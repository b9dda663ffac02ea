"""An alert in the few words that a phone shows."""

import msgspec

from edge_ids.outputs.eve import Record
from edge_ids.outputs.table import PartyWords, printable

_MOST_LETTERS = 250


class Summary(msgspec.Struct):
    alert_id: str
    incident_id: str
    timestamp: str
    attack_class: str = msgspec.field(name="class")
    severity: int
    title: str
    reason: str


def summarize(alert: Record) -> Summary:
    """Checks the types too, as the alert may come from a broker."""
    details = {name: texts[0] for name, texts in alert["alert"]["metadata"].items()}
    parties = PartyWords.of(alert)
    source = f"{details['src_name']} ({parties.source})" if "src_name" in details else parties.source
    target = f"{details['dest_name']} ({parties.target})" if "dest_name" in details else parties.target
    title = f"{alert['alert']['signature'].removeprefix('EDGE-IDS ')}: {source} to {target}"
    fields = {
        "timestamp": alert["timestamp"],
        "severity": alert["alert"]["severity"],
        "title": printable(title[:_MOST_LETTERS]),
        "reason": printable(parties.reason[:_MOST_LETTERS]),
    }
    return msgspec.convert(details | fields, Summary)
