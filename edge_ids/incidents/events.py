"""What the pipeline reports."""

from dataclasses import dataclass
from typing import Literal

from edge_ids.incidents.attack_class import Signature
from edge_ids.incidents.classes import attack_class
from edge_ids.incidents.techniques import Technique

Kind = Literal["started", "reminder", "ended"]


@dataclass(frozen=True)
class Event:
    """An incident at one moment. `started` and `reminder` are alerts; `ended` is not.

    Times are milliseconds on the clock that the packets carried. Totals run from the incident's start.
    """

    kind: Kind
    incident: int  # counts up from 1 within one pipeline
    time: int
    attack_class: str  # one of ATTACK_CLASSES, or a model's own class name
    reason: str  # such as "412 ports in 8 s, 409 refused"
    score: float  # the model's mean confidence, 0 to 1; 1 for what another detector found
    background: bool  # sums up many outside scanners; less severe than one named attacker
    first_seen: int
    last_seen: int
    # One flow between the busiest source and the busiest target stands for the incident.
    src_ip: str
    dest_ip: str
    src_port: int
    dest_port: int
    protocol: int  # 0 if the evidence is ARP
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
    vlan: int = 0
    icmp_type: int = 0
    icmp_code: int = 0
    open_ports: tuple[int, ...] = ()
    dest_network: str | None = None  # the smallest that holds all targets, if there are several
    src_name: str | None = None  # these four come from packets: they are text, and may hold anything
    dest_name: str | None = None
    app: str | None = None
    domain: str | None = None
    outside: bool = False  # the source is not in the home network
    forgeable: bool = True  # false only if most flows came from a source that finished a TCP handshake
    blocked: bool = False  # set by whoever blocks, never by the pipeline
    technique: Technique | None = None  # if not the class's usual one

    @property
    def is_alert(self) -> bool:
        return self.kind != "ended"

    @property
    def signature(self) -> Signature:
        own = attack_class(self.attack_class).signature
        own = own._replace(technique=self.technique or own.technique)
        if self.background:
            return own._replace(
                number=own.number + 100, title=f"{own.title}, many sources summed up", severity=3
            )
        return own
