"""The discovery message that makes a sensor a device in Home Assistant."""

import json
from importlib.metadata import version
from typing import Any

from edge_ids.outputs.eve import SIGNATURES, encode
from edge_ids.outputs.mqtt.topics import Message, Topics

# An event entity drops a type that it does not list, so a model's own classes arrive as "other".
_EVENT_TEMPLATE = (
    "{% set details = value_json.alert.metadata %}{% set name = details['class'][0] %}"
    "{{ {'event_type': name if name in " + json.dumps(list(SIGNATURES)) + " else 'other',"
    " 'class': name, 'reason': details.reason[0], 'src_ip': value_json.src_ip, 'dest_ip': value_json.dest_ip,"
    " 'severity': value_json.alert.severity, 'alert_id': details.alert_id[0]} | tojson }}"
)


def discovery(sensor: str, prefix: str) -> Message:
    topics = Topics(sensor)
    device_id = f"edge-ids-{sensor}".replace(".", "_")

    def from_health(platform: str, name: str, expression: str, **more: str) -> dict[str, Any]:
        template = "{{ " + expression + " }}"
        return dict(
            platform=platform, name=name, state_topic=topics["health"], value_template=template, **more
        )

    def total(name: str, counter: str, **more: str) -> dict[str, Any]:
        return from_health(
            "sensor", name, f"value_json.counters.{counter}", state_class="total_increasing", **more
        )

    components = {
        "alert": {
            "platform": "event",
            "name": "Alert",
            "state_topic": topics["alerts/+"],
            "event_types": [*SIGNATURES, "other"],
            "value_template": _EVENT_TEMPLATE,
        },
        "attack": from_health(
            "binary_sensor",
            "Attack",
            "'ON' if value_json.counters.open_incidents else 'OFF'",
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
        "availability_topic": topics["status"],
        "qos": 1,
        "components": {key: part | {"unique_id": f"{device_id}-{key}"} for key, part in components.items()},
    }
    return Message(f"{prefix}/device/{device_id}/config", encode(config))
