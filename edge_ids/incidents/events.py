"""What the pipeline reports."""

from dataclasses import dataclass
from typing import Literal

NORMAL = "normal"
ATTACK_CLASSES = ("scan", "dos", "ddos", "bruteforce", "c2", "exfiltration", "anomaly")


@dataclass(frozen=True)
class Event:
    """An incident at one moment. `started` and `reminder` are alerts; `ended` is not.

    Times are milliseconds on the clock that the packets carried. Totals run from the incident's start.
    """

    kind: Literal["started", "reminder", "ended"]
    incident: int  # counts up from 1 within one pipeline
    time: int
    attack_class: str  # one of ATTACK_CLASSES, or a model's own class name
    reason: str  # such as "412 ports in 8 s, 99% refused"
    score: float  # the model's mean confidence, 0 to 1
    background: bool  # sums up many outside scanners; less severe than one named attacker
    first_seen: int
    last_seen: int
    # One flow between the busiest source and the busiest target stands for the incident.
    src_ip: str
    dest_ip: str
    src_port: int
    dest_port: int
    protocol: int
    src_mac: str | None
    dest_mac: str | None
    flows: int
    sources: int
    targets: int
    ports: int
    packets_to_server: int
    packets_to_client: int
    bytes_to_server: int
    bytes_to_client: int

    @property
    def is_alert(self) -> bool:
        return self.kind != "ended"
