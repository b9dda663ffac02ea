"""The discovery message that makes a sensor a device in Home Assistant."""

import json
from importlib.metadata import version
from typing import Any

from edge_ids.incidents.classes import ATTACK_CLASSES, TEST
from edge_ids.outputs.eve import encode
from edge_ids.outputs.mqtt.topics import Message, Topics

_KNOWN = [*ATTACK_CLASSES, TEST.name]
# An event entity drops a type that it does not list, so a model's own classes arrive as "other".
_ALERT_TEMPLATE = (
    "{% set details = value_json.alert.metadata %}{% set name = details['class'][0] %}"
    "{{ {'event_type': name if name in " + json.dumps(_KNOWN) + " else 'other',"
    " 'class': name, 'reason': details.reason[0], 'src_ip': value_json.src_ip, 'dest_ip': value_json.dest_ip,"
    " 'src_name': details.get('src_name', [none])[0], 'dest_name': details.get('dest_name', [none])[0],"
    " 'severity': value_json.alert.severity, 'alert_id': details.alert_id[0]} | tojson }}"
)
_LAST_ALERT_TEMPLATE = "{{ value_json.alerts[0].title[:255] if value_json.alerts else 'No alerts' }}"


def discovery(sensor: str, prefix: str) -> Message:
    topics = Topics(sensor)
    device_id = f"edge-ids-{sensor}".replace(".", "_")

    def entity(platform: str, name: str, leaf: str, template: str, **more: Any) -> dict[str, Any]:
        return dict(platform=platform, name=name, state_topic=topics[leaf], value_template=template, **more)

    def from_health(platform: str, name: str, expression: str, **more: str) -> dict[str, Any]:
        # What `check` sends has no pid, and leaves the state as it is. Only these entities go with
        # the daemon: an event that returns from unavailable would fire automations again.
        template = "{{ (" + expression + ") if value_json.pid else '' }}"
        return entity(platform, name, "health", template, availability_topic=topics["status"], **more)

    def total(name: str, counter: str, **more: str) -> dict[str, Any]:
        expression = f"value_json.counters.{counter}"
        return from_health("sensor", name, expression, state_class="total_increasing", **more)

    components = {
        "alert": entity("event", "Alert", "alerts/+", _ALERT_TEMPLATE, event_types=[*_KNOWN, "other"]),
        "last_alert": entity(
            "sensor", "Last alert", "recent", _LAST_ALERT_TEMPLATE, json_attributes_topic=topics["recent"]
        ),
        "new_device": entity(
            "event",
            "New device",
            "devices",
            "{{ dict(value_json, event_type='new_device') | tojson }}",
            event_types=["new_device"],
        ),
        "attack": from_health(
            "binary_sensor",
            "Attack",
            "'ON' if value_json.counters.open_attacks else 'OFF'",
            device_class="safety",
        ),
        "problem": from_health(
            "binary_sensor",
            "Problem",
            "'OFF' if value_json.healthy else 'ON'",
            device_class="problem",
            json_attributes_topic=topics["health"],
            json_attributes_template="{{ {'problems': value_json.problems} | tojson }}",
        ),
        "alerts": total("Alerts", "alerts"),
        "packets": total("Packets", "packets_read", entity_category="diagnostic"),
        "drops": total("Dropped packets", "kernel_drops", entity_category="diagnostic"),
    }
    software = {"sw_version": version("edge-ids")}
    config = {
        "device": {"identifiers": [device_id], "name": f"edge-ids {sensor}", "model": "edge-ids", **software},
        "origin": {"name": "edge-ids", **software},
        "qos": 1,
        "components": {key: part | {"unique_id": f"{device_id}-{key}"} for key, part in components.items()},
    }
    return Message(f"{prefix}/device/{device_id}/config", encode(config))
