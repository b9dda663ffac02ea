from edge_ids.incidents.events import Event

_USUAL = {
    "kind": "started",
    "incident": 1,
    "time": 1_798_910_457_123,
    "attack_class": "scan",
    "reason": "412 ports in 8 s, 99% refused",
    "score": 0.987,
    "background": False,
    "first_seen": 1_798_910_449_000,
    "last_seen": 1_798_910_457_000,
    "src_ip": "192.168.1.52",
    "dest_ip": "8.8.8.8",
    "src_port": 54585,
    "dest_port": 53,
    "protocol": 17,
    "src_mac": "02:00:00:00:00:01",
    "dest_mac": "02:00:00:00:00:02",
    "flows": 412,
    "sources": 1,
    "targets": 1,
    "ports": 412,
    "packets_to_server": 412,
    "packets_to_client": 408,
    "bytes_to_server": 24_720,
    "bytes_to_client": 16_320,
}


def event(**changes):
    return Event(**_USUAL | changes)
