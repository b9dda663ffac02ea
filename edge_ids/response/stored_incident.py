"""An event as the store keeps it."""

from edge_ids.decode.packets import TCP, UDP
from edge_ids.incidents import wording
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Recorder, timestamp
from edge_ids.site.store.history import StoredIncident


def stored_incident(event: Event, recorder: Recorder, first_alert: int) -> StoredIncident:
    signature, has_one_service = event.signature, event.protocol != 0 and event.ports <= 1
    return StoredIncident(
        incident_id=recorder.incident_id(event),
        attack_class=event.attack_class,
        state="open" if event.is_alert else "ended",
        severity=signature.severity,
        title=signature.title,
        reason=event.reason,
        timestamp=timestamp(first_alert),
        first_seen=timestamp(recorder.wall_time(event.first_seen)),
        last_seen=timestamp(recorder.wall_time(event.last_seen)),
        src_ip=event.src_ip,
        dest_ip=event.dest_ip,
        dest_network=event.dest_network,
        dest_port=event.dest_port if has_one_service and event.protocol in (TCP, UDP) else None,
        service=wording.service(event.protocol, event.dest_port) if has_one_service else None,
        src_mac=event.src_mac,
        dest_mac=event.dest_mac,
        src_name=event.src_name,
        dest_name=event.dest_name,
        app=event.app,
        domain=event.domain,
        sources=event.sources,
        targets=event.targets,
        ports=event.ports,
        flows=event.flows,
        packets=event.packets_to_server + event.packets_to_client,
        bytes=event.bytes_to_server + event.bytes_to_client,
        technique=signature.technique.technique_id if signature.technique else None,
        outside=event.outside,
        background=event.background,
        forgeable=event.forgeable,
        blocked=event.blocked,
    )
