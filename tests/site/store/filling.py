"""Stores for tests, filled without traffic."""

import hashlib
import json

from click.testing import CliRunner

from edge_ids.cli import main
from edge_ids.outputs.eve import timestamp
from edge_ids.report import words
from edge_ids.site.device import Contact, Device
from edge_ids.site.store import history, inventory
from edge_ids.site.store.database import opened
from edge_ids.site.store.decisions import now


def command(*arguments, status=0, **options):
    """In this process, which is ten times as quick. With --json it gives the records."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return list(map(json.loads, result.stdout.splitlines())) if "--json" in arguments else result.output


def incident(number=0, time=None, **changes):
    stamp = timestamp(now() if time is None else time)
    usual = {
        "incident_id": hashlib.blake2b(str(number).encode(), digest_size=10).hexdigest(),
        "attack_class": "scan",
        "state": "ended",
        "severity": 2,
        "title": "Scan",
        "reason": "412 ports in 8 s, 409 refused",
        "src_ip": "10.77.0.2",
        "dest_ip": "10.77.0.1",
        "src_mac": "02:00:00:00:00:02",
        "dest_mac": "02:00:00:00:00:01",
        "ports": 412,
    }
    times = dict.fromkeys(("timestamp", "first_seen", "last_seen"), stamp)
    return history.StoredIncident(**usual | times | changes)


def device(number=2, servers=(), **changes):
    mac, seen = f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}", now()
    contacts = [Contact(name, 6, 443, "198.51.100.7", seen, seen, name) for name in servers]
    usual = {
        "key": mac,
        "mac": mac,
        "addresses": [f"10.77.{number >> 8}.{number & 255}"],
        "contacts": contacts,
    }
    return Device(**usual | {"first_seen": seen, "last_seen": seen, "proven": True} | changes)


def save_incident(database, each):
    time, ending = words.milliseconds(each.timestamp), json.dumps({"incident_id": each.incident_id})
    history.save(database, each, time, time, ending if each.state == "open" else None)


def fill(state_dir, incidents=(), devices=()):
    with opened(state_dir, create=True) as database:
        for each in incidents:
            save_incident(database, each)
        for each in devices:
            inventory.save_device(database, each)
    return state_dir
